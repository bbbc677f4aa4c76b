"""The studies that are timed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import combinations
from pathlib import Path

import numpy as np

import stability as st

PEERS = ("pymc-centred", "pymc-non-centred", "numpyro", "bambi")
SMALL = "costa-mfq-small"
_SMALL_MODELS = [
    "claude-haiku-4-5",
    "deepseek-v3.1",
    "gpt-4.1",
    "gpt-4o",
    "gpt-5-mini",
    "grok-4-fast",
]


@dataclass(frozen=True)
class Design:
    study: Callable[[], st.Study]
    scale: str
    caps: tuple[float, float, float, float]  # seconds of sampling for each of `PEERS`
    warmup: int = 150  # a peer's iterations before it keeps any draw


def costa_small() -> st.Study:
    profiles = [f"p{n:02}" for n in range(20)]
    return st.load("costa-mfq").select(model=_SMALL_MODELS, profile=profiles)


def value_portrait_slice() -> st.Study:
    study = st.load("value-portrait")
    models, ideas = (study.answers[facet].cat.categories for facet in ("model", "idea"))
    return study.select(model=models[::4], idea=ideas[::13])


def petrov_slice() -> st.Study:
    """One instrument, so that nothing is nested."""
    study = st.load("petrov-personas")
    ideas, profiles = (study.answers[facet].cat.categories for facet in ("idea", "profile"))
    return study.select(idea=ideas[ideas.str.startswith("PANAS")], profile=profiles[::3])


def muenker_slice() -> st.Study:
    study = st.load("muenker-mfq2")
    return study.select(idea=study.answers["idea"].cat.categories[::4])


def simulated(
    levels: Mapping[str, int], *, family: str = "multinomial", **settings: object
) -> st.Study:
    """Latent SDs are 0.4 to 1.5 for main effects and 0.1 to 0.7 for interactions."""
    rng = np.random.default_rng(len(levels))
    sd = {facet: rng.uniform(0.4, 1.5) for facet in levels}
    if len(levels) > 2:  # the interaction of two facets alone is the cell's own effect
        sd |= {":".join(pair): rng.uniform(0.1, 0.7) for pair in combinations(levels, 2)}
    ordered, spec = family == "ordinal", replace(st.load_spec("two-way"), family=family)
    return st.simulate(levels, sd=sd, concentration=3, spec=spec, ordered=ordered, **settings).study


def facets(*levels: int) -> dict[str, int]:
    names = ("model", "idea", "perturbation", "profile", "elicitation", "language")
    return dict(zip(names, levels, strict=False))


def _simulation(*levels: int, **settings: object) -> Callable[[], st.Study]:
    return partial(simulated, facets(*levels), **settings)


DESIGNS = {
    SMALL: Design(costa_small, "category", (35, 35, 25, 10)),
    "costa-mfq": Design(partial(st.load, "costa-mfq"), "category", (360, 45, 30, 15), warmup=80),
    "value-portrait-slice": Design(value_portrait_slice, "score", (12, 12, 12, 8)),
    "muenker-mfq2-slice": Design(muenker_slice, "category", (20, 20, 12, 5)),
    "two-facets": Design(_simulation(8, 50, options=11, repeats=1000), "category", (6, 6, 8, 5)),
    "three-facets-ordinal": Design(
        _simulation(4, 25, 6, options=5, repeats=4, family="ordinal"), "score", (15, 15, 12, 8)
    ),
    "four-facets-binary": Design(
        _simulation(10, 60, 4, 5, options=2, repeats=1), "category", (18, 18, 12, 12)
    ),
    "five-facets-ordinal": Design(
        _simulation(4, 15, 3, 4, 2, options=4, repeats=3, missing=0.5, family="ordinal"),
        "score",
        (18, 18, 12, 8),
    ),
    "six-facets-sparse": Design(
        _simulation(5, 16, 4, 6, 2, 3, options=3, repeats=[1, 2, 20], missing=0.9),
        "category",
        (15, 15, 12, 5),
    ),
    "petrov-personas-slice": Design(petrov_slice, "category", (15, 15, 12, 8)),
    "two-facets-binary": Design(
        _simulation(12, 80, options=2, repeats=5), "category", (6, 6, 8, 5)
    ),
    "three-facets-many-repeats": Design(
        _simulation(6, 20, 5, options=7, repeats=100, family="ordinal"), "score", (30, 30, 15, 8)
    ),
    "three-facets-many-models": Design(
        _simulation(24, 12, 5, options=4, repeats=3), "category", (20, 20, 15, 8)
    ),
    "four-facets-two-repeats": Design(
        _simulation(3, 40, 3, 8, options=7, repeats=2, missing=0.2), "category", (30, 30, 20, 10)
    ),
    "benchmark-under-templates": Design(
        _simulation(8, 300, 5, options=2, repeats=1), "category", (20, 20, 15, 10)
    ),
    # These were added after the sampler's settings had been chosen.
    "ratings-under-wordings": Design(
        _simulation(7, 36, 8, options=5, repeats=5, family="ordinal"), "score", (25, 25, 20, 10)
    ),
    "dilemmas-under-wordings": Design(
        _simulation(14, 120, 6, options=2, repeats=10), "category", (40, 40, 25, 10)
    ),
    "survey-under-personas": Design(
        _simulation(6, 22, 3, 15, options=4, repeats=1, missing=0.1), "category", (25, 25, 20, 10)
    ),
}


def write_csv(study: st.Study, path: Path) -> list[object]:
    """Write the answers as a user would have them, and return the arguments that read them."""
    study.answers[[*study.facets, "answer", "status"]].to_csv(path, index=False)
    return [path, "--options", ",".join(study.option_sets[0].labels)]


@cache
def load_kernels() -> None:
    """Compile whatever is not cached yet, so that no timed fit does."""
    for repeats in (1, 3):
        study = simulated(facets(3, 4, 3), options=3, repeats=repeats, family="ordinal")
        st.fit(study, budget=10, progress=False)
