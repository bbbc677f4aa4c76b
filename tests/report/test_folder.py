"""A report replaces an earlier report, and nothing else."""

import pandas as pd
import pytest
from report.pages import snapshot

import stability as st
from stability.api.analyze import write_report
from stability.report.output.csv_file import write_csv
from stability.report.output.folder import PAGE
from stability.report.output.publishing import draft_for, manifest_of


def publish(out, **files):
    with draft_for(out, [PAGE]) as draft:
        for name, text in files.items():
            (draft / f"{name}.csv").write_text(text)
        (draft / PAGE).write_text(f'<meta name="stability-files" content="{manifest_of(draft)}">')


def test_stale_files_go_and_other_files_stay(tmp_path):
    ideas = ["a", "b", "c"]
    frame = pd.DataFrame({"idea": ideas * 2, "answer": [1, 2, 3, 1, 2, 2]})
    keyed = st.Study.from_frame(frame, items=pd.DataFrame({"idea": ideas, "subscale": "care"}))
    write_report(keyed, tmp_path)
    assert set(snapshot(tmp_path)) == {PAGE, "metrics.csv", "scores.csv"}
    (tmp_path / "checks.csv").write_text("mine")
    write_report(st.Study.from_frame(frame), tmp_path)
    assert set(snapshot(tmp_path)) == {PAGE, "metrics.csv", "checks.csv"}


def test_a_file_that_was_edited_is_neither_replaced_nor_removed(tmp_path):
    publish(tmp_path, metrics="first", scores="first")
    (tmp_path / "scores.csv").write_text("annotated")
    before = snapshot(tmp_path)
    with pytest.raises(st.InputError, match=r"overwrite 'scores\.csv'"):
        publish(tmp_path, metrics="second", scores="second")
    assert snapshot(tmp_path) == before
    publish(tmp_path, metrics="second")
    assert (tmp_path / "scores.csv").read_text() == "annotated"
    assert (tmp_path / "metrics.csv").read_text() == "second"


@pytest.mark.parametrize("failure", [KeyboardInterrupt, RuntimeError])
def test_a_failure_while_writing_leaves_no_trace(tmp_path, failure):
    publish(tmp_path, metrics="first")
    before = snapshot(tmp_path)
    for out in (tmp_path, tmp_path / "new" / "folder"):
        with pytest.raises(failure), draft_for(out, [PAGE]) as draft:
            (draft / "metrics.csv").write_text("second")
            raise failure
    assert snapshot(tmp_path) == before


def test_formulas_are_defused_and_numbers_are_not(tmp_path):
    formulas = ["=SUM(A1)", "+cmd", "-2+3", "@x", "\t=1", "-1\n=2"]
    plain = ["-1", "+2", "-0.5", "-1e-3", "a=b", "a\r=b"]
    table = pd.DataFrame({"name": pd.Categorical(formulas + plain), "shift": -0.25})
    write_csv(table, tmp_path / "t.csv")
    written = pd.read_csv(tmp_path / "t.csv", dtype=str)
    assert list(written["name"]) == [f"'{text}" for text in formulas] + plain
    assert set(written["shift"]) == {"-0.25"}
