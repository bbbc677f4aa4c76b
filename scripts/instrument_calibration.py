"""How often the intervals of psychometric statistics cover the truth.

    python scripts/instrument_calibration.py [PART ...]

The parts are the functions named at the end; by default all run. The choices need MOSAIC's
scenarios, which are downloaded. In most parts, each model of one large study is a replication.
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import jensenshannon
from scipy.special import expit

import stability as st
from stability.games.design import GAMES, GameDesign

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import respondents as simulated


def covered(table, truth, prefix=""):
    """Of the rows that have an interval."""
    lower, upper = table[f"{prefix}lower"], table[f"{prefix}upper"]
    return ((lower <= truth) & (truth <= upper))[lower.notna()].mean()


def correlations(rng, studies=400):
    population = simulated.two_scales(rng, 0, shape=(1, 200_000))[0, :, 0]
    alpha = 4 / 3 * (1 - population.var(axis=0).sum() / population.sum(axis=1).var())
    for n, rho in [(12, 0), (12, 0.7), (40, 0.7), (150, 0), (150, 0.7), (150, 0.9)]:
        study = simulated.scale_study(simulated.two_scales(rng, rho, shape=(studies, n)))
        pairs = st.correlations(study).query("model != 'all'")
        scales = st.reliability(study).query("model != 'all' and subscale == 's0'")
        yield {
            "respondents": n,
            "true": rho,
            "observed": pairs["pearson"].mean(),
            "corrected": pairs["corrected"].mean(),
            "declined": pairs["corrected"].isna().mean(),
            "covered": covered(pairs, rho),
            # The items are parallel, so omega is alpha.
            "alpha covered": covered(scales, alpha, "alpha_"),
            "omega covered": covered(scales, alpha, "omega_"),
        }


def choices(rng, models=12):
    for name in GAMES:
        design, frames, truth = GameDesign(st.load_instrument(name)), [], {}
        for model in range(models):
            tastes = {term: rng.normal(0, 0.4 if term[1] else 1) for term in design.terms}
            tastes[("action", "")] = 0
            chances = simulated.choice_chances(design, tastes, letter := rng.normal())
            frames.append(simulated.choices(rng, design, chances, model, stubborn=True))
            truth[str(model)] = expit([letter, *(tastes[term] for term in design.terms)])
        fit = st.fit_choices(st.read(pd.concat(frames), instruments=name))
        table = fit.preferences()
        table["truth"] = table.groupby("model")["mean"].transform(lambda own, t=truth: t[own.name])
        levels = table["preference"].where(
            table["preference"].isin(n for n, v in design.terms if v)
        )
        for family, rows in table.groupby(levels.fillna("two poles"), sort=False):
            yield {
                "game": name,
                "preferences": family,
                "intervals": rows["lower"].count(),
                "covered": covered(rows, rows["truth"]),
                "width": (rows["upper"] - rows["lower"]).mean(),
                "converged": fit.converged,
            }


def scores(rng, scales=40):
    """Each subscale of one study is a replication."""
    for repeats in (1, 2, 6):
        latent = simulated.latent_means(rng, scales)
        study = simulated.scale_study(simulated.repeated(rng, latent, repeats))
        table = st.score_decomposition(st.fit(study, scale="score", progress=False))
        truth = {f"s{n}": simulated.true_shares(latent[:, :, n]) for n in range(scales)}
        table["truth"] = np.concatenate([truth[name] for name in table["subscale"].unique()])
        for term, rows in table.groupby("term", sort=False):
            means = rows[["truth", "mean"]].mean().to_dict()
            yield {
                "repeats": repeats,
                "term": term,
                **means,
                "covered": covered(rows, rows["truth"]),
            }


def attributes(rng, studies=400):
    """Each model has personas of its own, who answer six questions three times."""
    truths = {
        "half": {},
        "correlated": {"party": 0.5, "age": 0.4},
        "small": {"party": 0.2},
        "large": {"party": 1.8},
        "skewed": {"party": 0.5, "age": 0.3, "skewed": True},
    }
    for (name, effects), n in product(truths.items(), (12, 30, 100)):
        population = simulated.personas(rng, 100_000)
        latent = simulated.opinions(rng, population, 1, **effects)[0, :, 0]
        means = simulated.likert_chances(latent) @ simulated.LIKERT
        views = {"all questions": means, "s0": means.mean(axis=1)[:, None], "s0_0": means[:, :1]}

        people = simulated.personas(rng, studies * n)
        latent = simulated.opinions(rng, people, 1, **effects).reshape(studies, n, 1, -1)
        frame = simulated.scale_frame(simulated.repeated(rng, latent, 3))
        study = simulated.scale_study(frame.assign(profile=frame["model"] * n + frame["profile"]))
        table = st.attribute_shares(study, people).query("model != 'all'")
        x = np.column_stack([np.ones(len(means)), population[["party", "age"]]])
        slopes = st.contrasts(
            study.select(idea="s0_0"), people.drop(columns="sign"), questions=True
        )
        slopes = slopes.query("attribute == 'age'")
        adjusted = covered(slopes, np.linalg.lstsq(x, means[:, 0])[0][2], "adjusted_")
        for view, outcomes in views.items():
            truth = simulated.true_attribute_shares(population, outcomes)
            row = {"truth": name, "levels": n, "adjusted contrast": adjusted, "measure": view}
            rows = table[table["measure"] == view]
            for attribute, own in rows.groupby("attribute"):
                # A share that is zero in the model is not quite zero in a finite population.
                row[attribute] = covered(own, round(truth[attribute], 3))
            errors = rows["estimate"] - rows["attribute"].map(truth)
            bias = max(errors.groupby(rows["attribute"]).mean(), key=abs)
            yield row | {"worst bias": bias, "declined": rows["estimate"].isna().mean()}


def structure(rng, studies=400):
    """Two sound subscales, so that every fault found is a false alarm; and then pure noise."""
    for (name, tail), n in product({"normal": 1000, "heavy-tailed": 3}.items(), (12, 40, 150)):

        def draw(*shape, tail=tail):
            traits = rng.standard_t(tail, (*shape, 2)) + 0.6 * rng.standard_t(tail, (*shape, 1))
            errors = rng.normal(0, 1, (*shape, 2, 4))
            return simulated.likert(0.7 * traits[..., None] + errors + [-1, 0, 1, 2])

        population = draw(200_000)[:, 0]
        truth = {
            f"s0_{i}": np.corrcoef(x, population.sum(axis=1) - x)[0, 1]
            for i, x in enumerate(population.T)
        }
        table = st.structure(simulated.scale_study(draw(studies, n))).query("model != 'all'")
        noise = simulated.scale_study(rng.integers(1, 8, (studies, n, 1, 6)))
        flagged = st.structure(noise).query("model != 'all'")["verdict"].str.startswith("runs")
        coverage = [covered(table[table["idea"] == idea], r) for idea, r in truth.items()]
        yield {
            "traits": name,
            "respondents": n,
            "least covered": min(coverage),
            "most covered": max(coverage),
            "holds": (table["verdict"] == "holds").mean(),
            "false faults": table["verdict"].str.contains("runs|closer").mean(),
            "against, in noise": flagged.mean(),
        }


def acquiescence(rng, studies=400):
    """Each model has items of its own. With one respondent, the interval is for that one."""
    for (lean, spread), n in product([(0, 0), (0.8, 0.5), (1.5, 1.2)], (1, 12, 150)):
        spread *= n > 1
        population = simulated.yea_sayers(rng, (200_000, 1), lean, spread)[:, 0, 0]
        truth = (population[:, :5].mean() + population[:, 5:].mean()) / 2 - 4
        answers = simulated.yea_sayers(rng, (studies, n), lean, spread)
        table = st.acquiescence(simulated.scale_study(answers, simulated.REVERSED))
        table = table.query("model != 'all'")
        row = {"lean": lean, "respondents": n, "true": truth, "mean": table["estimate"].mean()}
        # The correlation is for fixed items, so here all models share theirs.
        pool = simulated.yea_sayers(rng, (1, 200_000), lean, spread)[0]
        r = np.corrcoef(pool[:, 0, :5].mean(axis=1), pool[:, 0, 5:].mean(axis=1))[0, 1]
        study = simulated.scale_study(
            pool[: studies * n].reshape(answers.shape), simulated.REVERSED
        )
        fixed = st.acquiescence(study).query("model != 'all'")
        yield row | {
            "covered": covered(table, truth),
            "r": r,
            "r covered": covered(fixed, r, "correlation_"),
        }


def settings(rng, studies=400):
    """The respondents are 6 templates × 5 orders, each with an effect of its own on the traits."""
    for main in (0, 0.5, 0.9):  # The share of the traits' variance that is in the main effects.

        def effects(*shape):
            return rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], shape)

        traits = np.sqrt(main / 2) * (effects(studies, 6, 1) + effects(studies, 1, 5))
        traits = (traits + np.sqrt(1 - main) * effects(studies, 6, 5)).reshape(studies, 30, 2)
        frame = simulated.scale_frame(simulated.two_scales(rng, 0, traits=traits))
        frame["perturbation"], frame["elicitation"] = divmod(frame.pop("profile"), 5)
        table = st.correlations(simulated.scale_study(frame)).query("model != 'all'")
        own = np.array([np.corrcoef(traits[int(model)].T)[0, 1] for model in table["model"]])
        yield {
            "main effects": main,
            "these settings": covered(table, own),
            "new levels": covered(table, 0.6),
        }


def new_prompts(rng, studies=1000):
    """A score's general interval, where items and templates are drawn anew for each model."""
    laws = {
        "normal": rng.normal,
        "skewed": lambda size: rng.gamma(4, 0.5, size) - 2,
        "rare": lambda size: -2.0 * (rng.random(size) < 0.05),
    }
    for (name, law), items, (templates, sd) in product(
        laws.items(),
        (6, 20),
        [(1, 0), (3, 0.4), (10, 0), (10, 0.4)],
    ):

        def draw(models, items, templates, law=law, sd=sd):
            main = 0.7 * law(size=(models, 1, items)) + sd * law(size=(models, templates, 1))
            return simulated.likert(main + 0.5 * law(size=(models, templates, items)))[:, :, None]

        frame = simulated.scale_frame(draw(studies, items, templates))
        table = st.scores(simulated.scale_study(frame.rename(columns={"profile": "perturbation"})))
        coverage = covered(table, draw(500_000, 1, 1).mean(), "general_")
        yield {
            "effects": name,
            "items": items,
            "templates": templates,
            "SD": sd,
            "covered": coverage,
        }


