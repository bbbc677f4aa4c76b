"""From a study to a fit."""

from collections.abc import Mapping

import pandas as pd

from stability.api.progress import sampling_bars
from stability.posterior.safeguard import safeguarded
from stability.results.audit import audit_table
from stability.results.fit import Fit
from stability.sampling.checkpoints import keeping_checkpoints
from stability.sampling.sample import BUDGET, check_settings, sample_all
from stability.spec.bind import Scales, bind, models_of_fit
from stability.spec.bound_model import by_posterior
from stability.spec.spec import Spec, as_spec
from stability.study.study import Study


def audit(study: Study, spec: Spec | str | None = None, *, scale: Scales = None) -> pd.DataFrame:
    """Which facets are crossed, nested, joined or sparse, and what a fit would estimate.

    The parameters are those of `fit`. Nothing is sampled.

    Returns
    -------
    DataFrame
        block, kind, facets, text
    """
    return audit_table(study, bind(as_spec(spec), study, scale))


def fit(
    study: Study,
    spec: Spec | str | None = None,
    *,
    scale: Scales = None,
    seed: int = 1,
    budget: int = BUDGET,
    progress: bool = True,
    scheduler: str | None = None,
) -> Fit:
    """Sample the posterior of every scale until it has converged.

    Answers to games may have nothing to decompose, as one model's in one condition do. The fit then
    has no scale, its `audit` says why, and its report still has the choice model.

    Parameters
    ----------
    spec
        A `Spec`, its name or its file. By default, `sensitivities`.
    scale
        "category", "score" or "both". By default, both if the options are ordered, and the score
        alone for numbers and for scales of over 11 points.
    seed
        The same seed gives the same fit.
    progress
        Whether to show a progress bar.
    budget
        The most draws per chain. A fit that spends it unconverged says so in `converged`, and
        warns whenever its results are read.
    scheduler
        The address of a Dask scheduler, whose workers then run the chains. The fit is the same.
    """
    return fit_each(
        {"": study},
        spec,
        scale=scale,
        seed=seed,
        budget=budget,
        progress=progress,
        scheduler=scheduler,
    )[""]


@keeping_checkpoints()
def fit_each(
    studies: Mapping[str, Study],
    spec: Spec | str | None = None,
    *,
    scale: Scales = None,
    seed: int = 1,
    budget: int = BUDGET,
    progress: bool = True,
    scheduler: str | None = None,
) -> dict[str, Fit]:
    """`fit` for several studies, side by side as far as there are cores or workers.

    Parameters
    ----------
    studies
        By a name of your choice, which also names its fit. The rest are as in `fit`.
    """
    check_settings(seed, budget)
    spec = as_spec(spec)
    models = {name: models_of_fit(spec, study, scale) for name, study in studies.items()}
    served = [
        (name, scales) for name, own in models.items() for scales in by_posterior(own.values())
    ]
    with sampling_bars(visible=progress) as bar:
        jobs = [
            (scales, bar(f"{name} {', '.join(model.key.label for model in scales)}".strip()))
            for name, scales in served
        ]
        sampled = sample_all(jobs, seed=seed, budget=budget, scheduler=scheduler)
    posteriors = {own.model: own for scales in sampled for own in safeguarded(scales, seed)}
    return {
        name: Fit(studies[name], spec, scale, seed, {k: posteriors[m] for k, m in own.items()})
        for name, own in models.items()
    }
