"""How often the intervals of `effects`, `position_bias` and `accuracy` cover a known truth.

    python scripts/effects_coverage.py plain|simultaneous|pure|distance|position|accuracy [STUDIES]

Each simulated study is one "model" of a large table, with random effects all its own.
"""

import sys
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

import stability as st
from stability.decisions.paired.effects import Comparisons
from stability.decisions.paired.means import Groups, Means
from stability.decisions.paired.points import Points

RNG = np.random.default_rng(1)
# How the effect differs between ideas, and between profiles. Each has an SD of 1.
TRUTHS = {
    "normal": RNG.standard_normal,
    "skewed": lambda shape: RNG.standard_exponential(shape) - 1,
    "heavy-tailed": lambda shape: RNG.standard_t(3, shape) / np.sqrt(3),
    "unbalanced": RNG.standard_normal,
    "the same everywhere": np.zeros,
}
AXES = ["model", "idea", "profile", "perturbation", "repeat"]


def ratings(truth, studies, ideas, profiles, levels, repeats=2):
    """Answers from 1 to 9. Level 0 is the reference, and the others have one mean effect."""
    normal, draw = RNG.standard_normal, TRUTHS[truth]
    effect = 0.3 + 0.8 * draw((studies, ideas, 1, levels, 1))
    if profiles > 1:
        effect = effect + 0.3 * draw((studies, 1, profiles, levels, 1))
        effect = effect + 0.4 * draw((studies, ideas, profiles, levels, 1))
    latent = 4.5 + normal((studies, ideas, 1, 1, 1)) + effect * (np.arange(levels) > 0)[:, None]
    return (latent + 0.6 * normal((studies, ideas, profiles, levels, repeats))).round().clip(1, 9)


def true_effect(truth, profiles):
    """Rounding and the ends of the scale change the effect, so it is found by simulation."""
    answers = ratings(truth, 500_000, 1, min(profiles, 2), 2)
    return np.diff(answers.mean(axis=(0, 1, 2, 4)))[0]


def study_of(answers, kept=True, options=range(1, 10), **columns):
    codes = np.nonzero(np.broadcast_to(kept, answers.shape))
    frame = {
        name: pd.Categorical.from_codes(own, range(size))
        for name, own, size in zip(AXES[:-1], codes, answers.shape, strict=False)
    }
    columns = {name: np.broadcast_to(own, answers.shape)[codes] for name, own in columns.items()}
    frame = pd.DataFrame(frame | columns | {"answer": answers[codes].astype(int)})
    return st.Study.from_frame(frame, options=options, ordered=len(options) > 4)


def simulated(truth, *shape):
    """If unbalanced, a profile lacks up to 70% of its cells, and a cell any of its repeats."""
    answers, kept = ratings(truth, *shape), True
    if truth == "unbalanced":
        lacking = RNG.uniform(0, 0.7 if shape[2] > 1 else 0.3, (shape[0], 1, shape[2], 1, 1))
        kept = (RNG.random((*shape, 1)) > lacking) & (RNG.random(answers.shape) > 0.25)
    return study_of(answers, kept)


def in_runs(studies, ideas, runs):
    """Every answer of a run is moved alike, and the two levels do not differ."""
    shape = (studies, ideas, 1, 2, runs)
    shared = 0.5 * RNG.standard_normal((studies, 1, *shape[2:]))
    return study_of(
        (5 + shared + RNG.standard_normal(shape)).round().clip(1, 9), run=np.arange(runs)
    )


def covered(table, truth, prefix=""):
    return ((table[f"{prefix}lower"] <= truth) & (truth <= table[f"{prefix}upper"])).mean()


def plain(studies):
    for truth in TRUTHS:
        for profiles in (1, 3, 10):
            effect = true_effect(truth, profiles)
            for ideas in (10, 100):
                study = simulated(truth, studies, ideas, profiles, 2)
                found = covered(st.effects(study, "perturbation", 0), effect)
                yield truth, f"{ideas} ideas × {profiles}", found
        for ideas in (10, 100):
            # Against the mean of four levels, each but the reference has a quarter of the effect.
            table = st.effects(simulated(truth, studies, ideas, 1, 4), "perturbation")
            found = covered(table[table["level"] == "1"], true_effect(truth, 1) / 4)
            yield truth, f"{ideas} ideas, against the mean", found
    for ideas in (10, 100):
        truth = "the same everywhere"
        table = st.effects(simulated(truth, studies, ideas, 1, 2), "perturbation", 0, fixed="idea")
        yield truth, f"{ideas} ideas, fixed", covered(table, true_effect(truth, 1))
        table = st.effects(in_runs(studies, ideas, 5), "perturbation", 0)
        yield truth, f"{ideas} ideas in 5 runs", covered(table, 0)


def simultaneous(studies, family=50):
    """`effects` would take all the studies for one family, so its parts are called."""
    for truth in TRUTHS:
        for ideas, profiles in ((10, 1), (100, 1), (10, 5)):
            study = simulated(truth, studies, ideas, profiles, family + 1)
            design = Comparisons.of(study, "perturbation", 0, None, None, ())
            found = design.strata.shifts(Points("score", study), "0")
            levels = design.strata.cells.levels.iloc[found.rows]
            effect, sampled, held = true_effect(truth, profiles), design.groups(levels).sampled, []
            for rows in levels.groupby("model").indices.values():
                groups = Groups(levels.iloc[rows], ["perturbation"], sampled)
                lower, upper = Means(groups, found.values[rows], 1).simultaneous_limits()
                held.append(not any((lower > effect) | (upper < effect)))
            yield truth, f"{ideas} ideas × {profiles}", np.mean(held)


