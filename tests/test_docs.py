"""The examples in the README and the docs run.

A page's Python blocks run in order in one folder, and its `stability` commands in another. Python
examples may take `st` and a `study` for granted. Fits are too short to converge, so this shows that
the examples work, not that their figures are right.
"""

import re
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from doc_inputs import replace_network, write_inputs
from markdown_it import MarkdownIt
from typer.testing import CliRunner

import stability as st
from stability.cli.main import NOT_CONVERGED, app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SHORT = {"budget": 10, "scale": "category"}  # the defaults of every fit here

# An example that holds one of these texts is not run, for the reason given.
NOT_RUN = {
    "extend=length_effect": "an excerpt of examples/covariate.py, which api/test_specs.py runs",
    "--scheduler": "it needs a cluster, which api/test_cluster.py starts for the same command",
}
# These pages are about reading input, so `describe`, which takes the same options, does for them.
ONLY_READ = ("your-data.md", "data-sets.md", "fresh-runs.md")
START_FROM_A_FIT = ("decisions.md",)

pytestmark = pytest.mark.filterwarnings("ignore::stability.ConvergenceWarning")


def blocks_of(page):
    tokens = MarkdownIt().parse(page.read_text("utf-8"))
    return [token for token in tokens if token.type in ("fence", "code_block")]


def python_of(page):
    """Each block, below enough empty lines that a traceback gives its line in the page."""
    blocks = [block for block in blocks_of(page) if block.info == "python"]
    return ["\n" * (block.map[0] + 1) + block.content for block in blocks]


def commands_of(page):
    text = "".join(block.content for block in blocks_of(page) if block.info != "python")
    commands = map(str.strip, re.split(r"\n|&&", text.replace("\\\n", " ")))
    return [command for command in commands if command.startswith("stability ")]


def runnable(examples):
    return [example for example in examples if not any(text in example for text in NOT_RUN)]


def pages_with(examples_of):
    return [pytest.param(page, id=page.name) for page in PAGES if runnable(examples_of(page))]


@pytest.fixture
def folder(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    replace_network(monkeypatch, tmp_path)
    write_inputs(tmp_path, page.read_text("utf-8"))
    for name, value in SHORT.items():
        monkeypatch.setitem(st.fit.__kwdefaults__, name, value)
        monkeypatch.setitem(st.fit_each.__kwdefaults__, name, value)
    monkeypatch.setitem(st.fit_choices.__kwdefaults__, "budget", SHORT["budget"])
    monkeypatch.setattr("stability.sampling.sample.BUDGET", SHORT["budget"])
    if page.name in START_FROM_A_FIT:
        st.fit(st.load("costa-mfq")).save("report/fit.nc")
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.mark.parametrize("page", pages_with(python_of))
def test_python_examples(page, folder):
    names = {"st": st, "study": st.load("costa-mfq")}
    for source in runnable(python_of(page)):
        exec(compile(source, page, "exec"), names)


@pytest.mark.parametrize("page", pages_with(commands_of))
def test_commands(page, folder):
    for command in runnable(commands_of(page)):
        _, name, *arguments = shlex.split(command, comments=True)
        if name == "analyze" and page.name in ONLY_READ:
            name = "describe"
        result = CliRunner().invoke(app, [name, *arguments], catch_exceptions=False)
        assert result.exit_code in (0, NOT_CONVERGED), f"{command}\n{result.output}"


def test_every_exception_still_applies():
    examples = [example for page in PAGES for example in python_of(page) + commands_of(page)]
    assert [text for text in NOT_RUN if not any(text in example for example in examples)] == []
    assert {*ONLY_READ, *START_FROM_A_FIT} <= {page.name for page in PAGES}
