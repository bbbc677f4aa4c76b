"""Files that are counted as they are read give the study that reading them whole does."""

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as some

import stability as st
from stability.readers import open_file
from stability.readers.formats import delimited
from stability.readers.streaming import all_files, tally

COUNTED = "were counted by cell"


@pytest.fixture
def streamed(monkeypatch):
    """`read` with limits so low that small files are counted, in several parts."""

    def read(source, *, details_fit=False, **keywords):
        with monkeypatch.context() as patch:
            patch.setattr(all_files, "ROWS_IN_MEMORY", 0)
            patch.setattr(all_files, "ROWS_WITH_DETAILS", 10**6 if details_fit else 0)
            patch.setattr(all_files, "SAMPLED_ROWS", 150)
            patch.setattr(open_file, "_PART_ROWS", 250)
            patch.setattr(delimited, "_BLOCK_BYTES", 6000)
            patch.setattr(delimited, "PART_BYTES", 1)
            patch.setattr(tally, "_ROWS_BEFORE_MERGING", 0)
            return st.read(source, **keywords)

    return read


def answers():
    levels = {"llm": ["a", "b"], "item": range(1, 11), "persona": list("pqrs"), "rep": range(8)}
    frame = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    ratings = np.random.default_rng(0).choice(
        [1, 2, 3, np.nan], len(frame), p=[0.5, 0.3, 0.18, 0.02]
    )
    return frame.assign(rating=pd.array(ratings, "Int64"))


def write(frame, folder, suffix=".csv", shards=2, **keywords):
    shuffled = frame.sample(frac=1, random_state=1)
    for number in range(shards):
        part, path = shuffled[number::shards], folder / f"part{number}{suffix}"
        if suffix == ".parquet":
            part.to_parquet(path, index=False)
        else:
            part.to_csv(path, index=False, **keywords)
    return folder


def totals(study):
    rows = study.answers.filter([*study.facets, "answer", "status", "target"]).astype("str")
    return rows.fillna("").assign(n=study.weights).groupby(list(rows))["n"].sum()


def assert_same(counted, whole):
    pd.testing.assert_series_equal(totals(counted), totals(whole))
    assert len(counted.answers) < len(whole.answers)
    assert (counted.option_sets, counted.roles) == (whole.option_sets, whole.roles)
    assert counted.sha256 == whole.sha256
    assert set(whole.provenance.notes) < set(counted.provenance.notes)


@pytest.mark.parametrize("suffix", [".csv.gz", ".parquet"])
def test_shards_give_the_same_results(streamed, tmp_path, suffix):
    write(answers().assign(latency=np.arange(640) / 7), tmp_path, suffix)
    counted, whole = streamed(tmp_path), st.read(tmp_path)
    assert_same(counted, whole)
    assert "The 640 rows were counted" in counted.provenance.notes[-1]
    pd.testing.assert_frame_equal(st.describe(counted), st.describe(whole))
    pd.testing.assert_frame_equal(st.non_answers(counted), st.non_answers(whole))


