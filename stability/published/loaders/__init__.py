"""One module for each published data set, named after it, with a function `tidy`."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Tidy:
    """A data set's answers in long form, with its item table if it has one."""

    answers: pd.DataFrame
    items: pd.DataFrame | None = None
    notes: tuple[str, ...] = ()
