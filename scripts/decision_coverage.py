"""How well a pilot slice of a published study predicts slices that it shares nothing with.

    python scripts/decision_coverage.py costa-mfq|value-portrait|search|runs [SPLITS]

Each split draws its own models and levels. Fits are short, since they only fill in gaps.
`search` sets the planner against exhaustive search instead, and `runs` simulates studies whose
answers share noise within a run.
"""

import sys
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import stability as st
from stability.decisions.estimate import Estimator, Z
from stability.decisions.g_study import GStudy

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from decisions.problems import shortfalls
from decisions.unfitted import measured

MODELS, BUDGET, HELD_OUT_SLICES = 4, 60, 200
PILOTS = {
    "costa-mfq": {"profile": 10, "repeat": 3},
    "value-portrait": {"perturbation": 3, "idea": 100},
}


def answers_of(name):
    study = st.load(name)
    frame = study.answers.astype(dict.fromkeys(study.facets, "str"))
    if name == "value-portrait":
        frame["perturbation"] = frame["template"] + " " + frame["order"]
    frame = frame[frame.get("profile", frame["idea"]) != "self"]
    items = None if study.keys is None else study.keys.reset_index()
    return frame, study.option_sets[0].labels, items


def scores_of(frame, sampled, ideas):
    """Scores as (model, level of one sampled facet, level of the other)."""
    rows = frame if ideas is None else frame[frame["idea"].isin(ideas)]
    values = rows["answer"].astype("float")
    return values.groupby([rows[name] for name in ("model", *sampled)]).mean().to_xarray()


def one_split(frame, options, items, sizes, rng):
    models = sorted(rng.choice(frame["model"].unique(), MODELS, replace=False))
    frame = frame[frame["model"].isin(models)]
    shuffled = {name: rng.permutation(frame[name].unique()) for name in sizes}
    chosen = np.all([frame[name].isin(shuffled[name][:n]) for name, n in sizes.items()], axis=0)
    facets = list(dict.fromkeys(["model", "idea", next(iter(sizes))]))
    pilot = frame.loc[chosen, [*facets, "answer"]]
    study = st.Study.from_frame(pilot, options=options, items=items)
    fit = st.fit(study, scale="score", budget=BUDGET, progress=False)
    fixed = [] if "idea" in sizes else ["idea"]
    for subscale in [None] if items is None else items["subscale"].unique():
        ideas = None if items is None else items["idea"][items["subscale"] == subscale]
        table = scores_of(frame, sizes, ideas).sel(model=models, **shuffled).to_numpy()
        comparison = fit.compare(subscale, fixed=fixed)
        plan = fit.plan(subscale, fixed=fixed)
        yield from judged(comparison, plan, table, list(sizes.values()), rng)


def slices(table, sizes, rng, *, replace):
    """Scores (slice, model) of random slices of these sizes."""
    picks = (
        [rng.choice(have, n, replace) for have, n in zip(table.shape[1:], sizes, strict=True)]
        for _ in range(HELD_OUT_SLICES)
    )
    return np.array([np.nanmean(table[:, a][:, :, b], axis=(1, 2)) for a, b in picks])


def judged(comparison, plan, table, sizes, rng):
    """Rows of what was predicted, by which interval, how often it covered, and its width."""
    held_out = slices(table[:, sizes[0] :, sizes[1] :], sizes, rng, replace=False)
    scores, whole = comparison.scores, np.nanmean(table, axis=(1, 2))
    cells = comparison.measurements.table.holding(comparison.fixed)
    estimator = Estimator(cells, comparison.measurements.step, seed=1)
    naive = (scores["naive_upper"] - scores["naive_lower"]).to_numpy() / 2
    for a, row in enumerate(scores.itertuples()):
        ours = (row.lower, row.upper)
        for name, (low, high) in {
            "ours": ours,
            "naive": (row.naive_lower, row.naive_upper),
        }.items():
            yield "score in the whole study", name, low <= whole[a] <= high, high - low
        for b in (None, *range(a)):
            found = held_out[:, a] - (0 if b is None else held_out[:, b])
            predicted = estimator.prediction(a, b, cells.counts)
            usual = np.sqrt(2) * np.hypot(naive[a], 0 if b is None else naive[b])
            what = "held-out score" if b is None else "held-out difference"
            for name, margin in {"ours": predicted.margin, "naive": usual}.items():
                yield what, name, np.mean(abs(found - predicted.value) <= margin), 2 * margin

    # Three perturbations are all that is left, so their spread needs the pilot's too.
    rest = table[:, sizes[0] :] if table.shape[1] > 2 * sizes[0] else table
    spread = np.sqrt(slices(rest, sizes, rng, replace=True).var(axis=0, ddof=1).mean())
    margin = plan.coefficients().set_index("measure").loc["margin"]
    low, high = margin["lower"] / Z, margin["upper"] / Z
    yield "SD of scores over slices", "ours", low <= spread <= high, high - low


