from stability.decisions.measurements import Measurements as Outcome  # noqa: F401
from stability.decisions.measurements import measurements_of as outcome_of  # noqa: F401
