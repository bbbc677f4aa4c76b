"""Measurements with no sampling, which a study needs only for its empty or unrepeated cells."""

from types import SimpleNamespace

import stability as st
from stability.decisions.measure import choose_measure
from stability.decisions.measurements import measurements_of
from stability.spec.bind import bind


def measured(study, subscale=None):
    models = bind(st.load_spec("main-effects"), study, "category").models
    posteriors = {label: SimpleNamespace(model=model) for label, model in models.items()}
    return measurements_of(study, choose_measure(study, posteriors, subscale, None), None, seed=1)
