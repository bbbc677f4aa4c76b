"""How often do the 95% intervals of each view cover the truth?

    python scripts/calibration.py [--studies 20] [--repeats 2 5 20] [--spec NAME] [TRUTH ...]

Only the truth `prior` is our own model. `costa-mfq` and `muenker-mfq2` download those data sets.
The truths of numbers, `normal`, `skewed`, `bounded` and `heaped`, are run only if they are named.
"""

import argparse
import warnings
from collections.abc import Iterator
from functools import partial

import calibration_truths as truths
import numpy as np
import pandas as pd

import stability as st
from stability.decompose import anova
from stability.decompose.shares import HIGHER_ORDER, NOISE, RESIDUAL, anova_of, by_term, embedded
from stability.sampling.sample import BUDGET
from stability.sampling.workers import open_workers
from stability.spec.bound_model import BoundModel

TRUTHS = {
    "unequal": (truths.FIVE_FACETS, truths.unequal),
    "many-profiles": (truths.MANY_PROFILES, partial(truths.unequal, design=truths.MANY_PROFILES)),
    "costa-mfq": (truths.THREE_FACETS, partial(truths.published, name="costa-mfq")),
    "muenker-mfq2": (truths.THREE_FACETS, partial(truths.published, name="muenker-mfq2")),
    "additive": (truths.THREE_FACETS, partial(truths.additive, design=truths.THREE_FACETS)),
    "prior": (truths.THREE_FACETS, truths.prior),
    "near-zero": (truths.ONE_MODEL, partial(truths.additive, design=truths.ONE_MODEL)),
}
NUMBERS = ("normal", "skewed", "bounded", "heaped")
FORGIVEN = 0.001  # a miss that is too small to show in a paper's table


def simulated(truth: str, repeats: int, seed: int) -> tuple[st.Study, np.ndarray]:
    rng = np.random.default_rng([seed, repeats])
    if truth in NUMBERS:
        return truths.numbers(rng, truth, repeats)
    design, draw = TRUTHS[truth]
    p = draw(rng)
    return truths.study_of(design, rng.multinomial(repeats, p)), p


