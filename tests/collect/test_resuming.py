"""What is asked again, and what never is."""

import json
import random
import shutil
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from collect.loopback import SCALE, completion, error

import stability as st
from stability.collect.store import open_store

pytestmark = pytest.mark.filterwarnings("ignore::stability.IncompleteRunWarning")


def test_a_run_stopped_after_eight_of_ten_calls_resumes_with_two_then_none(server, study_file):
    path = study_file()
    with pytest.warns(st.IncompleteRunWarning, match="cap of 8 calls"):
        first = st.run(path, max_calls=8)
    assert (first.complete, len(server.requests), len(first.study.answers)) == (False, 8, 8)
    assert "2 of its 10 calls have no reply" in st.read(first.answers_file).provenance.notes[0]
    assert [st.run(path).sent for _ in range(2)] == [2, 0]
    assert len(server.requests) == 10
    assert len(st.read(first.answers_file).answers) == 10


def test_repeats_are_separate_samples_and_a_caches_copies_are_flagged(server, study_file, tmp_path):
    path = study_file(items=1)
    server.script = lambda request: f"{request.number % 3 + 1}. That is sample {request.number}"
    runs = [st.run(path), st.run(path)]
    assert len(server.requests) == runs[1].study.answers["raw_text"].nunique() == 5
    assert not any("copies" in note for note in runs[1].study.provenance.notes)
    server.script = lambda request: completion("3", request, id="cached")
    cached = st.run(path, out=tmp_path / "cached")
    assert any("copies of one reply" in note for note in cached.study.provenance.notes)


@pytest.mark.parametrize(("shared_id", "flagged"), [("cached", True), ("chatcmpl-7", False)])
def test_copies_are_flagged_beside_logprobs_but_not_for_ollamas_short_ids(
    server, study_file, shared_id, flagged
):
    server.script = lambda request: completion("3", request, top={"3": 0}, id=shared_id)
    study = st.run(study_file(rest="[elicitations]\nclosed = {}\nlogprobs = {}")).study
    assert any("copies of one reply" in note for note in study.provenance.notes) == flagged


def test_equal_prompts_in_two_cells_are_sampled_apart(study_file):
    assert st.run(study_file(rest="[perturbations]\none = {}\ncontrol = {}")).sent == 20


@pytest.mark.parametrize("fraction", [1, 0.5])
def test_more_repeats_models_or_instruments_ask_only_what_is_new(server, study_file, fraction):
    rest = '[profiles]\na = "A."\nb = "B."\nc = "C."\nd = "D."\n'
    cells = int(2 * 4 * fraction)
    assert st.run(study_file(top=f"repeats = 1\nfraction = {fraction}", rest=rest)).sent == cells
    top = f"repeats = 3\nfraction = {fraction}"
    assert st.run(study_file(top=top, rest=rest, model="concurrency = 2")).sent == 2 * cells
    rest += f'[models.other]\nurl = "{server.url}"\nmodel = "toy"\n'
    assert st.run(study_file(top=top, rest=rest)).sent == 3 * cells
    rest += '[questionnaires.more]\noptions = [1, 2, 3]\ntexts = ["One.", "Two."]\n'
    assert st.run(study_file(top=top, rest=rest)).sent == 2 * 3 * cells


@pytest.mark.parametrize(
    "change",
    [
        {"scale": SCALE.replace("agree", "concur")},
        {"model": "parameters = { top_p = 0.9 }"},
        {"rest": "[elicitations.closed]\ntemperature = 0.5"},
        {"rest": '[profiles]\nnone = "You are a cat."'},
    ],
)
def test_a_changed_request_never_reuses_a_reply_nor_loses_one(server, study_file, change):
    st.run(study_file())
    server.script = lambda request: "1"
    assert set(st.run(study_file(**change)).study.answers["answer"]) == {"1"}
    back = st.run(study_file())
    assert (back.sent, set(back.study.answers["answer"])) == (0, {"3"})


def test_a_rerun_without_any_answer_leaves_the_earlier_file(server, study_file):
    file = st.run(study_file()).answers_file
    before = file.read_bytes()
    server.script = lambda request: error(401)
    empty = st.run(study_file(model="max_tokens = 9"))
    assert file.read_bytes() == before and "is from an earlier run" in empty.problems[-1]
    with pytest.raises(st.InputError, match="No reply holds an answer"):
        st.consistency(empty.study)


