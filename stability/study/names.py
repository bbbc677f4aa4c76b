"""The names and limits that every layer shares."""

MODEL = "model"  # results are given per level of this facet
IDEA = "idea"  # the question, whatever its wording
ROLES = (MODEL, IDEA, "perturbation", "profile", "elicitation")
ALL = "all"  # labels results that pool the models, or of a study that names none

STATUSES = ("valid", "refusal", "unparsed", "truncated", "error")

# How R, pandas, SQL and spreadsheets write a missing value. As a facet's level it is just a name.
MISSING = ("NA", "NaN", "nan", "<NA>", "NULL", "null", "#N/A")

# Columns that a study keeps beside its facets, `answer` and `status`.
OPTIONAL_COLUMNS = ("repeat", "run", "count", "probability", "raw_text", "read_by", "legend")

# These are kept too, unless they are made facets.
SHOWN = "shown"  # a row's options in the order shown
MARKERS = "markers"  # what stood before each of them
TARGET = "target"  # the idea's right answer

MAX_FACETS = 10
MAX_OPTIONS = 101
MAX_CATEGORIES = 11  # an ordered scale with more points is treated as numbers
MAX_LEVELS = 1_000_000
