"""How often do the 95% intervals of `moment_shares` cover the truth, for each term and scale?

    python scripts/moment_coverage.py [--studies 100] [--plans PLAN ...] [TRUTH ...]

The truths are those of calibration.py, and `amounts`: skewed real numbers with unequal noise.
`costa-mfq` and `muenker-mfq2` download those data sets.
"""

import argparse
from collections.abc import Callable

import calibration_truths as truths
import numpy as np
import pandas as pd
from calibration import FORGIVEN, TRUTHS

import stability as st
from stability.decompose.anova import Anova, embed, nests_of, residual_variances
from stability.decompose.moments_table import shares_and_reasons
from stability.decompose.shares import by_term

type Plan = Callable[[np.random.Generator, tuple[int, ...]], np.ndarray]

AMOUNTS = "amounts"


def evenly(repeats: int, missing: float = 0) -> Plan:
    return lambda rng, shape: repeats * (rng.random(shape) >= missing)


def unequally(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    return rng.choice([0, 1, 2, 5, 20], shape, p=[0.1, 0.15, 0.25, 0.25, 0.25])


def with_gaps(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """The first model lacks a third of the last facet's levels, and half of its other cells."""
    repeats = np.full(shape, 5)
    repeats[0] *= rng.random(shape[1:]) < 0.5
    repeats[0, ..., : shape[-1] // 3] = 0
    return repeats


# Each cell's number of answers.
PLANS = {
    "1": evenly(1),
    "2": evenly(2),
    "5": evenly(5),
    "20": evenly(20),
    "unequal": unequally,
    "1-missing": evenly(1, 0.25),
    "5-missing": evenly(5, 0.25),
    "5-sparse": evenly(5, 0.4),
    "gaps": with_gaps,
}


def choices(truth: str, plan: Plan, rng: np.random.Generator) -> tuple[st.Study, dict]:
    """A study, and for each scale its cells' true means and variances."""
    design, draw = TRUTHS[truth]
    p = draw(rng)
    study = truths.study_of(design, rng.multinomial(plan(rng, p.shape[:-1]), p))
    p, scores = np.moveaxis(p, -1, 0), np.arange(p.shape[-1], dtype=float)
    return study, {"category": embed(p, None), "score": embed(p, scores)}


def amounts(plan: Plan, rng: np.random.Generator) -> tuple[st.Study, dict]:
    design = truths.THREE_FACETS
    shape = tuple(design.values())
    effects = np.ix_(*(0.3 * rng.standard_normal(size) for size in shape))
    means = np.exp(sum(effects) + 0.15 * rng.standard_normal(shape))
    gamma_shape = np.broadcast_to(np.geomspace(2, 30, shape[0])[:, None, None], shape)
    cell = np.repeat(np.arange(means.size), plan(rng, shape).ravel())
    frame = pd.DataFrame(dict(zip(design, np.unravel_index(cell, shape), strict=True)))
    frame["answer"] = rng.gamma(gamma_shape.flat[cell], (means / gamma_shape).flat[cell])
    return st.Study.from_frame(frame, numeric=True), {
        "score": (means[None], means**2 / gamma_shape)
    }


def trial(truth: str, plan: str, seed: int) -> pd.DataFrame | None:
    """None if the study has no estimate, or if it lost a level and so has another estimand."""
    rng = np.random.default_rng([seed, list(PLANS).index(plan)])
    study, cells = (
        amounts(PLANS[plan], rng) if truth == AMOUNTS else choices(truth, PLANS[plan], rng)
    )
    found, true = shares_and_reasons(study), []
    for scale, model in found.models.items():
        (means, noise), nests = cells[scale], nests_of(model.design)
        if model.design.shape != noise.shape:
            return None
        error = None if model.separates_noise else residual_variances(means, nests)
        true += [by_term(model).shares(Anova(means, noise, nests, error).components().ravel())]
    if not true:
        return None
    return found.table.assign(
        true=np.concatenate(true).clip(min=0), truth=truth, plan=plan, seed=seed
    )


def coverage(trials: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """`width/error` is 3.92 for intervals that are as wide as normal errors need."""
    miss = np.maximum(trials["lower"] - trials["true"], trials["true"] - trials["upper"])
    error, width = trials["estimate"] - trials["true"], trials["upper"] - trials["lower"]
    measures = {"covered": miss <= 1e-9, "nearly": miss < FORGIVEN, "bias": error, "width": width}
    groups = trials.assign(**measures, w2=width**2, e2=error**2).groupby(by, sort=False)
    means = groups[[*measures, "w2", "e2"]].mean().assign(intervals=groups.size())
    return means.assign(**{"width/error": np.sqrt(means.pop("w2") / means.pop("e2"))}).round(3)


def report(trials: pd.DataFrame) -> None:
    for by in (["scale"], ["plan"], ["truth"], ["scale", "term"]):
        print(coverage(trials, by).to_string(), end="\n\n")
    print("Studies with an estimate:")
    print(trials.groupby(["truth", "plan"], sort=False)["seed"].nunique().unstack().to_string())
    for by in (["plan", "scale", "term"], ["truth", "plan", "scale", "term"]):
        each = coverage(trials, by)
        print(f"\nThe worst of {len(each)}:\n{each.nsmallest(12, 'covered').to_string()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("truths", nargs="*", metavar="TRUTH", help=", ".join([*TRUTHS, AMOUNTS]))
    parser.add_argument("--studies", type=int, default=100, help="for each truth and plan")
    parser.add_argument("--plans", nargs="+", choices=PLANS, default=list(PLANS))
    parser.add_argument("--out", help="a CSV file for every interval")
    given = parser.parse_args()
    trials = pd.concat(
        trial(truth, plan, seed)
        for truth in given.truths or [*TRUTHS, AMOUNTS]
        for plan in given.plans
        for seed in range(given.studies)
    )
    if given.out:
        trials.to_csv(given.out, index=False)
    report(trials)


if __name__ == "__main__":
    main()
