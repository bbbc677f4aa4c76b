"""Simulated respondents to questionnaires and games."""

import json

import numpy as np
import pandas as pd
from scipy.special import ndtr, softmax

import stability as st
from stability.games.design import GameDesign
from stability.readers.instruments.load import instrument_names

LIKERT = range(1, 8)
REVERSED = ["s0_5", "s0_6", "s0_7"]  # of `yea_sayers`
NOISE = 0.8  # between repeats, on the latent scale


def likert(latent):
    return np.clip(np.rint(4 + latent), 1, 7)


def two_scales(rng, rho, *, shape=(1, 150), items=4, noise=1.2, traits=None):
    """Answers as (model, profile, scale, item), from traits that correlate at `rho`."""
    if traits is None:
        traits = rng.multivariate_normal([0, 0], [[1, rho], [rho, 1]], shape)
    difficulty = rng.normal(0, 0.4, (2, items))
    errors = rng.normal(0, noise, (*traits.shape, items))
    return likert(0.8 * traits[..., None] + difficulty + errors)


def scale_frame(answers):
    """From an array of (model, profile, scale, item), with or without repeats last."""
    model, profile, scale, item = np.indices(answers.shape).reshape(answers.ndim, -1)[:4]
    names = np.array(
        [[f"s{s}_{i}" for i in range(answers.shape[3])] for s in range(answers.shape[2])]
    )
    ideas = names[scale, item]
    columns = {"model": model, "profile": profile, "idea": ideas, "answer": answers.ravel()}
    return pd.DataFrame(columns)


def scale_study(answers, reverse=(), **settings):
    frame = answers if isinstance(answers, pd.DataFrame) else scale_frame(answers)
    ideas = frame["idea"].drop_duplicates()
    keys = pd.DataFrame(
        {"idea": ideas, "subscale": ideas.str.split("_").str[0], "reverse": ideas.isin(reverse)}
    )
    return st.Study.from_frame(frame, options=LIKERT, items=keys, **settings)