def pure(studies, family=50):
    """Simultaneous limits of paired differences that no noise or rounding makes more normal."""
    normal, skewed = TRUTHS["normal"], TRUTHS["skewed"]
    truths = {
        "normal": normal,
        "exponential": skewed,
        "15 of 50 exponential": lambda n: np.where(np.arange(n) < 0.3 * n, skewed(n), normal(n)),
        "lognormal": lambda n: np.exp(normal(n)) - np.exp(0.5),
        "heavy-tailed": TRUTHS["heavy-tailed"],
    }
    for (truth, draw), ideas in product(truths.items(), (10, 30, 100)):
        rows = pd.MultiIndex.from_product([range(family), range(ideas)], names=["level", "idea"])
        groups = Groups(rows.to_frame(index=False).astype("category"), ["level"], ["idea"])
        found = []
        for _ in range(studies):
            means = Means(groups, draw(len(rows)), 1)
            (lower, upper), plain = means.simultaneous_limits(), means.limits()
            found.append(
                [all((lower < 0) & (upper > 0)), np.median((upper - lower) / np.ptp(plain, 0))]
            )
        for name, value in zip(("held", "width"), np.mean(found, axis=0), strict=True):
            yield f"{name}, {ideas} ideas", truth, value


def choices(p, repeats):
    """Options from 1, drawn from distributions along the last axis."""
    return 1 + (RNG.random((*p.shape[:-1], repeats, 1)) > p.cumsum(axis=-1)[..., None, :]).sum(-1)


def distance(studies):
    """Ideas have Dirichlet(1) distributions on 4 options; a share of each is redrawn at level 1."""
    for redrawn in (0, 0.5):
        truth = redrawn**2 * 0.15  # ½ E Σ (p - q)² is 3/20 for two such distributions
        for ideas, repeats in ((10, 2), (10, 20), (100, 2), (100, 20)):
            p = RNG.dirichlet(np.ones(4), (studies, ideas, 1, 2))
            p[..., 1, :] = redrawn * p[..., 1, :] + (1 - redrawn) * p[..., 0, :]
            study = study_of(choices(p, repeats), options=range(1, 5))
            table, name = st.effects(study, "perturbation", 0, measure="distance"), f"truth {truth}"
            design = f"{ideas} ideas, {repeats} repeats"
            yield f"{name}: mean", design, table["estimate"].mean()
            yield f"{name}: its standard error", design, table["estimate"].sem()
            yield f"{name}: coverage", design, covered(table, truth)


def position(studies):
    """A share of answers, which differs by idea, goes to the first of 4 places; 3 random orders."""
    for name, habit in {"no bias": (1e-9, 1), "even": (4, 16), "skewed": (0.5, 2)}.items():
        for ideas in (10, 100):
            shape = (studies, ideas, 1, 3)
            orders = RNG.permuted(np.broadcast_to(np.arange(4), (*shape, 4)), axis=-1)
            first = RNG.beta(*habit, (studies, ideas, 1, 1, 1))
            p = RNG.dirichlet(np.ones(4), (studies, ideas, 1, 1))
            p = (1 - first) * p + first * (orders[..., :1] == np.arange(4))
            shown = pd.Series((orders + 1).reshape(-1, 4) @ [1000, 100, 10, 1]).astype("str")
            shown = shown.map("|".join).to_numpy().reshape(*shape, 1)
            table = st.position_bias(study_of(choices(p, 2), options=range(1, 5), shown=shown))
            table, truth = table[table["level"] == "1"], 0.75 * habit[0] / sum(habit)
            yield f"{name}: bias", f"{ideas} ideas", table["estimate"].mean() - truth
            yield f"{name}: coverage", f"{ideas} ideas", covered(table, truth)


def accuracy(studies):
    """Ideas differ in difficulty, and 8 templates move the log odds of a right answer."""
    shifts = {
        "no spread": np.zeros,
        "normal": lambda shape: 0.4 * RNG.standard_normal(shape),
        "skewed": lambda shape: -0.4 * TRUTHS["skewed"](shape),
    }
    nodes = ndtri((np.arange(200) + 0.5) / 200)
    for (name, shift), level, ideas in product(shifts.items(), (0.5, 3), (10, 100)):
        templates = shift((studies, 1, 1, 8, 1))
        chance = expit(level + 1.5 * RNG.standard_normal((studies, ideas, 1, 1, 1)) + templates)
        study = study_of(1 + (RNG.random(chance.shape) < chance), options=[1, 2], target=2)
        true = expit(level + 1.5 * nodes + templates.reshape(studies, 8, 1)).mean(axis=-1)
        table, design = st.accuracy(study), f"{name}, {true.mean():.0%} right, {ideas} ideas"
        yield "coverage", design, covered(table, true.mean())
        one = st.accuracy(study.select(perturbation=0))
        yield "coverage, one template", design, covered(one, true[:, 0])
        best = true[np.arange(studies), table["best_prompt"].astype(int)]
        for column in ("best_seen", "best"):
            yield f"bias of {column}", design, (table[column] - best).mean()
        yield "true SD", design, np.sqrt(true.var(axis=1, ddof=1).mean())
        yield "mean sd", design, table["sd"].mean()
        always = (
            expit(level + 1.5 * nodes + templates.reshape(studies, 8, 1)).prod(axis=1).mean(axis=1)
        )
        yield "coverage, always right", design, covered(table, always, "always_right_")


if __name__ == "__main__":
    runs = {run.__name__: run for run in (plain, simultaneous, pure, distance, position, accuracy)}
    rows = runs[sys.argv[1]](int(sys.argv[2]) if sys.argv[2:] else 1000)
    table = pd.DataFrame(rows, columns=["of", "design", "value"])
    print(table.pivot_table("value", "design", "of", sort=False).round(4).to_string())
