"""The nearest model that Bambi can express, and how it differs."""

import math
import re
from typing import Any

import numpy as np
import pandas as pd

from stability.errors import InputError, import_extra
from stability.spec.bound_model import BoundModel


def build_bambi(model: BoundModel) -> tuple[Any, list[str]]:
    bambi = import_extra("bambi", "bambi", "A Bambi model")
    cells, priors, ordinal = model.cells, model.spec.priors, model.family == "ordinal"
    if (cells.sizes == 0).any() or (ordinal and model.cell_effect):
        raise InputError(
            "Bambi cannot express cells given as probabilities, or the ordinal model's cell "
            "effect. Use to_pymc, or a spec with cell_effect = false."
        )
    groupings = {
        re.sub(r"\W", "_", f"by {term.name}"): term.rows(list(model.design.positions))
        for term in model.stated_terms
        if term.factors
    }
    data = pd.DataFrame(groupings | {"group": model.llm}).astype("str")
    predictor = " + ".join(["1", *(f"(1|{name})" for name in groupings)])
    differences = ["Effects are independent, not zero-sum, so lower terms absorb their means."]
    if model.scaled_terms:
        differences.append("All LLMs are equally sensitive to every term.")
    if model.has_contrasts:
        differences.append("The order of the options is ignored.")
    # A contrast between two options' effects has √2 times the SD of either.
    stretch = 1 if ordinal or model.of_numbers else math.sqrt(2)
    sd = bambi.Prior("HalfNormal", sigma=stretch * priors.effect_sd)
    chosen = {"group_specific": bambi.Prior("Normal", mu=0, sigma=sd)}

    if model.of_numbers:
        centre, unit = model.centre_and_unit
        cell, value = (own.repeat(cells.values.repeats) for own in cells.values[:2])
        data = data.assign(cell=data.index.astype("str")).iloc[cell]
        data["answer"], response, family = (value - centre) / unit, "answer", "gaussian"
        predictor += " + (1|cell)" * model.cell_effect
        differences.append("All models and conditions share one noise, with Bambi's default prior.")
    elif ordinal:
        cell, option = np.nonzero(cells.counts)
        cell, option = (np.repeat(index, cells.counts[cell, option]) for index in (cell, option))
        answer = pd.Categorical.from_codes(option, cells.options.labels, ordered=True)
        data, response, family = data.iloc[cell].assign(answer=answer), "answer", "cumulative"
        predictor = "0" + predictor[1:]
        differences.append("All models share one set of thresholds, with Bambi's default prior.")
    else:
        columns = [f"option_{k + 1}" for k in range(len(cells.options))]
        data[columns], data["answers"] = cells.counts, cells.sizes
        chosen["Intercept"] = bambi.Prior("Normal", mu=0, sigma=stretch * priors.intercept_sd)
        if len(columns) == 2:
            response = "p(option_2, answers)"
            family = "beta_binomial" if model.cell_effect else "binomial"
        else:
            response = f"counts({', '.join(columns)})"
            family = "dirichlet_multinomial" if model.cell_effect else "multinomial"
            differences.append("The priors treat options differently: see Bambi's printed model.")
    formulas = [f"{response} ~ {predictor}"]
    if family == "beta_binomial" and len(model.llm_names) > 1:
        formulas.append("kappa ~ 1 + (1|group)")
    if family == "beta_binomial":
        differences.append("The concentration has Bambi's default priors.")
    if family == "dirichlet_multinomial":
        differences.append(
            "There is no concentration per model: it is the sum of a cell's exponentiated "
            "predictors, so every term moves it."
        )
    built = bambi.Model(
        bambi.Formula(*formulas), data.reset_index(drop=True), family=family, priors=chosen
    )
    return built, differences
