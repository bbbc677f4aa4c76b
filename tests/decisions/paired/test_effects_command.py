"""`stability effects` and `stability accuracy`, from a file to a page."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from report.pages import Page
from typer.testing import CliRunner

import stability as st
from stability.cli.main import app

NAME = "=<script>x()</script>"


def stability(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def file(frame_of, tmp_path):
    answers = np.random.default_rng(1).integers(1, 4, (2, 12, 3, 2))
    frame = frame_of(answers, "model", "idea", "perturbation").replace({"m0": NAME})
    frame["shown"] = frame["perturbation"].map({"p0": "1|2|3", "p1": "2|3|1", "p2": "3|1|2"})
    frame.assign(target=2).to_csv(tmp_path / "answers.csv", index=False)
    return tmp_path / "answers.csv"


def test_the_files_hold_the_tables_of_the_api_and_text_stays_text(file, tmp_path):
    study, out = st.read(file), tmp_path / "out"
    for arguments, name, table in [
        (["perturbation", "--against", "p0"], "effects", st.effects(study, "perturbation", "p0")),
        (["position"], "position_bias", st.position_bias(study)),
        ([], "accuracy", st.accuracy(study)),
    ]:
        command = "effects" if arguments else "accuracy"
        assert stability(command, file, *arguments, "--out", out).exit_code == 0
        written, page = pd.read_csv(out / f"{name}.csv"), Page(out / f"{command}.html")
        assert list(written["lower"]) == pytest.approx(list(table["lower"]))
        assert f"'{NAME}" in set(written["model"]) and "script" not in page.tags
        assert NAME in page.texts


def test_effects_load_no_sampler(file):
    program = (
        "import sys, stability as st; from stability.api.effects import show_effects; "
        "st.effects(st.read(sys.argv[1]), 'perturbation'); "
        "sys.exit(' '.join({'nutpie', 'numba', 'xarray'} & set(sys.modules)) or 0)"
    )
    assert not subprocess.run([sys.executable, "-c", program, file], capture_output=True).stderr


def test_a_remedy_names_the_flag(file):
    result = stability("effects", file, "perturbation", "--smallest", 0)
    assert result.exit_code == 2 and "--smallest" in result.stderr