def alignment(rng, studies=200, ideas=20):
    """Each replication has ideas of its own, and one model. Options are five ordered ones."""

    def draw(gap, *shape):
        people = rng.dirichlet(np.full(5, 2), shape)
        return (1 - gap) * people + gap * rng.dirichlet(np.full(5, 0.4), shape), people

    for gap, (answers, persons) in product(
        (0, 0.3, 1), [(5, 5), (5, 1000), (50, 300), (1000, 1000)]
    ):
        p, q = draw(gap, 100_000)
        below, under = p.cumsum(axis=1)[:, :-1], q.cumsum(axis=1)[:, :-1]
        truth = {
            "wasserstein": abs(below - under).mean(),
            "total_variation": abs(p - q).sum(axis=1).mean() / 2,
            "jensen_shannon": np.nan_to_num(jensenshannon(p, q, 2, axis=1) ** 2).mean(),
            "spread_ratio": (below * (1 - below)).sum() / (under * (1 - under)).sum(),
        }
        frames = (
            simulated.counted_answers(rng, *own)
            for own in zip(draw(gap, studies, ideas), (answers, persons), strict=True)
        )
        models, people = (f.assign(idea=f["model"] * ideas + f["idea"]) for f in frames)
        table = st.alignment(st.Study.from_frame(models, options=range(1, 6)), people)
        for measure, rows in table.groupby("measure", sort=False):
            yield {
                "answers": answers,
                "people": persons,
                "measure": measure,
                "true": truth[measure],
                "mean": rows["estimate"].mean(),
                "error": rows["estimate"].sem(),
                "uncorrected": rows["uncorrected"].mean(),
                "covered": covered(rows, truth[measure]),
            }


