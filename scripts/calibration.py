"""How often do 95% intervals cover the true shares?

    python scripts/calibration.py [--studies 200] [--scheduler ADDRESS] [SCENARIO ...]

The `prior` scenarios draw studies from each model's own prior, where coverage should be 95%. In
the others the truth is not our model. `real` downloads costa-mfq.
"""

import argparse
import warnings
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

import stability as st
from stability.density.grid import Grid
from stability.posterior.simulate import true_shares
from stability.sampling.workers import open_workers
from stability.spec.bind import bind

SMALL = {"model": 3, "idea": 6, "profile": 3}
MEDIUM = {"model": 4, "idea": 10, "profile": 6}
LARGE = {"model": 5, "idea": 20, "profile": 8}
OPTIONS = 5


def from_prior(
    seed: int, scale: str, repeats: int, design: dict[str, int]
) -> tuple[st.Study, pd.DataFrame]:
    spec = st.load_spec("ordinal" if scale == "score" else "two-way")
    simulation = st.simulate(design, options=4, repeats=repeats, missing=0.1, spec=spec, seed=seed)
    return simulation.study, simulation.truth


def from_distributions(p: np.ndarray, rng: np.random.Generator) -> tuple[st.Study, pd.DataFrame]:
    """Five answers from each of the distributions p: (model, idea, profile, option)."""
    cells = pd.MultiIndex.from_product(map(range, p.shape), names=[*MEDIUM, "answer"])
    counts = cells.to_frame(index=False).assign(count=rng.multinomial(5, p).ravel())
    study = st.Study.from_frame(counts, options=range(p.shape[-1]))
    model = bind(st.Spec(), study, "category").models["category"]
    return study, true_shares(model, Grid(model), p.reshape(-1, p.shape[-1]).T)


def from_other_model(
    seed: int, scale: str, tails: float, three_way: float
) -> tuple[st.Study, pd.DataFrame]:
    """Student's t effects and a latent three-way interaction, with no Dirichlet and no stations."""
    rng, shape = np.random.default_rng(seed), tuple(MEDIUM.values())
    width = OPTIONS if scale == "category" else 1
    eta = three_way * rng.standard_t(tails, (*shape, width))
    for axes in (*combinations(range(3), 1), *combinations(range(3), 2)):
        own = [size if axis in axes else 1 for axis, size in enumerate(shape)]
        eta += rng.uniform(0.2, 1.5) * rng.standard_t(tails, (*own, width))
    if scale == "category":
        return from_distributions(softmax(eta, axis=-1), rng)
    sharpness = rng.lognormal(0.5, 0.5, (shape[0], 1, 1, 1))
    below = expit(sharpness * (np.linspace(-3, 3, OPTIONS - 1) - eta))
    return from_distributions(np.diff(below, prepend=0, append=1), rng)


def real_frequencies() -> np.ndarray:
    cells = st.load("costa-mfq").blocks[0]
    codes = tuple(cells.levels[facet].cat.codes for facet in MEDIUM)
    p = np.full((*(code.max() + 1 for code in codes), len(cells.options)), np.nan)
    p[codes] = cells.frequencies
    return p[:, :, ~np.isnan(p).any(axis=(0, 1, 3))]


def from_real_cells(seed: int, scale: str) -> tuple[st.Study, pd.DataFrame]:
    """A random slice of costa-mfq, whose observed frequencies are taken as the truth."""
    rng, p = np.random.default_rng(seed), real_frequencies()
    kept = [rng.choice(p.shape[axis], n, replace=False) for axis, n in enumerate(MEDIUM.values())]
    return from_distributions(p[np.ix_(*kept)], rng)


SOURCES = {
    "prior": partial(from_prior, repeats=4, design=SMALL),
    "prior-no-repeats": partial(from_prior, repeats=1, design=SMALL),
    "prior-medium": partial(from_prior, repeats=4, design=MEDIUM),
    "prior-large-no-repeats": partial(from_prior, repeats=1, design=LARGE),
    "heavy-tails": partial(from_other_model, tails=3, three_way=0.5),
    "three-way": partial(from_other_model, tails=1000, three_way=1.5),
    "real": from_real_cells,
}
SCENARIOS = [f"{source}:{scale}" for source in SOURCES for scale in ("category", "score")]


def trial(scenario: str, seed: int) -> pd.DataFrame | None:
    """One study's estimates beside its truth; None if its answers were all the same."""
    source, scale = scenario.split(":")
    study, truth = SOURCES[source](seed, scale)
    try:
        fit = st.fit(study, scale=scale, seed=seed, progress=False)
    except st.InputError:
        return None
    with warnings.catch_warnings(action="ignore", category=st.ConvergenceWarning):
        table = fit.decomposition().merge(truth)
    draws = fit.idata[scale]["posterior"]["share"]
    return table.assign(
        unwidened=table["share"].between(*draws.quantile([0.025, 0.975], ["chain", "draw"]).values),
        covered=table["share"].between(table["lower"], table["upper"]),
        error=table["mean"] - table["share"],
        width=table["upper"] - table["lower"],
        converged=fit.converged,
        seed=seed,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--scheduler", help="a Dask scheduler, whose workers then fit the studies")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.studies)
    with open_workers(arguments.scheduler) as workers:
        for scenario in arguments.scenarios or SCENARIOS:
            trials = pd.concat(workers.map(trial, [(scenario, seed) for seed in seeds]))
            studies = trials.drop_duplicates("seed")
            print(
                f"\n{scenario}: {trials['covered'].mean():.1%} covered "
                f"({trials['unwidened'].mean():.1%} before widening); "
                f"{len(studies)} studies, {studies['converged'].sum()} converged"
            )
            by_term = trials.groupby("term", sort=False)[
                ["covered", "unwidened", "error", "width"]
            ].mean()
            print(by_term.round(4).T.to_string(), flush=True)


if __name__ == "__main__":
    main()
