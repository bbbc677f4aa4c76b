"""A simulated study with LLM-like effects: big differences between questions, few in repeats."""

import pandas as pd

from stability.posterior.simulate import Simulation, simulate
from stability.spec.spec import PerModelPrior, Priors, Spec

_LEVELS = {
    "model": [f"simulated model {letter}" for letter in "ABCD"],
    "idea": [f"question {number}" for number in range(1, 13)],
    "perturbation": ["original", "paraphrased", "options reversed"],
    "profile": ["no persona", "student", "retiree"],
    "elicitation": ["closed", "reasoning first"],
}
_LATENT_SDS = {
    "model": 2.0,
    "idea": 3.0,
    "perturbation": 0.8,
    "profile": 2.0,
    "elicitation": 0.8,
    "model:idea": 2.0,
    "model:perturbation": 0.9,
    "model:profile": 1.2,
    "model:elicitation": 0.7,
    "idea:perturbation": 0.8,
    "idea:profile": 1.6,
    "idea:elicitation": 0.4,
    "perturbation:profile": 0.2,
    "perturbation:elicitation": 0.2,
    "profile:elicitation": 0.2,
}
# Narrow, so that every model uses the whole scale and repeats mostly agree.
_PRIORS = Priors(
    intercept_sd=0.3,
    gap=PerModelPrior(0.9, 0.1, 0.2),
    within=PerModelPrior(-0.5, 0.1, 0.8),
    concentration=PerModelPrior(1.0, 0.1, 0.8),
)


def demo_study() -> Simulation:
    cells = pd.MultiIndex.from_product(_LEVELS.values(), names=_LEVELS).to_frame(index=False)
    return simulate(
        cells,
        sd=_LATENT_SDS,
        spec=Spec(family="ordinal", sensitivities=False, priors=_PRIORS),
        seed=1,
    )
