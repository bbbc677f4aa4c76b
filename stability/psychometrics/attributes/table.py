"""The attributes of a facet's levels, matched to a study and coded as predictors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from stability.errors import InputError, listing
from stability.metrics.levels import joined_levels
from stability.psychometrics.attributes.explained_variance import LEAST_FREEDOM
from stability.psychometrics.side_tables import TableSource, read_attributes
from stability.study.study import Study

type Sources = TableSource | Sequence[TableSource]

MOST_VALUES = 200  # Text with more different values is a description, and no grouping.


@dataclass(frozen=True, eq=False)
class Attributes:
    facet: str  # As the table names it.
    facets: list[str]  # The study's facets behind that name; several if it is their role.
    table: pd.DataFrame  # A row for each of the study's levels, and the attributes that vary.

    @cached_property
    def predictors(self) -> dict[str, np.ndarray]:
        """Each attribute as (level, column), NaN where blank: a z score, or an indicator a value.

        Text that is different for nearly every level would explain everything, and is left out.
        """
        coded = {}
        for name, column in self.table.items():
            if column.dtype == float:
                coded[name] = ((column - column.mean()) / column.std()).to_numpy()[:, None]
            elif column.nunique() <= min(column.count() - LEAST_FREEDOM, MOST_VALUES):
                indicators = pd.get_dummies(column, dtype=float).to_numpy()
                coded[name] = np.where(column.isna().to_numpy()[:, None], np.nan, indicators)
        return coded


def attributes_of(study: Study, sources: Sources) -> Iterator[Attributes]:
    """One for each facet. Several tables of one facet are joined."""
    by_facet: dict[str, list[pd.DataFrame]] = {}
    for source in sources if isinstance(sources, list | tuple) else [sources]:
        table = read_attributes(source, study.facets)
        by_facet.setdefault(str(table.index.name), []).append(table)
    for facet, tables in by_facet.items():
        facets = [name for name, role in study.roles.items() if role == facet]
        if facet in study.facets and not tables[0].index.str.contains("|", regex=False).all():
            facets = [facet]
        if not (facets := facets or [name for name in study.facets if name == facet]):
            raise InputError(
                f"The attributes are of {facet!r}, but the study's facets are "
                f"{listing(study.facets)}. Name the table's first column after one of those."
            )
        levels = joined_levels(study.answers, facets)[1]
        for table in tables:
            if len(unknown := levels.difference(table.index)):
                raise InputError(
                    f"The attribute table has no row for the {facet} {listing(unknown)}. "
                    "Add one; it may be empty but for the name."
                )
        table = pd.concat([own.loc[levels] for own in tables], axis=1)
        if len(twice := table.columns[table.columns.duplicated()]):
            raise InputError(f"Two tables give the {facet}'s {listing(twice)}. Keep one.")
        if not (varies := table.nunique() > 1).any():
            raise InputError(
                f"No attribute differs between the study's levels of {facet}. Add one."
            )
        yield Attributes(facet, facets, table.loc[:, varies])
