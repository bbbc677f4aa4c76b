import json
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

from stability.errors import InputError
from stability.study.parquet import FORMAT_VERSION, METADATA_KEY, read_study
from stability.study.study import Provenance, Study

# Saved once from `example()`. Never write it again: every later release must open it.
VERSION_1 = Path(__file__).parent / "files" / "version-1.parquet"


def example():
    frame = pd.DataFrame(
        {
            "model": "toy",
            "idea": ["q1", "q1", "q2", "q2"],
            "order": ["forward", "reversed"] * 2,
            "answer": ["low", "high", None, "3"],
            "status": ["valid", "valid", "refusal", "valid"],
            "count": [2, 3, 1, 4],
            "raw_text": ["=SUM(A1)", "<script>", "No.", None],
        }
    )
    items = pd.DataFrame(
        {"idea": ["q1", "q2"], "options": ["low|high", "1|2|3"], "reverse": [False, True]}
    )
    return Study.from_frame(
        frame,
        ordered=True,
        roles={"perturbation": ["order"]},
        items=items.assign(subscale="care"),
        provenance=Provenance("example", "made up", "abc", True, ("A note.",), False),
    )


def assert_same(study, expected):
    pd.testing.assert_frame_equal(study.answers, expected.answers, check_dtype=False)
    pd.testing.assert_frame_equal(study.keys, expected.keys)
    assert list(study.roles.items()) == list(expected.roles.items())
    assert (study.option_sets, study.provenance) == (expected.option_sets, expected.provenance)
    assert [b.counts.tolist() for b in study.blocks] == [[[2, 0], [0, 3]], [[0, 0, 4]]]


def test_a_saved_study_reopens_whole(tmp_path):
    example().save(tmp_path / "study.parquet")
    assert_same(read_study(tmp_path / "study.parquet"), example())


def test_version_1_still_opens():
    assert_same(read_study(VERSION_1), example())


def test_a_newer_version_asks_for_an_upgrade(tmp_path):
    table = pq.read_table(VERSION_1)
    stored = json.loads(table.schema.metadata[METADATA_KEY])
    newer = json.dumps(stored | {"format_version": FORMAT_VERSION + 1})
    pq.write_table(table.replace_schema_metadata({METADATA_KEY: newer}), tmp_path / "new.parquet")
    with pytest.raises(InputError, match="Upgrade"):
        read_study(tmp_path / "new.parquet")
