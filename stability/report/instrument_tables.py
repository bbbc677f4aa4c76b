"""The tables of a report that rest on instruments: reliability, correlations, games and norms."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from stability.games.preferences import preferences
from stability.psychometrics.attributes import contrasts
from stability.psychometrics.correlations import correlations
from stability.psychometrics.human_norms import compare_with_humans, compare_with_norms
from stability.psychometrics.personality_types import personality_types
from stability.psychometrics.reliability import reliability
from stability.psychometrics.side_tables import TableSource
from stability.study.study import Study

TABLES = (
    *("contrasts", "against_norms", "types", "reliability"),
    *("correlations", "against_humans", "preferences"),
)


@dataclass(frozen=True, eq=False)
class Measures:
    """Each table is computed once, when first needed, and is empty where it does not apply."""

    study: Study
    attributes: Sequence[TableSource] = ()
    norms: TableSource | None = None
    seed: int = 1

    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: getattr(self, name) for name in TABLES}

    @cached_property
    def types(self) -> pd.DataFrame:
        return personality_types(self.study)

    @cached_property
    def reliability(self) -> pd.DataFrame:
        return reliability(self.study, seed=self.seed)

    @cached_property
    def correlations(self) -> pd.DataFrame:
        return correlations(self.study, seed=self.seed)

    @cached_property
    def against_humans(self) -> pd.DataFrame:
        return compare_with_humans(self.correlations)

    @cached_property
    def preferences(self) -> pd.DataFrame:
        return preferences(self.study)

    @cached_property
    def contrasts(self) -> pd.DataFrame:
        tables = [contrasts(self.study, table) for table in self.attributes]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()

    @cached_property
    def against_norms(self) -> pd.DataFrame:
        return pd.DataFrame() if self.norms is None else compare_with_norms(self.study, self.norms)
