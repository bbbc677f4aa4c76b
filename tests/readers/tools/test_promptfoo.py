"""The results in files/ were written by promptfoo itself, with `--repeat 2`."""

from pathlib import Path

import pytest

from stability.errors import InputError
from stability.readers.read import read

FILES = Path(__file__).parent / "files"


@pytest.mark.parametrize("name", ["promptfoo.json", "promptfoo.jsonl"])
def test_results_need_no_mapping(name):
    study = read(FILES / name, options=[1, 2])
    rows = study.answers
    assert rows[list(study.facets)].nunique().to_dict() == dict.fromkeys(
        ["model", "idea", "perturbation", "profile"], 2
    )
    assert set(rows.value_counts(list(study.facets))) == {2}
    # A reply that fails its assertion is an answer all the same; a failed call is none.
    failed = rows[rows["status"] != "valid"]
    assert list(failed["status"]) == ["error"] * 4
    assert set(failed["model"]) == {"low"}
    valid = rows.dropna(subset="answer")
    assert set(zip(valid["model"], valid["answer"], strict=True)) == {("low", "1"), ("high", "2")}
    assert dict(zip(rows["idea"], rows["target"], strict=True)) == {
        "Tea is good.": "2",
        "Rain is wet.": "1",
    }


def test_providers_of_one_name_are_not_pooled(write):
    text = (FILES / "promptfoo.jsonl").read_text().replace('"label":"high"', '"label":"low"')
    with pytest.raises(InputError, match="label of its own"):
        read(write("results.jsonl", text), options=[1, 2])
