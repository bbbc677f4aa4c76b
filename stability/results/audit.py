"""What will be estimated from a study, and what had to give way, said before any sampling."""

import math
from collections.abc import Iterator

import pandas as pd

from stability.density.grid import kept_sizes
from stability.errors import listing
from stability.spec.bind import Binding
from stability.spec.bound_model import BoundModel
from stability.study.design.factors import Finding
from stability.study.names import IDEA
from stability.study.study import Study


def audit_table(study: Study, binding: Binding) -> pd.DataFrame:
    """Findings with their `block` (empty for the whole study), `kind`, `facets` and `text`."""
    findings = [("", finding) for finding in _of_study(study)]
    findings += [("", side.finding) for side in binding.left_out]
    findings += [(block, Finding("skipped", (), why)) for block, why in binding.skipped.items()]
    described = set()
    for label, model in binding.models.items():
        block = model.cells.name
        if block:
            findings.append((block, Finding("block", (), f"Its results are labelled {label}.")))
        if block not in described:
            described.add(block)
            findings += [(block, found) for found in (*model.design.findings, *_of_model(model))]
    rows = [(block, f.kind, ", ".join(f.facets), f.text) for block, f in findings]
    return pd.DataFrame(rows, columns=["block", "kind", "facets", "text"])


def _of_study(study: Study) -> Iterator[Finding]:
    if len(study.blocks) > 1:
        names = listing(block.name for block in study.blocks)
        yield Finding(
            "apart",
            (),
            f"The answers fall into {len(study.blocks)} blocks that differ in their options or "
            f"share no conditions, and each is fitted apart: {names}.",
        )
    for facet in study.facets:
        answered = {level for b in study.blocks for level in b.levels[facet].cat.categories}
        if silent := [name for name in study.answers[facet].cat.categories if name not in answered]:
            text = f"{facet} {listing(silent)} has no valid answer, and is left out."
            yield Finding("left out", (facet,), text)


def _of_model(model: BoundModel) -> Iterator[Finding]:
    cells, design, options = model.cells, model.design, model.cells.options
    if not options.declared:
        labels = listing(options.labels, 12)
        text = f"No options were declared, so they were taken from the data: {labels}."
        yield Finding("options", (), text)
    if not options.shared:
        text = "Options mean something else for each idea, so only variance within ideas is split."
        if IDEA not in cells.levels:
            text = "No facet is named idea, so all answers are taken to be to one question."
        yield Finding("per idea", (), text)
    yield Finding("estimand", (), _estimand(model))
    if given := int((cells.sizes == 0).sum()):
        use = "are taken as known" if model.separates_noise else "inform the model's mean"
        text = f"{given:,} cells are given as probabilities, and {use}."
        yield Finding("probabilities", (), text)
    for term in model.saturated_terms:
        if term.seen is not None or not model.separates_noise:
            rest = "higher_order" if model.separates_noise else "residual"
            text = f"Too few cells share a level of {term.name} to estimate it; it is in {rest}."
            yield Finding("not estimable", (term.name,), text)
    grid, part = math.prod(design.shape), math.prod(kept_sizes(model))
    text = f"All {grid:,} cells of the grid have a valid answer; none is imputed."
    if design.imputed:
        missing = grid - len(cells)
        text = f"{missing:,} of the grid's {grid:,} cells ({design.imputed:.2%}) are imputed."
    yield Finding("imputed", (), text)
    if part < grid:
        text = f"Each draw decomposes a random {part:,} cells of the grid, which widens intervals."
        yield Finding("partial grid", (), text)


def _estimand(model: BoundModel) -> str:
    if model.cells.deterministic:
        return "The answers are declared deterministic, so sampled answers have no noise."
    if model.separates_noise:
        return "Cells have repeats or probabilities, so noise is told apart from interactions."
    reason = (
        "Some model or condition has too few repeats"
        if model.spec.cell_effect
        else "The spec has no cell effect"
    )
    return f"{reason}, so noise and higher-order interactions are one row, residual."
