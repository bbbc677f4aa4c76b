"""The names and limits that every layer shares."""

MODEL = "model"  # results are given per level of this facet
IDEA = "idea"  # the question, whatever its wording
ROLES = (MODEL, IDEA, "perturbation", "profile", "elicitation")
ALL = "all"  # labels results that pool the models, or of a study that names none

STATUSES = ("valid", "refusal", "unparsed", "truncated", "error")

# How R, pandas, SQL and spreadsheets write a missing value. As a facet's level it is just a name.
MISSING = ("NA", "NaN", "nan", "<NA>", "NULL", "null", "#N/A")

# Columns that a study keeps beside its facets, `answer` and `status`.
OPTIONAL_COLUMNS = ("repeat", "run", "count", "probability", "raw_text")
SHOWN = "shown"  # a row's options in the order shown. It is kept too, and may be made a facet

MAX_FACETS = 10
MAX_OPTIONS = 101
MAX_LEVELS = 1_000_000