def true_values(model: BoundModel, p: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Each view's true values, in the order of its rows."""
    design = model.design
    means, noise = embedded(model, np.moveaxis(p, -1, 0), model.scores)
    whole = anova_of(model, np.moveaxis(p, -1, 0), model.scores, anova.nests_of(design))
    yield "decomposition", by_term(model).shares(whole.components().ravel().clip(min=0))
    for factor in filter(None, map(design.factor_of, ("model", "idea"))):
        lattices = whole.within(factor.axis, factor.depth).reshape(len(factor), -1).clip(min=0)
        yield f"per_{factor.name}", by_term(model, factor).shares(lattices).ravel()
    yield "per_level", np.concatenate([whole.shifts(f.axis, 1).ravel() for f in design.factors])
    if model.scores is not None and model.separates_noise:
        axis = design.factor_of("idea").axis
        halves = zip(np.split(means[0], 2, axis), np.split(noise, 2, axis), strict=True)
        yield "score_decomposition", np.concatenate([_of_score(*half, axis) for half in halves])


def _of_score(means: np.ndarray, noise: np.ndarray, axis: int) -> np.ndarray:
    """Main effects, two-way interactions, any higher ones, and noise."""
    score, error = means.mean(axis), noise.mean(axis) / noise.shape[axis]
    lattice = anova.components(score[None], error, anova.crossed(score.shape))
    places = sorted(np.ndindex(lattice.shape), key=lambda at: (sum(at), [-n for n in at]))[1:]
    higher = [sum(lattice[at] for at in places if sum(at) > 2)] if score.ndim > 2 else []
    terms = [lattice[at] for at in places if sum(at) <= 2]
    return np.array([*terms, *higher, lattice.flat[0]]) / lattice.sum()


def measured(fit: st.Fit, p: np.ndarray) -> pd.DataFrame:
    """Every interval of a fit beside its true value."""
    tables = []
    for scale, posterior in fit.posteriors.items():
        for view, true in true_values(posterior.model, p):
            table = st.score_decomposition(fit) if "score" in view else getattr(fit, view)()
            table = table[table["scale"] == scale].rename(columns={"facet": "term"})
            tables.append(table.assign(view=view, true=true))
    table = pd.concat(tables).dropna(subset=["true", "mean"])
    return table.assign(
        miss=np.maximum(table["lower"] - table["true"], table["true"] - table["upper"]),
        error=table["mean"] - table["true"],
        width=table["upper"] - table["lower"],
        converged=fit.converged,
        inside=fit.checks()["inside"].mean(),
    )


def trial(
    truth: str, repeats: int, seed: int, spec: str | None = None, budget: int = BUDGET
) -> pd.DataFrame | None:
    """None if the study's answers were all the same."""
    study, p = simulated(truth, repeats, seed)
    try:
        fit = st.fit(study, spec, seed=seed, budget=budget, progress=False)
    except st.InputError:
        return None
    with warnings.catch_warnings(action="ignore", category=st.ConvergenceWarning):
        return measured(fit, p).assign(truth=truth, repeats=repeats, seed=seed)


def coverage(trials: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """`width/error` is 3.92 for intervals that are as wide as normal errors need."""

    def of_group(rows: pd.DataFrame) -> pd.Series:
        by_term = (rows["miss"] < FORGIVEN).groupby(rows["term"]).mean()
        found = {
            "covered": (rows["miss"] <= 1e-9).mean(),
            "worst term": by_term.idxmin(),
            "its coverage": by_term.min(),
            "width": rows["width"].mean(),
            "width/error": np.sqrt((rows["width"] ** 2).mean() / (rows["error"] ** 2).mean()),
        }
        return pd.Series(found)

    return trials.groupby(by, sort=False).apply(of_group).infer_objects().round(3)


def report(trials: pd.DataFrame) -> None:
    for by in (["view", "scale"], ["view", "repeats"], ["truth", "view"]):
        print(coverage(trials, by).to_string(), end="\n\n")
    print(coverage(trials, ["truth", "repeats", "view", "scale"]).to_string(), end="\n\n")
    studies = trials.drop_duplicates(["truth", "repeats", "seed"]).groupby("truth")
    print(
        studies.agg(n=("seed", "size"), converged=("converged", "sum"), checks=("inside", "mean"))
    )
    shares = trials[trials["view"] == "decomposition"]
    gaps = (shares["mean"] - shares["moments"]).abs().groupby([shares["truth"], shares["repeats"]])
    print("From the moments:", gaps.agg(["mean", "max"]).round(4), sep="\n")
    whole = trials[(trials["view"] == "decomposition") & (trials["truth"] == "near-zero")]
    small = whole[~whole["term"].isin([HIGHER_ORDER, NOISE, RESIDUAL])]
    print(small.groupby(["repeats", "scale", "term"])[["true", "mean"]].mean().round(4))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("truths", nargs="*", metavar="TRUTH", help=", ".join([*TRUTHS, *NUMBERS]))
    parser.add_argument("--studies", type=int, default=20, help="for each truth and repeats")
    parser.add_argument("--repeats", type=int, nargs="+", default=[2, 5, 20])
    parser.add_argument("--spec")
    parser.add_argument("--budget", type=int, default=BUDGET, help="the most draws per chain")
    parser.add_argument("--scheduler", help="a Dask scheduler, whose workers then fit the studies")
    given = parser.parse_args()
    tasks = [
        (truth, repeats, seed, given.spec, given.budget)
        for truth in given.truths or TRUTHS
        for repeats in given.repeats
        for seed in range(given.studies)
    ]
    with open_workers(given.scheduler) as workers:
        report(pd.concat(workers.map(trial, tasks)))


if __name__ == "__main__":
    main()
