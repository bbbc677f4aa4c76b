"""Costa, Alves and Vicente: the Moral Foundations Questionnaire under 100 personas."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from stability.published.loaders import Tidy

FOUNDATIONS = ("care", "fairness", "loyalty", "authority", "purity")  # the items cycle through them
IDEAS = [f"q{number:02}" for number in range(1, 31)]
PROFILES = [*(f"p{number:02}" for number in range(100)), "self"]
INVALID = -1  # which is also a categorical's code for a missing value

_COLUMNS = dict.fromkeys(("persona_id", "question_id", "run_index", "rating"), pa.int8())
_COLUMNS["response"] = pa.string()


def tidy(files: Mapping[str, Path]) -> Tidy:
    tables = [_one_file(path) for path in files.values()]
    models = pd.Categorical([PurePosixPath(name).name.split("_temp")[0] for name in files])
    rows = pa.concat_tables(tables)
    persona = rows["persona_id"].fill_null(PROFILES.index("self"))
    invalid = pc.equal(rows["rating"], INVALID)
    answers = {
        "model": models.repeat([len(table) for table in tables]),
        "idea": pd.Categorical.from_codes(rows["question_id"].to_numpy() - 1, IDEAS),
        "profile": pd.Categorical.from_codes(persona.to_numpy(), PROFILES),
        "repeat": rows["run_index"].to_numpy() - 1,
        "answer": pd.Categorical.from_codes(rows["rating"].to_numpy(), range(6)),
        "raw_text": pc.if_else(invalid, rows["response"], None).to_pandas(),
    }
    items = pd.DataFrame({"idea": IDEAS, "instrument": "MFQ", "subscale": FOUNDATIONS * 6})
    return Tidy(pd.DataFrame(answers), items)


def _one_file(path: Path) -> pa.Table:
    """The files of answers without a persona lack its column."""
    return csv.read_csv(
        path,
        read_options=csv.ReadOptions(use_threads=False),  # threads cost more than they save here
        parse_options=csv.ParseOptions(newlines_in_values=True),
        convert_options=csv.ConvertOptions(
            column_types=_COLUMNS, include_columns=list(_COLUMNS), include_missing_columns=True
        ),
    )