def search(problems=200):
    for most in [(200, 60, 10), (100, 40, 40, 8), (30, 12, 12, 12, 6)]:
        found = np.array([shortfalls(seed, most) for seed in range(int(problems))])
        print(f"up to {most}: best in {np.mean(found < 1e-9):.1%}, worst by {found.max():.2%}")


# Ideas, runs, the way of asking and its levels, whether a run spans those, and what is fixed.
RUN_DESIGNS = {
    "20 ideas, 2 runs": (20, 2, "profile", 1, False, []),
    "20 ideas, 5 runs": (20, 5, "profile", 1, False, []),
    "20 ideas, 5 runs, ideas fixed": (20, 5, "profile", 1, False, ["idea"]),
    "4 profiles, fixed": (20, 3, "profile", 4, False, ["profile"]),
    "4 profiles, sampled": (20, 3, "profile", 4, False, []),
    "4 wordings in each run": (20, 3, "perturbation", 4, True, []),
}
IDEA_SD, RUN_SD, NOISE_SD, MORE_RUNS = 0.5, 0.5, 0.7, 10


def in_runs(models, design, skewed, rng):
    """The measurements of ratings from 1 to 11, and each model's true score."""
    ideas, repeats, facet, levels, spans, fixed = design
    shape = (models, 1, 1 if spans else levels, repeats)
    shared = rng.standard_exponential(shape) - 1 if skewed else rng.standard_normal(shape)
    own = rng.normal(6, IDEA_SD, (models, ideas, 1, 1))
    latent = own + RUN_SD * shared + rng.normal(0, NOISE_SD, (models, ideas, levels, repeats))
    names = ["model", "idea", facet, "run"]
    frame = pd.MultiIndex.from_product(map(range, latent.shape), names=names).to_frame(index=False)
    frame["answer"] = latent.round().clip(1, 11).ravel()
    study = st.Study.from_frame(frame, options=range(1, 12))
    truth = own.mean(axis=(1, 2, 3)) if "idea" in fixed else np.full(models, 6)
    return measured(study), truth


def judged_in_runs(measurements, design, truth):
    """Coverage of scores, of differences, and of the margin that four models plan for more runs."""
    ideas, _, _, levels, spans, fixed = design
    table, models = measurements.table.holding(fixed), np.arange(len(truth))
    estimator = Estimator(table, measurements.step, seed=1)
    found = [(estimator.estimate(a), truth[a]) for a in models]
    yield "score", np.mean([abs(e.value - true) <= e.margin for e, true in found])
    found = [(estimator.estimate(a, a - 1), truth[a] - truth[a - 1]) for a in models]
    yield "difference", np.mean([abs(e.value - true) <= e.margin for e, true in found])

    # Rounding adds 1/12 to the noise.
    one_pass = RUN_SD**2 / (1 if spans else levels) + (NOISE_SD**2 + 1 / 12) / (ideas * levels)
    margin = Z * np.sqrt(one_pass / MORE_RUNS + ("idea" not in fixed) * IDEA_SD**2 / ideas)
    places, covered = np.arange(table.means.size).reshape(table.means.shape[1:]), []
    for four in np.split(models, len(models) // 4):
        arrays = ("means", "extremes", "variances", "sums")
        pilot = replace(table, **{name: getattr(table, name)[:, four] for name in arrays})
        pilot = replace(pilot, runs=table.runs and table.runs.arranged(places[four]))
        draws = GStudy.of(pilot, True, 1).draws.measures([*table.counts, MORE_RUNS])["margin"]
        covered.append(np.quantile(draws, 0.025) <= margin <= np.quantile(draws, 0.975))
    yield "planned margin", np.mean(covered)


def runs(models=1000):
    """Each model of one large table is a study, and each four are a pilot."""
    rng, rows = np.random.default_rng(1), {}
    for name, design in RUN_DESIGNS.items():
        for truth in ("normal", "skewed"):
            measurements, true = in_runs(int(models), design, truth == "skewed", rng)
            rows[name, truth] = dict(judged_in_runs(measurements, design, true))
            if truth == "normal":
                without = replace(measurements, table=replace(measurements.table, runs=None))
                rows[name, "runs ignored"] = dict(judged_in_runs(without, design, true))
    print(pd.DataFrame(rows).T.round(3).to_string())


def main(name, splits=60):
    warnings.simplefilter("ignore", st.ConvergenceWarning)
    answers, rng = answers_of(name), np.random.default_rng(2)
    rows = [(n, *row) for n in range(int(splits)) for row in one_split(*answers, PILOTS[name], rng)]
    table = pd.DataFrame(rows, columns=["split", "of", "interval", "covered", "width"])
    table = table.astype({"covered": float})
    by_split = table.groupby(["of", "interval", "split"])["covered"].mean().groupby(level=[0, 1])
    widths = table.groupby(["of", "interval"])["width"].median()
    summary = {"coverage": by_split.mean(), "error": by_split.sem(), "median width": widths}
    print(f"{name}, {splits} splits\n{pd.DataFrame(summary).round(3)}")


if __name__ == "__main__":
    check = {"search": search, "runs": runs}.get(sys.argv[1])
    check(*sys.argv[2:]) if check else main(*sys.argv[1:])
