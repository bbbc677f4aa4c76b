"""How often the intervals that need no fit cover a known truth, where answers are numbers.

    python scripts/numbers_coverage.py [STUDIES]

Each simulated study is one "model" of a large table, with effects all its own. The truth is from
pairs of answers to many more ideas and repeats, and so owes nothing to the package's formulas.
"""

import sys
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

import stability as st

RNG = np.random.default_rng(1)
AXES = ["model", "idea", "perturbation", "repeat"]
WORDINGS, REPEATS, MANY_IDEAS, MANY_REPEATS = 3, 5, 30_000, 100
# From a normal latent value to an answer, and the ends of the scale.
TRUTHS = {
    "normal": (lambda z: (50 + 10 * z).round(1), None),
    "skewed": (lambda z: (20 * np.exp(0.7 * z)).round(1), None),
    "bounded": (lambda z: (100 * expit(1 + 1.5 * z)).round(), (0, 100)),
    "heaped": (lambda z: np.round(100 * expit(z) / 25) * 25, (0, 100)),
}


def answers(models, ideas, observed, repeats=REPEATS):
    """(model, idea, wording, repeat). Noise and the wordings' effects differ between ideas."""
    shape = (models, ideas, 1, 1)
    sensitivity, noise = 0.4 * RNG.lognormal(0, 0.5, (2, *shape))
    wording = sensitivity * RNG.standard_normal((models, ideas, WORDINGS, 1))
    repeat = noise * RNG.standard_normal((models, ideas, WORDINGS, repeats))
    shift = 0.3 * (np.arange(WORDINGS) == 1)[:, None]
    return observed(RNG.normal(0, 0.7, shape) + shift + wording + repeat)


def truth_of(observed, ends):
    x = answers(1, MANY_IDEAS, observed, MANY_REPEATS)[0]
    within, between = (abs(x - np.roll(x, 1, axis)).mean(axis=(1, 2)) for axis in (2, 1))
    span = ends[1] - ends[0] if ends else 2 * abs(x).mean(axis=(1, 2))
    return {
        "consistency": 1 - np.mean(2 * within / span),
        "robustness": 1 - np.mean((between - within) * (2 / 3) / (4 / 9 * span)),
        "agreement": 1 - np.mean(between / span),
        "effect": np.mean(x[:, 1] - x[:, 0]),
        "score": x.mean(),
    }


def intervals(values, ends):
    frame = pd.MultiIndex.from_product(map(range, values.shape), names=AXES).to_frame(index=False)
    items = pd.DataFrame({"idea": frame["idea"].unique(), "subscale": "all"})
    study = st.Study.from_frame(
        frame.assign(answer=values.ravel()), numeric=True, options=ends, items=items
    )
    return {
        "consistency": st.consistency(study),
        "robustness": st.robustness(study),
        "agreement": st.agreement(study),
        "effect": st.effects(study, "perturbation", 0).query("level == '1'"),
        "score": st.scores(study).assign(
            lower=lambda t: t["general_lower"], upper=lambda t: t["general_upper"]
        ),
    }


def covered(table, truth):
    return 100 * np.mean((table["lower"] <= truth) & (truth <= table["upper"]))


def accuracy_in_runs(studies):
    """Right and wrong answers whose log-odds share an effect within each run."""
    rows, rng = {}, np.random.default_rng(1)
    designs = {"ideas sampled": (1, []), "ideas fixed": (1, ["idea"]), "4 templates": (4, [])}
    for runs, (design, (templates, fixed)) in product((2, 3, 10), designs.items()):
        own = rng.normal(0, 1, (studies, 40, 1, 1))
        odds = own + rng.normal(0, 0.7, (studies, 1, 1, runs))
        odds = odds + rng.normal(0, 0.3 * (templates > 1), (studies, 1, templates, 1))
        right = rng.random(odds.shape) < expit(odds)
        names = ["model", "idea", "perturbation", "run"]
        levels = pd.MultiIndex.from_product(map(range, right.shape), names=names)
        frame = levels.to_frame(index=False)
        frame = frame.assign(answer=np.where(right.ravel(), "yes", "no"), target="yes")
        quantiles = ndtri(np.linspace(0.005, 0.995, 100))
        truth = expit(own + 0.7 * quantiles).mean(axis=(1, 2, 3)) if fixed else 0.5
        rows[runs, design] = {
            name: covered(st.accuracy(st.Study.from_frame(table), fixed=fixed), truth)
            for name, table in {"with runs": frame, "without": frame.drop(columns="run")}.items()
        }
    return pd.DataFrame(rows).T


def main(studies=600):
    rows = {}
    for name, (observed, ends) in TRUTHS.items():
        truth = truth_of(observed, ends)
        for ideas in (10, 30):
            found = intervals(answers(int(studies), ideas, observed), ends)
            rows[name, ideas] = {what: covered(own, truth[what]) for what, own in found.items()}
    print(pd.DataFrame(rows).T.round(1), accuracy_in_runs(int(studies)).round(1), sep="\n\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