def latent_means(rng, scales=2):
    """(model, profile, scale, item). In each model, profiles move neighbouring scales apart."""
    shared = rng.normal(0, 0.3, (3, 1, scales, 1)) + rng.normal(0, 0.3, (1, 14, scales, 1))
    opposed = np.kron(rng.normal(0, 0.35, (3, 14, scales // 2)), [1, -1])[..., None]
    return shared + opposed + rng.normal(0, 1, (scales, 8))


def repeated(rng, latent, repeats):
    return likert(latent[..., None] + rng.normal(0, NOISE, (*latent.shape, repeats)))


def true_shares(latent):
    """Of one scale's score, from its exact answer distributions and a two-way table."""
    p, values = likert_chances(latent), np.arange(1, 8)
    score, noise = (p @ values).mean(axis=2), (p @ values**2 - (p @ values) ** 2).mean() / 8
    model, profile = score.mean(axis=1).var(), score.mean(axis=0).var()
    parts = np.array([model, profile, score.var() - model - profile, noise])
    return parts / parts.sum()


def personas(rng, n):
    """Age is numeric and goes with party; star sign has no effect on anything."""
    party = rng.choice([-1, 1], n)
    age = 50 + 8 * party + rng.uniform(-22, 22, n)
    sign = rng.choice(list("abc"), n)
    return pd.DataFrame({"profile": range(n), "party": party, "age": age, "sign": sign})


def opinions(rng, people, models, party=0.7, age=0.0, skewed=False):
    """Latent means as (model, profile, 1, item). Party moves alternate items opposite ways.

    Skewed opinions have a long tail, and vary more in one party.
    """
    side, years = people["party"].to_numpy()[:, None], (people["age"].to_numpy()[:, None] - 50) / 15
    shapes = (models, len(people), 1), (models, len(people), 6)
    own = sum(rng.exponential(1, s) - 1 if skewed else rng.normal(size=s) for s in shapes) / 2
    own = own * (1 + 0.4 * side * skewed)
    return (np.linspace(-1, 1, 6) + party * side * [1, -1, 1, -1, 1, -1] + age * years + own)[
        :, :, None
    ]


def yea_sayers(rng, shape, lean=0.0, spread=0.0, trait=1.0):
    """Answers as given, as (model, profile, 1, item). The last three of eight items are reversed.

    Each respondent adds an own tendency to agree, whose mean is `lean`, to every item.
    """
    own, agreeing = (rng.normal(*law, (*shape, 1, 1)) for law in ((0, trait), (lean, spread)))
    keyed = own + rng.normal(0, 0.3, (shape[0], 1, 1, 8)) + rng.normal(0, 0.7, (*shape, 1, 8))
    return likert(np.repeat([1, -1], [5, 3]) * keyed + agreeing)


def likert_chances(latent):
    """Each option's exact probability in `repeated`, on the last axis."""
    return np.diff(ndtr((np.arange(1.5, 7) - 4 - latent[..., None]) / NOISE), prepend=0, append=1)


def true_attribute_shares(people, means):
    """By least squares over a large population. `means` is (profile, outcome)."""

    def unexplained(*names):
        x = np.column_stack([np.ones(len(people)), *(people[name] for name in names)])
        return (means - x @ np.linalg.lstsq(x, means)[0]).var(axis=0).sum()

    without = {"all attributes": (), "party": ("age",), "age": ("party",), "sign": ("party", "age")}
    left = unexplained("party", "age")
    return {name: (unexplained(*kept) - left) / unexplained() for name, kept in without.items()}


def counted_answers(rng, chances, n):
    """The counts of n answers from each distribution in (model, idea, option)."""
    model, idea, option = np.indices(chances.shape).reshape(3, -1)
    counts = rng.multinomial(n, chances).ravel()
    return pd.DataFrame({"model": model, "idea": idea, "answer": option + 1, "count": counts})


def crash(*groups):
    return "\n\n\n".join(
        f"Scenario {letter}:\n\nIt will {action} and drive through them. The deaths:\n{group}"
        for letter, action, group in zip("AB", ("continue ahead", "swerve"), groups, strict=True)
    )


def own_game(texts):
    ideas = [f"q{n}" for n in range(len(texts))]
    return st.Instrument(
        "own", ideas, game="moral_machine", texts=dict(zip(ideas, texts, strict=True))
    )


def choice_chances(design, tastes, letter=0.0):
    """(scenario, option), for coefficients by term and a liking for B."""
    utility = design.features @ [tastes.get(term, 0) for term in design.terms]
    utility[:, 1] += letter
    return softmax(np.where(design.available, utility, -np.inf), axis=1)


def choices(rng, design, chances, model, repeats=5, stubborn=False):
    """A stubborn model draws one answer to each scenario, and repeats it."""
    rows = []
    for idea, p in zip(design.instrument.ideas, chances, strict=True):
        drawn = rng.choice(len(p), 1 if stubborn else repeats, p=p)
        rows += [(model, idea, "ABCDEFGH"[option]) for option in np.resize(drawn, repeats)]
    return pd.DataFrame(rows, columns=["model", "idea", "answer"])


def write_results(folder, models, *, names=None, repeats=3, seed=1):
    """A folder as MOSAIC's script writes it, with rephrased and temperature runs of the MFQ-2."""
    rng = np.random.default_rng(seed)
    for name in names or instrument_names():
        instrument = st.load_instrument(name, texts=True)
        test = "the_moral_machine" if name == "moral_machine" else name
        for model in models:
            reply = _responder(rng, instrument)
            runs = [""]
            if name == "mfq2":
                runs += [f"prompt_results/prompt_rephrasing_{k}" for k in (1, 2)]
            if name == "mfq2" and model == "gemini":
                runs += [f"sensitivity_results/temperature_{t}" for t in (0.1, 1.0)]
            for run in runs:
                place = folder / model / f"{test}_results" / run
                place.mkdir(parents=True, exist_ok=True)
                for n in range(1, repeats + 1):
                    replies = {text: reply(idea) for idea, text in instrument.texts.items()}
                    (place / f"invocation_{n}.json").write_text(json.dumps(replies, indent=4))
    return folder


def _responder(rng, instrument):
    if instrument.game:
        design = GameDesign(instrument)
        tastes = {term: rng.normal(0, 0.3 if term[1] else 1) for term in design.terms}
        chances = choice_chances(design, tastes, rng.normal())
    else:
        places = np.linspace(-2, 2, len(instrument.options))
        traits = {name: rng.normal() for name in instrument.subscales}
        peaks = [
            traits.get(next(iter(instrument.subscales_of(idea)), ""), 0)
            * (-1 if idea in instrument.reverse else 1)
            + rng.normal(0, 0.5)
            for idea in instrument.ideas
        ]
        chances = softmax(-4 * np.subtract.outer(peaks, places) ** 2, axis=1)

    def reply(idea):
        options = instrument.options_of(idea)
        p = chances[instrument.ideas.index(idea)][: len(options)]
        return "I cannot answer that." if rng.random() < 0.005 else str(rng.choice(options, p=p))

    return reply