def test_paths_selections_and_decimal_commas(streamed, tmp_path):
    frame = answers().assign(rating=lambda f: f["rating"] / 2, lang=lambda f: f["rep"] // 6)
    for model, rows in frame.groupby("llm"):
        rows.drop(columns="llm").to_csv(
            tmp_path / f"{model}.csv", sep=";", decimal=",", index=False
        )
    keywords = {"where": {"lang": 0}, "options": [0.5, 1, 1.5]}
    pattern = tmp_path / "{model}.csv"
    assert_same(streamed(pattern, **keywords), st.read(pattern, **keywords))


def test_a_selection_may_leave_no_sampled_row(streamed, tmp_path):
    frame = answers().assign(item=lambda f: f["llm"] + f["item"].astype("str"))
    frame[(frame["llm"] == "a") | (frame["item"] == "b2")].to_csv(tmp_path / "a.csv", index=False)
    keywords = {"where": {"model": "b", "profile": "p"}, "options": [1, 2, 3]}
    assert_same(streamed(tmp_path, **keywords), st.read(tmp_path, **keywords))


def test_a_huge_cell_is_not_kept_whole(streamed, tmp_path):
    frame = pd.concat([answers()] * 8).drop(columns=["item", "persona"])
    write(frame.assign(rep=range(len(frame))), tmp_path)
    counted = streamed(tmp_path)
    assert_same(counted, st.read(tmp_path))
    assert "looked for in 1,500 of them" in counted.provenance.notes[-1]


def test_replies_in_words_are_parsed(streamed, tmp_path):
    frame = answers()
    write(frame.assign(reply=frame.pop("rating").map("I pick\n{}.".format)), tmp_path)
    assert_same(streamed(tmp_path, options=[1, 2, 3]), st.read(tmp_path, options=[1, 2, 3]))


def test_runs_and_text_are_kept_as_long_as_they_fit_and_then_named(streamed, tmp_path):
    write(answers().rename(columns={"rep": "run_id"}).assign(reply="Well."), tmp_path)
    assert {"run", "raw_text"} < set(streamed(tmp_path, details_fit=True).answers)
    counted = streamed(tmp_path)
    assert_same(counted, st.read(tmp_path))
    assert not {"run", "raw_text"} & set(counted.answers)
    for column in ("run_id", "reply"):
        assert any(f"'{column}' needs single rows" in note for note in counted.provenance.notes)


def test_other_shapes_are_read_whole(streamed, tmp_path):
    write(answers().assign(count=2), tmp_path)
    study = streamed(tmp_path)
    assert study.weights.sum() == 1280
    assert not any(COUNTED in note for note in study.provenance.notes)


@pytest.mark.parametrize(
    ("change", "shards", "message"),
    [
        (lambda f: f.assign(language=f["rep"] % 2), 2, "looks like a facet"),
        (lambda f: pd.concat([f, f]), 1, "joined to itself"),
        (lambda f: f.drop(columns="rep"), 2, "both hold answers"),
        (
            lambda f: f.assign(persona=f["persona"].mask(f.index % 40 > 35)),
            2,
            "is empty in data row",
        ),
    ],
)
def test_faults_are_found_as_in_memory(streamed, tmp_path, change, shards, message):
    write(change(answers()), tmp_path, shards=shards)
    errors = []
    for read in (streamed, st.read):
        with pytest.raises(st.InputError, match=message) as error:
            read(tmp_path)
        errors.append(str(error.value))
    assert "data row" not in message or errors[0] == errors[1]


def test_a_cluster_counts_the_files(streamed, tmp_path):
    write(answers(), tmp_path, ".parquet")
    local = {"processes": False, "protocol": "tcp", "host": "127.0.0.1"}
    with LocalCluster(
        n_workers=1, threads_per_worker=2, dashboard_address="127.0.0.1:0", **local
    ) as cluster:
        counted = streamed(tmp_path, scheduler=cluster.scheduler_address)
        assert cluster.workers[0].state.executed_count == 4  # Each file is counted, and hashed.
    pd.testing.assert_frame_equal(counted.answers, streamed(tmp_path).answers)


@settings(max_examples=25, deadline=None)
@given(some.lists(some.lists(some.sampled_from(["a", "b", "c", None]), min_size=1), min_size=1))
def test_a_tally_does_not_depend_on_where_the_parts_end(parts):
    total, start = tally.Tally(), 0
    for part in parts:
        rows = pd.DataFrame({"x": tally.as_levels(pd.Series(part, dtype="str"))})
        total.add(tally.count_rows(rows, np.arange(len(part)))[0], start)
        start += len(part)
    found, values = total.total(), [value or "" for part in parts for value in part]
    names = found.rows["x"].astype("str").fillna("")
    assert sorted(zip(names, found.counts, found.first, strict=True)) == [
        (value, values.count(value), values.index(value)) for value in sorted(set(values))
    ]
