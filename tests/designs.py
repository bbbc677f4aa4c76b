"""Small studies with awkward designs, for tests of the models."""

import numpy as np
import pandas as pd

import stability as st
from stability.spec.bind import bind


def crossed(**levels):
    names = [[f"{facet[0]}{n}" for n in range(count)] for facet, count in levels.items()]
    return pd.MultiIndex.from_product(names, names=list(levels)).to_frame(index=False)


def study_of(cells, values, column="count", **declared):
    """`values` is (cell, option): counts or probabilities."""
    options = np.shape(values)[1]
    long = cells.loc[cells.index.repeat(options)].assign(
        answer=np.tile(np.arange(options), len(cells)), **{column: np.ravel(values)}
    )
    declared = {"options": range(options), "facets": list(cells)} | declared
    return st.Study.from_frame(long, **declared)


def random_study(cells, *, options=3, repeats=(4,), seed=0, **declared):
    rng = np.random.default_rng(seed)
    p = rng.dirichlet(np.full(options, 0.5), len(cells))
    return study_of(cells, rng.multinomial(rng.choice(repeats, len(cells)), p), **declared)


def random_numbers(cells, *, repeats=(5,), seed=0, **declared):
    """Skewed amounts, whose noise grows with the model's number."""
    rng = np.random.default_rng(seed)
    codes = {facet: pd.factorize(levels, sort=True)[0] for facet, levels in cells.items()}
    location = sum(rng.normal(0, 0.3, own.max() + 1)[own] for own in codes.values())
    cell = np.repeat(range(len(cells)), rng.choice(repeats, len(cells)))
    answers = 100 * rng.lognormal(location[cell], 0.1 + 0.15 * codes["model"][cell])
    return st.Study.from_frame(cells.iloc[cell].assign(answer=answers), numeric=True, **declared)


def model_of(study, scale="category", spec=None):
    return bind(spec or st.Spec(), study, scale).models[scale]


def shares_of(table, scale="category"):
    return table[table["scale"] == scale].set_index("term")