def test_an_answers_file_that_is_replaced_is_kept(study_file):
    path = study_file()
    file = st.run(path).answers_file
    assert st.reparse(path).earlier_answers is None
    pd.read_parquet(file).assign(mine=7).to_parquet(file)
    kept = st.reparse(path).earlier_answers
    larger = st.run(study_file(top="repeats = 6"))
    assert pd.read_parquet(kept)["mine"].tolist() == [7] * 10
    assert len(st.read(larger.earlier_answers).answers) == 10
    assert len(st.read(larger.folder).answers) == 12


def test_a_response_is_stored_before_it_is_read_and_never_bought_again(
    server, study_file, monkeypatch
):
    path = study_file(top="repeats = 1", items=1)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("stability.collect.providers.endpoint.outcome_of", lambda *_: 1 / 0)
        st.run(path)
    folder = shutil.copytree(path.parent / "study-run", path.parent / "copy")
    assert st.run(path).complete and st.reparse(path, out=folder).complete
    assert len(server.requests) == 1


def test_content_in_parts_is_read_and_an_unknown_shape_is_kept(server, study_file):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Maybe 1."}]}
    server.script = lambda request: completion([thought, {"type": "text", "text": "2"}], request)
    assert st.run(study_file()).study.answers["answer"].tolist() == ["2"] * 10

    server.script = lambda request: completion({"novel": "2"}, request)
    run = st.run(study_file(top="repeats = 1", items=1, model="max_tokens = 9"))
    with closing(sqlite3.connect(run.folder / "replies.sqlite")) as connection:
        bodies = [body for (body,) in connection.execute("SELECT body FROM responses")]
    assert (run.sent, len(bodies)) == (1, 11) and "novel" in bodies[-1]


def test_a_last_profile_may_be_named_total(study_file):
    run = st.run(study_file(top="repeats = 1", rest='[profiles]\npart = "A."\ntotal = "B."'))
    assert run.complete and st.read(run.answers_file).answers["profile"].iloc[-1] == "total"


def test_the_store_keeps_what_was_sent_shown_and_returned(server, study_file, stored):
    text = "A'); DROP TABLE replies; --\x00 通 \ud83d"
    server.script = lambda request: completion(text, request, system_fingerprint="fp1")
    rest = '[perturbations.r]\norder = "reversed"\nlabels = "letters"'
    st.run(study_file(top="repeats = 1", items=1, rest=rest))
    row = stored().iloc[0]
    assert json.loads(row["request"]) == server.requests[0].body
    assert (row["options"], row["labels"]) == ('["3", "2", "1"]', '["A", "B", "C"]')
    assert (row["text"], row["version"]) == (text[:-1] + "?", "toy-v1 fp1")
    assert json.loads(row["response"])["choices"][0]["message"]["content"] == text


def test_a_model_that_changes_version_is_noted(server, study_file):
    server.script = lambda request: completion("3", request, model=f"v{request.number % 2}")
    notes = st.run(study_file()).study.provenance.notes
    assert "toy answered as 2 versions, which are pooled: v0; v1." in notes


def test_kill_9_loses_no_stored_reply_and_stores_none_twice(server, study_file, stored):
    chance, concurrency, kills = random.Random(1), 4, 4
    server.script = lambda request: f"2. That is sample {request.number}"
    server.latency = 0.005
    path = study_file(items=30, top="repeats = 10", model=f"concurrency = {concurrency}")
    command = [sys.executable, "-c", "import stability, sys; stability.run(sys.argv[1])", path]
    kept = set()
    for kill in range(1, kills + 1):
        target = len(server.requests) + chance.randint(5, 60)
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            while len(server.requests) < target and process.poll() is None:
                time.sleep(chance.random() / 500)
            process.kill()
        assert process.returncode == -9
        copy = shutil.copytree(path.parent / "study-run", path.parent / f"copy-{kill}")
        now = set(stored(copy)["text"])  # the copy, so that the next run has to recover the log
        assert kept < now
        assert len(server.requests) - len(now) <= kill * concurrency  # only those under way
        kept = now
    answers = st.run(path).study.answers
    assert len(stored()) == answers["raw_text"].nunique() == 300
    assert kept <= set(answers["raw_text"])
    assert set(Counter(answers["idea"]).values()) == {10}


