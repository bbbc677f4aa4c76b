"""The whole study's shares, as a table."""

import pandas as pd

from stability.decompose.shares import Grouping
from stability.metrics.intervals import summary
from stability.sampling.draws import Posterior


def share_table(posterior: Posterior, grouping: Grouping, *, moments: bool = False) -> pd.DataFrame:
    table = summary(grouping.shares(posterior.variances), term=grouping.names)
    if moments:
        table["moments"] = grouping.shares(posterior.idata["constant_data"]["moments"].to_numpy())
    return table
