"""What `stability effects` and `stability accuracy` show and write."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from stability.decisions.accuracy import accuracy
from stability.decisions.paired.changed_options import option_shifts
from stability.decisions.paired.effects import effects
from stability.decisions.paired.position import POSITION, position_bias
from stability.errors import InputError
from stability.report.elements import Alert, Section
from stability.report.output.folder import write_companion
from stability.report.output.terminal import show
from stability.report.sections import accuracy as accuracy_section
from stability.report.sections import effects as effects_section
from stability.report.sections.provenance import what_was_read
from stability.study.study import Study


def show_effects(
    study: Study,
    facet: str,
    against: str | None,
    out: Path | None,
    *,
    option: str | None,
    measure: Any,
    smallest: float | None,
    **grouping: Any,
) -> None:
    """The name `position` stands for position bias. `grouping` has `by`, `subscale` and `fixed`."""
    table = shifts = positions = pd.DataFrame()
    if facet == POSITION and facet not in study.facets:
        if against is not None or option or measure:
            raise InputError("Position bias takes no --against, --option or --measure. Drop it.")
        positions = position_bias(study, smallest=smallest, **grouping)
    else:
        table = effects(
            study, facet, against, option=option, measure=measure, smallest=smallest, **grouping
        )
        if against is not None and len(study.option_sets) > 1:
            shifts = option_shifts(study, facet, against, **grouping)
    tables = {"effects": table, "option_shifts": shifts, "position_bias": positions}
    _show(study, effects_section.effects(*tables.values()), tables, out, "effects.html")


def show_accuracy(study: Study, out: Path | None, **choices: Any) -> None:
    table = accuracy(study, **choices)
    _show(study, accuracy_section.accuracy(table), {"accuracy": table}, out, "accuracy.html")


def _show(
    study: Study, section: Section, tables: Mapping[str, pd.DataFrame], out: Path | None, page: str
) -> None:
    alerts = [Alert("These answers are simulated.")] if study.provenance.simulated else []
    written = (
        f"Page: {write_companion(out.expanduser(), page, alerts, section, tables)}" if out else ""
    )
    show(
        *alerts, what_was_read(study), section, written or "For files and figures, give --out DIR."
    )
