"""`init` and `run` on the command line, and the bundled example."""

import hashlib
import signal
import subprocess
import sys
import time

import pytest
from collect.loopback import Response, completion, error
from command import COMMAND
from typer.testing import CliRunner

import stability as st
from stability.cli.main import app
from stability.collect.design.crossed import all_calls
from stability.collect.study_file.read import read_study_file


def stability(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_from_the_starter_file_to_a_report(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    assert stability("init").exit_code == 0
    path = tmp_path / "study.toml"
    path.write_text(path.read_text().replace("https://api.openai.com/v1", server.url))
    assert stability("init").exit_code == 2 and server.url in path.read_text()

    dry = stability("run", "study.toml", "--dry-run").stdout
    assert "You are a retired judge." in dry and "A: Strongly agree" in dry and " 360 " in dry
    assert f"{server.url} gets the key in OPENAI_API_KEY" in " ".join(dry.split())
    assert not server.requests and list(tmp_path.iterdir()) == [path]

    monkeypatch.setenv("OPENAI_API_KEY", "made-up-for-this-test")
    server.script = lambda request: "Agree" if request.number % 4 else "Hm."
    capped = stability("run", "study.toml", "--max-calls", 100)
    assert capped.exit_code == 4 and "Calls without a reply: 260" in capped.stdout
    assert "75% parsed" in capped.stderr
    assert stability("run", "study.toml").exit_code == 0
    assert stability("run", "study.toml", "--reparse").exit_code == 0
    assert len(server.requests) == 360

    assert stability("describe", "study-run/answers.parquet", "--out", "report").exit_code == 0
    assert (tmp_path / "report" / "scores.csv").exists()


def test_a_servers_words_stay_text_in_the_terminal(server, study_file):
    server.script = lambda request: error(404, "[/bold]\x1b[2J")
    result = stability("run", study_file())
    assert result.exit_code == 4 and "[/bold]?[2J" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "absent.toml"], "stability init"),
        (["run", "study.toml", "--reparse"], "holds no replies"),
        (["run", "study.toml", "--reparse", "--dry-run"], "Choose one"),
        (["run", "study.toml", "--out", "study.toml"], "Cannot write"),
        (["init", "new.toml", "--template", "other"], "'mosaic-extended'"),
    ],
)
def test_bad_input_exits_with_2(study_file, monkeypatch, arguments, message):
    monkeypatch.chdir(study_file().parent)
    result = stability(*arguments)
    assert result.exit_code == 2 and message in result.stderr


def test_a_missing_extra_is_named_before_anything_is_asked(server, study_file, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "stability.collect.providers.local_model", raising=False)
    result = stability("run", study_file(rest='[models.small]\nlocal = "any/model"'))
    assert 'pip install ".[local]"' in result.stderr and not server.requests


@pytest.mark.parametrize(
    ("later", "presses", "most_lost"),
    [
        (lambda request: Response(completion("3", request), delay=1), 1, 0),
        (lambda request: Response(completion("3", request), delay=100), 2, 2),
        (lambda request: error(429, headers={"retry-after": "100"}), 1, 2),
    ],
    ids=["answering", "hanging", "waiting to retry"],
)
def test_ctrl_c_waits_for_paid_calls_and_the_run_resumes(
    later, presses, most_lost, server, study_file, stored
):
    path = study_file(items=100, top="repeats = 1", model="concurrency = 2")
    with pytest.warns(st.IncompleteRunWarning):
        answers = st.run(path, max_calls=4, progress=False).answers_file
    earlier = answers.read_bytes()
    server.script = lambda request: "3" if request.number <= 10 else later(request)

    with subprocess.Popen([*COMMAND, "run", path], stderr=subprocess.PIPE, text=True) as process:
        while len(server.requests) <= 10 and process.poll() is None:
            time.sleep(0.01)
        for _ in range(presses):
            process.send_signal(signal.SIGINT)
            time.sleep(0.3)
        try:
            said = process.communicate(timeout=20)[1]
        finally:
            process.kill()
    assert process.returncode == 130 and "Traceback" not in said
    assert "Run the same command again" in said
    assert {file.name for file in answers.parent.iterdir()} == {answers.name, "replies.sqlite"}
    assert answers.read_bytes() == earlier
    kept = len(stored())
    assert len(server.requests) - most_lost <= kept < 100

    server.script = lambda request: "3"
    resumed = st.run(path, progress=False)
    assert resumed.complete and resumed.sent == 100 - kept


def test_the_example_is_its_study_file_answered_in_full(tmp_path):
    study, path = st.example(), st.write_study_file(tmp_path / "s.toml", "example")
    digest = hashlib.sha256(path.read_text("utf-8").encode()).hexdigest()
    assert study.provenance.source.endswith(digest[:12])
    assert "model-written" in study.provenance.notes[0] and not study.provenance.simulated
    facets = ["model", "idea", "perturbation", "profile", "elicitation"]
    mass = study.answers.groupby(facets)["probability"].sum()
    assert sorted(mass.index) == sorted(call.cell for call in all_calls(read_study_file(path)))
    assert mass.between(0.9, 1).all()
