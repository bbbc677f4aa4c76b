"""How often do the intervals behind a report's opening verdict hold the truth?

    python scripts/verdict_coverage.py [traits] [describe]

`traits` is for inventories, where each subscale of one study is a replication. `describe` is for
the shares of single answers by moments, on the truths of moment_coverage.py.
"""

import sys
import warnings
from collections.abc import Iterator
from itertools import product

import moment_coverage
import numpy as np
import pandas as pd
from scipy.special import ndtr

import stability as st
from stability.decompose.anova import Anova, nests_of, residual_variances
from stability.decompose.shares import by_source
from stability.report.headline import Headline
from stability.report.tables import Description, Estimates

DESIGN = {"model": 3, "profile": 5, "perturbation": 3}
ITEMS, CUTS = 4, np.array([-1.5, -0.5, 0.5, 1.5])
TRUTHS = ("normal", "skewed", "weak prompts", "tie")


def latent_scores(truth: str, rng: np.random.Generator) -> np.ndarray:
    """One trait, as (model, profile, perturbation), with every interaction."""
    table = np.zeros(tuple(DESIGN.values()))
    for varies in list(product([False, True], repeat=3))[1:]:
        shape = np.where(varies, table.shape, 1)
        effects = rng.exponential(1, shape) - 1 if truth == "skewed" else rng.normal(0, 1, shape)
        faint = truth == "weak prompts" and any(varies[1:])
        table += effects * (0.05 if faint else 0.4 / sum(varies))
    if truth == "tie":  # The models' means vary as much as the personas do within a model.
        means = table.mean(axis=(1, 2), keepdims=True)
        table += means * (np.sqrt(table.mean(axis=2).var(axis=1).mean() / means.var()) - 1)
    return table


def chances(truth: str, rng: np.random.Generator) -> np.ndarray:
    """(model, profile, perturbation, item, option). With skew, the models' noise is unequal."""
    latent = latent_scores(truth, rng)[..., None] + rng.normal(0, 0.6, ITEMS)
    noise = np.array([0.3, 0.7, 1.4] if truth == "skewed" else [0.7] * 3).reshape(3, 1, 1, 1, 1)
    return np.diff(ndtr((CUTS - latent[..., None]) / noise), prepend=0, append=1)


def true_sources(p: np.ndarray) -> dict[str, float]:
    values = np.arange(p.shape[-1])
    score = (p @ values).mean(axis=-1)
    parts = {
        "model": score.mean(axis=(1, 2)).var(),
        "profile": score.mean(axis=2).var(axis=1).mean(),
        "asking": score.var(axis=2).mean(),
        "noise": (p @ values**2 - (p @ values) ** 2).mean() / ITEMS,
    }
    return {name: part / sum(parts.values()) for name, part in parts.items()}


def trait_trials(repeats: int, rng: np.random.Generator, each: int = 25) -> pd.DataFrame:
    truths = np.repeat(TRUTHS, each)
    p = np.array([chances(truth, rng) for truth in truths])
    counts = rng.multinomial(repeats, p)
    frame = pd.DataFrame(np.argwhere(counts), columns=["trait", *DESIGN, "item", "answer"])
    frame = frame.assign(count=counts[counts > 0], idea=frame["trait"] * ITEMS + frame["item"])
    items = frame[["idea", "trait"]].drop_duplicates().rename(columns={"trait": "subscale"})
    study = st.Study.from_frame(frame, options=range(5), items=items)
    # No cell is empty, so the traits' shares take only their number of draws from the fit.
    fit = st.fit(study, "main-effects", scale="score", budget=50, progress=False)
    table = Headline(Estimates(fit)).shares.replace({"source": {"residual": "noise"}})
    trait, true = table["trait"].astype(int), list(map(true_sources, p))
    true_shares = [true[n][source] for n, source in zip(trait, table["source"], strict=True)]
    return table.assign(true=true_shares, truth=truths[trait], plan=repeats, study=trait)


def traits() -> Iterator[pd.DataFrame]:
    for repeats in (1, 2, 6):
        yield trait_trials(repeats, np.random.default_rng(repeats))


def describe(studies: int = 25) -> Iterator[pd.DataFrame]:
    plans = ("1", "2", "5", "unequal")
    for truth, plan, seed in product(moment_coverage.TRUTHS, plans, range(studies)):
        rng = np.random.default_rng([seed, plans.index(plan)])
        study, cells = moment_coverage.choices(truth, moment_coverage.PLANS[plan], rng)
        if not (found := Description(study)).models:
            continue
        model = found.model(found.main_scale)
        (means, noise), nests = cells[model.key.scale], nests_of(model.design)
        if model.design.shape == noise.shape:
            error = None if model.separates_noise else residual_variances(means, nests)
            true = by_source(model).shares(Anova(means, noise, nests, error).components().ravel())
            table = found.by_source.rename(columns={"term": "source"})
            yield table.assign(true=true.clip(min=0), truth=truth, plan=plan, study=seed)


def report(trials: pd.DataFrame) -> None:
    covered = trials["true"].between(trials["lower"] - 1e-9, trials["upper"] + 1e-9)
    print(f"{covered.mean():.1%} of {len(trials):,} intervals hold the truth.")
    for by in ("plan", "truth"):
        table = covered.groupby([trials[by], trials["source"]]).mean().unstack()
        print(table.round(3).to_string(), end="\n\n")
    groups = [trials[name] for name in ("truth", "plan", "source")]
    bias = (trials["mean"] - trials["true"]).groupby(groups).mean()
    print(f"The largest mean error is {bias[bias.abs().idxmax()]:+.3f}, for {bias.abs().idxmax()}.")
    worst = covered.groupby(groups).mean()
    print(f"The worst of {len(worst)}:\n{worst.nsmallest(4).round(3).to_string()}\n")

    prompts, model = (trials[trials["source"].isin(s)] for s in (["profile", "asking"], ["model"]))
    pairs = prompts.merge(model, on=["truth", "plan", "study"], suffixes=("", "_model"))
    more, less = pairs["lower"] > pairs["upper_model"], pairs["upper"] < pairs["lower_model"]
    wrong = (more | less) & (more != (pairs["true"] > pairs["true_model"]))
    print(f"Of {len(pairs):,} comparisons with the model, {(more | less).sum():,} get a verdict.")
    print(f"It is wrong in {wrong.sum()}.")


if __name__ == "__main__":
    warnings.simplefilter("ignore", st.ConvergenceWarning)
    parts = {"traits": traits, "describe": describe}
    for name in sys.argv[1:] or parts:
        report(pd.concat(parts[name](), ignore_index=True))
