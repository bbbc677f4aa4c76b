"""A data set's replies are parsed once, and again whenever the result could differ."""

from dataclasses import replace

import pandas as pd
import pytest

from stability.published import tidy_cache
from stability.published.loaders import Tidy
from stability.published.registry import entry_of
from stability.readers.download import cache_folder
from stability.study.study import Study

ENTRY = entry_of("cultural-trends")
ANSWERS = pd.DataFrame({"idea": ["a", "b", "b"], "answer": pd.Categorical(["x", "z", None])})
ITEMS = pd.DataFrame({"idea": ["a", "b"], "options": [("x", "y"), ("y", "z")], "ordered": True})


@pytest.fixture
def parsed():
    return []


@pytest.fixture
def load(parsed):
    def make():
        parsed.append(True)
        return Tidy(ANSWERS, ITEMS, ("A note.",))

    return lambda entry=ENTRY: tidy_cache.cached(entry, make)


def test_the_second_load_gives_the_same_study_without_parsing(load, parsed):
    first, second = load(), load()
    assert len(parsed) == 1
    assert first.notes == second.notes
    first, second = (Study.from_frame(own.answers, items=own.items) for own in (first, second))
    pd.testing.assert_frame_equal(first.answers, second.answers)
    assert first.option_sets == second.option_sets


def test_other_files_or_another_parser_are_not_served_an_old_table(
    load, parsed, monkeypatch, tmp_path
):
    load()
    load(replace(ENTRY, files={"replies.json": "0" * 64}))
    (tmp_path / "parsing").mkdir()
    monkeypatch.setattr("stability._files._PACKAGE", tmp_path)
    for cue in ("one", "another"):
        (tmp_path / "parsing" / "cues.toml").write_text(cue)
        load()
    assert len(parsed) == 4


def test_a_damaged_table_is_made_again(load, parsed):
    load()
    (file,) = cache_folder().rglob("*.parquet")
    file.write_bytes(file.read_bytes()[:-20])
    load()
    pd.testing.assert_frame_equal(load().answers, ANSWERS)
    assert len(parsed) == 2
