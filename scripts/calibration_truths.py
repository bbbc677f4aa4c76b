"""Known answer distributions, as arrays (*facets, option), from which to simulate studies."""

from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

import stability as st
from stability.density.density import Density
from stability.density.grid import Grid
from stability.density.prediction import Prediction
from stability.spec.bind import bind

THREE_FACETS = {"model": 4, "idea": 10, "profile": 6}
FIVE_FACETS = {"model": 4, "idea": 8, "perturbation": 3, "profile": 3, "elicitation": 2}
MANY_PROFILES = FIVE_FACETS | {"idea": 4, "perturbation": 4, "profile": 130}
ONE_MODEL = {"idea": 10, "profile": 20}


def study_of(design: dict[str, int], counts: np.ndarray) -> st.Study:
    """The first half of the ideas is one subscale, and the second half another."""
    options = range(counts.shape[-1])
    frame = _crossed(design, answer=options).assign(count=counts.ravel())
    return st.Study.from_frame(frame, options=options, items=_items(frame))


def _crossed(design: dict[str, int], **further: range) -> pd.DataFrame:
    names = {facet: [f"{facet} {n:02}" for n in range(size)] for facet, size in design.items()}
    levels = names | further
    return pd.MultiIndex.from_product(levels.values(), names=list(levels)).to_frame(index=False)


def _items(frame: pd.DataFrame) -> pd.DataFrame:
    ideas = frame["idea"].unique()
    return pd.DataFrame({"idea": ideas, "subscale": np.repeat(["a", "b"], len(ideas) // 2)})


def _table(rng: np.random.Generator, shape: tuple[int, ...], axes: tuple[int, ...]) -> np.ndarray:
    return rng.standard_normal([size if axis in axes else 1 for axis, size in enumerate(shape)])


def _probit(location: np.ndarray, sharpness: np.ndarray | float) -> np.ndarray:
    """Five ordered options. Our default model has no such link."""
    below = ndtr((np.linspace(-1.5, 1.5, 4) - location[..., None]) * sharpness)
    return np.diff(below, prepend=0, append=1)


def unequal(rng: np.random.Generator, design: dict[str, int] = FIVE_FACETS) -> np.ndarray:
    """Each LLM has its own tables and log-normal sensitivities, and sharpness spans 0.5 to 10."""
    shape = tuple(design.values())
    sensitivity = {axis: np.exp(0.8 * _table(rng, shape, (0,))) for axis in (2, 3, 4)}
    location = 0.3 * _table(rng, shape, (0,)) + 0.1 * rng.standard_normal(shape)
    for axes in (*combinations(range(1, 5), 1), *combinations(range(1, 5), 2)):
        size = 0.7 if axes == (1,) else 0.2 if len(axes) == 1 else 0.12
        tables = _table(rng, shape, axes) + 0.7 * _table(rng, shape, (0, *axes))
        location += size * sensitivity.get(axes[-1], 1) * tables
    sharpness = rng.permutation(np.geomspace(0.5, 10, shape[0]))
    return _probit(location, sharpness.reshape(-1, *(1,) * len(shape)))


def additive(rng: np.random.Generator, design: dict[str, int]) -> np.ndarray:
    """Noisy answers, whose only interactions are the small ones that the link makes."""
    shape = tuple(design.values())
    location = sum(0.4 * _table(rng, shape, (axis,)) for axis in range(len(shape)))
    return _probit(location, 0.8)


def numbers(rng: np.random.Generator, kind: str, repeats: int) -> tuple[st.Study, np.ndarray]:
    """A study, and each cell's mean and variance. Noise differs by model and by profile."""
    shape = tuple(THREE_FACETS.values())
    sizes = {(0,): 0.3, (1,): 0.5, (2,): 0.2, (0, 1): 0.25, (1, 2): 0.15, (0, 1, 2): 0.15}
    location = sum(size * _table(rng, shape, axes) for axes, size in sizes.items())
    location += 0.15 * np.exp(0.8 * _table(rng, shape, (0,))) * _table(rng, shape, (0, 2))
    noise = rng.permutation(np.geomspace(0.1, 0.7, shape[0])).reshape(-1, 1, 1)
    noise = noise * np.exp(0.2 * _table(rng, shape, (2,)))
    shown = {
        "normal": lambda latent: 50 + 10 * latent,
        "skewed": lambda latent: 100 * np.exp(0.8 * latent),
        "bounded": lambda latent: (80 + 30 * latent).clip(0, 100),
        "heaped": lambda latent: 25 * (2.5 + 1.3 * latent).round().clip(0, 4),
    }[kind]
    quantiles = ndtri((np.arange(2000) + 0.5) / 2000)
    possible = shown(location[..., None] + noise[..., None] * quantiles)
    answers = np.take_along_axis(possible, rng.integers(2000, size=(*shape, repeats)), -1)
    frame = _crossed(THREE_FACETS, repeat=range(repeats)).assign(answer=answers.ravel())
    study = st.Study.from_frame(frame, numeric=True, items=_items(frame))
    return study, np.stack([possible.mean(axis=-1), possible.var(axis=-1)], axis=-1)


def prior(rng: np.random.Generator) -> np.ndarray:
    shape = (*THREE_FACETS.values(), 4)
    model = bind(st.Spec(), study_of(THREE_FACETS, np.ones(shape, int))).models["category"]
    density = Density.of(model)
    drawn = Prediction(density, density.prior_draw(rng), Grid(model).places, rng).fresh()
    return drawn.T.reshape(shape)


def published(rng: np.random.Generator, name: str) -> np.ndarray:
    """The observed frequencies of a random slice of a published study."""
    p = _frequencies(name)
    sizes = zip(p.shape, THREE_FACETS.values(), strict=False)
    return p[np.ix_(*(rng.choice(full, kept, replace=False) for full, kept in sizes))]


@cache
def _frequencies(name: str) -> np.ndarray:
    """Of the models with most of their cells, and the profiles that all of those have whole."""
    cells = st.load(name).blocks[0]
    frame = pd.DataFrame(cells.frequencies, pd.MultiIndex.from_frame(cells.levels))
    first = frame.groupby(list(THREE_FACETS), observed=True).head(1)
    codes = tuple(pd.factorize(first.index.get_level_values(f))[0] for f in THREE_FACETS)
    p = np.full((*(code.max() + 1 for code in codes), frame.shape[1]), np.nan)
    p[codes] = first
    p = p[np.isnan(p).mean(axis=(1, 2, 3)) < 0.1]
    return p[:, :, ~np.isnan(p).any(axis=(0, 1, 3))]
