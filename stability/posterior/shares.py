"""The whole study's shares, as a table."""

import numpy as np
import pandas as pd

from stability.decompose.shares import Grouping
from stability.metrics.intervals import summary


def share_table(
    variances: np.ndarray, grouping: Grouping, moments: np.ndarray | None = None
) -> pd.DataFrame:
    """From draws of the variance components, and perhaps their estimates by moments."""
    table = summary(grouping.shares(variances), term=grouping.names)
    return table if moments is None else table.assign(moments=grouping.shares(moments))
