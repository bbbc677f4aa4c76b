"""A report replaces an earlier report, and nothing else."""

import re
import subprocess
import sys

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as some
from report.pages import snapshot

import stability as st
from stability.api.analyze import write_report
from stability.report.output.csv_file import write_csv
from stability.report.output.folder import PAGE, write_files
from stability.report.output.publishing import draft_for, own_files, write_page
from stability.report.tables import Description


def publish(out, **files):
    with draft_for(out, [PAGE]) as draft:
        for name, text in files.items():
            (draft / f"{name}.csv").write_text(text)
        write_page(draft / PAGE, '<meta charset="utf-8"><p>A finding.</p>')


def test_stale_files_go_and_other_files_stay(tmp_path):
    ideas = ["a", "b", "c"]
    frame = pd.DataFrame({"idea": ideas * 2, "answer": [1, 2, 3, 1, 2, 2]})
    keyed = st.Study.from_frame(frame, items=pd.DataFrame({"idea": ideas, "subscale": "care"}))
    write_report(keyed, tmp_path)
    assert {PAGE, "metrics.csv", "scores.csv"} <= set(snapshot(tmp_path))
    (tmp_path / "checks.csv").write_text("mine")
    write_report(st.Study.from_frame(frame), tmp_path)
    assert set(snapshot(tmp_path)) == {PAGE, "metrics.csv", "moment_shares.csv", "checks.csv"}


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


def annotate(page):
    page.write_bytes(page.read_bytes().replace(b"</p>", b" My note.</p>", 1))


def test_an_edited_page_is_kept_and_the_remedy_works(tmp_path):
    out = tmp_path / "out"
    publish(out, metrics="first")
    annotate(out / PAGE)
    before = snapshot(out)
    with pytest.raises(st.InputError, match=r"overwrite 'report\.html', .* move the folder"):
        publish(out, metrics="second")
    assert snapshot(out) == before
    out.rename(tmp_path / "annotated")
    publish(out, metrics="second")


@given(some.text(), some.binary(min_size=1))
def test_a_page_of_any_text_is_ours_until_anything_is_added(tmp_path_factory, text, addition):
    out = tmp_path_factory.mktemp("page")
    write_page(out / PAGE, f'<meta charset="utf-8">{text}')
    assert own_files(out, [PAGE]) == [PAGE]
    (out / PAGE).write_bytes((out / PAGE).read_bytes() + addition)
    assert own_files(out, [PAGE]) == []


def test_an_edited_comparison_outlives_the_report_that_it_rests_on(plain_fit, tmp_path):
    for decision in (plain_fit.compare(), plain_fit.plan()):
        st.write_decision(decision, plain_fit, tmp_path)
    annotate(tmp_path / "comparison.html")
    edited = (tmp_path / "comparison.html").read_bytes()
    with pytest.raises(st.InputError, match=r"overwrite 'comparison\.html'"):
        st.write_decision(plain_fit.compare(), plain_fit, tmp_path)
    write_report(plain_fit.study, tmp_path)
    assert set(snapshot(tmp_path)) == {PAGE, "metrics.csv", "moment_shares.csv", "comparison.html"}
    assert snapshot(tmp_path)["comparison.html"] == edited


def test_a_report_of_the_first_release_is_replaced(tmp_path):
    publish(tmp_path, metrics="first")
    page = tmp_path / PAGE
    page.write_text(re.sub('<meta name="stability-page"[^>]*>', "", page.read_text()))
    publish(tmp_path, metrics="second")
    assert (tmp_path / "metrics.csv").read_text() == "second"


def test_a_full_disk_gives_one_message_and_keeps_the_earlier_report(plain_estimates, tmp_path):
    resource = pytest.importorskip("resource")
    write_report(plain_estimates.fit.study, tmp_path)
    before, limits = snapshot(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    plain_estimates.files(fitted=True)  # Any kernel is then compiled and cached before the limit.
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(st.InputError, match=r"Cannot write to .* with more room"):
            write_files(tmp_path, Description(plain_estimates.fit.study), plain_estimates)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert snapshot(tmp_path) == before


def test_a_draft_is_cleared_once_its_process_is_killed_and_not_before(tmp_path):
    script = """
import pathlib, sys
from stability._files import draft_folder
with draft_folder(pathlib.Path(sys.argv[1])) as draft:
    (draft / "fit.nc").write_text("half")
    print(draft.name, flush=True)
    input()
"""
    (tmp_path / ".draft-chapter1").mkdir()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], **pipes) as writer:
        draft = tmp_path / writer.stdout.readline().strip()
        publish(tmp_path, metrics="first")
        writer.kill()
    assert (draft / "fit.nc").exists()
    publish(tmp_path, metrics="second")
    assert [folder.name for folder in tmp_path.glob(".draft-*")] == [".draft-chapter1"]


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