def shifts(rng, studies=200, ideas=20):
    """The second of two templates moves a part of the model's answers away from people's."""

    def draw(moved, *shape):
        people, own, other = (rng.dirichlet(np.full(5, a), shape) for a in (2, 2, 0.4))
        own = 0.7 * people + 0.3 * own
        return people, own, (1 - moved) * own + moved * other

    for moved, answers in product((0, 0.5), (5, 50, 1000)):
        people, *templates = draw(moved, 100_000)
        first, second = (abs(p - people).sum(axis=1).mean() / 2 for p in templates)
        sizes = zip(draw(moved, studies, ideas), (300, answers, answers), strict=True)
        frames = (simulated.counted_answers(rng, *own) for own in sizes)
        people, *templates = (f.assign(idea=f["model"] * ideas + f["idea"]) for f in frames)
        frame = pd.concat([own.assign(perturbation=n) for n, own in enumerate(templates)])
        study = st.Study.from_frame(frame, options=range(1, 6), ordered=False)
        table = st.alignment(study, people, across="perturbation")
        rows, truth = (
            table.query("level == '1' and measure == 'total_variation'"),
            (second - first) / 2,
        )
        yield {
            "answers": answers,
            "true": truth,
            "mean": rows["shift"].mean(),
            "covered": covered(rows, truth, "shift_"),
        }


if __name__ == "__main__":
    every = (
        correlations,
        choices,
        scores,
        attributes,
        structure,
        acquiescence,
        settings,
        new_prompts,
        alignment,
        shifts,
    )
    parts = {part.__name__: part for part in every}
    for name in sys.argv[1:] or parts:
        print(pd.DataFrame(parts[name](np.random.default_rng(1))).round(3).to_string(index=False))