def test_a_version_1_store_opens_and_needs_no_new_call(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "files", tmp_path / "files")
    run = st.reparse(folder / "version-1.toml")
    assert run.complete
    answers = run.study.answers.set_index(["elicitation", "perturbation"]).sort_index()
    assert answers.loc["closed", "answer"].tolist() == ["no", "yes"]
    assert answers.loc["open", "answer"].tolist() == ["yes", "yes"]
    assert answers.loc["logprobs", "answer"].tolist() == ["yes", "no", "no", "yes"]
    assert answers.loc["logprobs", "probability"].tolist() == pytest.approx([0.3, 0.6, 0.6, 0.3])


def test_a_version_1_store_is_migrated_whole_and_resumes_without_a_call(tmp_path, stored):
    folder = shutil.copytree(Path(__file__).parent / "files", tmp_path / "files")
    path, store = folder / "version-1.toml", folder / "version-1-run" / "replies.sqlite"
    before, untouched = stored(store.parent), store.read_bytes()
    assert st.dry_run(path).costs["due"].sum() == 0 and store.read_bytes() == untouched
    run = st.run(path)
    assert (run.complete, run.sent) == (True, 0)
    assert stored(store.parent)[before.columns].equals(before)


def as_version_1(store):
    later = ("responses", "batches", "batched", "adaptations")
    with closing(sqlite3.connect(store)) as connection:
        connection.executescript(
            "".join(f"DROP TABLE {table};" for table in later)
            + "ALTER TABLE replies DROP COLUMN thought; UPDATE replies SET version = 'toy-v1';"
            "PRAGMA user_version = 1"
        )


def test_an_unfinished_version_1_run_goes_on_sampling_as_it_began(server, study_file):
    server.script = lambda r: completion("3", r, provider="AB"[r.number % 2])
    begun = st.run(study_file(model="neutral_sampling = false"), max_calls=4)
    as_version_1(begun.folder / "replies.sqlite")
    path = study_file()
    notes = st.reparse(path).study.provenance.notes
    assert "toy answered as 2 versions, which are pooled: toy-v1 via A; toy-v1 via B." in notes
    assert st.run(path).sent == 6
    assert not any("top_k" in request.body for request in server.requests)


def test_replies_are_parsed_again_without_asking(server, study_file):
    server.script = lambda request: completion("x", request, top={"x": -0.06, "3": -3})
    assert not st.run(study_file(rest="[elicitations.logprobs]")).complete
    again = st.reparse(study_file(rest="[elicitations.logprobs]\nleast_mass = 0.01"))
    assert (again.complete, len(server.requests)) == (True, 2)


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("PRAGMA user_version = 3", "newer llm-stability"),
        ("PRAGMA application_id = 7", "another program"),
    ],
)
def test_a_store_that_is_not_ours_to_write_is_left_alone(study_file, sql, message):
    store = st.run(study_file()).folder / "replies.sqlite"
    with closing(sqlite3.connect(store)) as connection:
        connection.execute(sql)
    before = store.read_bytes()
    with pytest.raises(st.InputError, match=message):
        st.run(study_file(top="repeats = 6"))
    assert store.read_bytes() == before


def test_a_folder_in_use_or_with_other_files_is_refused(server, study_file, tmp_path):
    path = study_file()
    store = st.run(path).folder / "replies.sqlite"
    with open_store(store), pytest.raises(st.InputError, match="in use by another run"):
        st.run(path)
    (tmp_path / "answers.parquet").write_text("mine")
    with pytest.raises(st.InputError, match="is not from a run"):
        st.run(path, out=tmp_path)
    (tmp_path / "replies.sqlite").write_text("not a database, but long enough to be taken for one")
    with pytest.raises(st.InputError, match="cannot be used as a run's store"):
        st.run(path, out=tmp_path)
    assert (len(server.requests), (tmp_path / "answers.parquet").read_text()) == (10, "mine")
