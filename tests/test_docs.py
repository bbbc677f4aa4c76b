"""The examples in the README and the docs run.

A page's Python blocks run in order in one folder, and its `stability` commands in another. Python
examples may take `st` and a `study` for granted. Fits are too short to converge, so this shows that
the examples work, not that their figures are right.

The tutorials are held to more. They get no help, and must print what their pages show.
"""

import re
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from doc_inputs import replace_network, write_inputs
from markdown_it import MarkdownIt
from typer.testing import CliRunner

import stability as st
from stability.cli.main import NOT_CONVERGED, app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIALS = ROOT / "docs" / "tutorials"
NUMBER = re.compile(r"(?<![\w.])-?\d+(?:\.\d+)?")
SHORT = {"budget": 10, "scale": "category"}  # the defaults of every fit here

# An example that holds one of these texts is not run, for the reason given.
NOT_RUN = {
    "extend=length_effect": "an excerpt of tutorials/pymc.md",
    "--scheduler": "it needs a cluster, which api/test_cluster.py starts for the same command",
}
# These pages are about reading input, so `describe`, which takes the same options, does for them.
ONLY_READ = ("your-data.md", "data-sets.md", "fresh-runs.md")
START_FROM_A_FIT = ("decisions.md",)

short_fits = pytest.mark.filterwarnings("ignore::stability.ConvergenceWarning")


def blocks_of(page):
    tokens = MarkdownIt().parse(page.read_text("utf-8"))
    return [token for token in tokens if token.type in ("fence", "code_block")]


def source_of(block):
    """The code below enough empty lines that a traceback gives its line in the page."""
    return "\n" * (block.map[0] + 1) + block.content


def python_of(page):
    return [source_of(block) for block in blocks_of(page) if block.info == "python"]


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
        monkeypatch.setitem(st.fit_each.__wrapped__.__kwdefaults__, name, value)
    monkeypatch.setitem(st.fit_choices.__kwdefaults__, "budget", SHORT["budget"])
    monkeypatch.setattr("stability.sampling.sample.BUDGET", SHORT["budget"])
    if page.name in START_FROM_A_FIT:
        st.fit(st.load("costa-mfq")).save("report/fit.nc")
    plt.switch_backend("agg")
    yield
    plt.close("all")


@short_fits
@pytest.mark.parametrize("page", pages_with(python_of))
def test_python_examples(page, folder):
    names = {"st": st, "study": st.load("costa-mfq")}
    for source in runnable(python_of(page)):
        exec(compile(source, page, "exec"), names)


@short_fits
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


def same_output(printed, shown, slack):
    """Words and counts are equal, and figures lie within `slack` units of their last digit."""
    assert NUMBER.sub("#", printed).split() == NUMBER.sub("#", shown).split()
    for ours, theirs in zip(NUMBER.findall(printed), NUMBER.finditer(shown), strict=True):
        decimals = len(theirs[0].partition(".")[2])
        is_figure = decimals or shown[theirs.end() :].startswith("%")
        tolerance = 1.001 * slack * 10**-decimals if is_figure else 0
        assert float(ours) == pytest.approx(float(theirs[0]), abs=tolerance), printed


@pytest.fixture
def follow(tmp_path, monkeypatch, capsys):
    """Follow a tutorial in an empty folder, as a reader would, and return its variables."""
    monkeypatch.chdir(tmp_path)

    def follow(name, slack=1):
        page, names, printed, concluded = TUTORIALS / f"{name}.md", {}, "", False
        tokens = MarkdownIt().parse(page.read_text("utf-8"))
        for place, token in enumerate(tokens):
            if token.info == "python":
                exec(compile(source_of(token), page, "exec"), names)
                printed = capsys.readouterr().out
            elif token.info == "text":
                same_output(printed, token.content, slack)
            elif token.type == "blockquote_open":
                same_output(printed, tokens[place + 2].content, slack)
                concluded = True
        assert concluded, "A tutorial ends in a sentence for a paper."
        for command in commands_of(page):
            result = CliRunner().invoke(app, shlex.split(command)[1:], catch_exceptions=False)
            assert result.exit_code == 0, f"{command}\n{result.output}"
        return names

    return follow


def test_the_questionnaire_tutorial(follow):
    assert follow("questionnaire", slack=2)["fit"].converged


def test_the_benchmark_tutorial(follow):
    follow("benchmark")


def test_the_survey_tutorial(follow):
    follow("survey")


def test_the_pymc_tutorial(follow):
    names = follow("pymc", slack=2)
    low, high = np.quantile(names["trace"]["posterior"]["slope"], [0.025, 0.975])
    assert low < 1.2 < high
    ours = st.fit(names["study"], progress=False).decomposition().set_index("term")
    np.testing.assert_allclose(names["shares"]["mean"], ours["mean"], atol=0.02)


def test_every_tutorial_is_followed():
    assert all(f"test_the_{page.stem}_tutorial" in globals() for page in TUTORIALS.glob("*.md"))


@pytest.mark.parametrize(
    "printed", ["It rose 0.53 in 7.", "It rose 0.50 in 8.", "It fell 0.50 in 7."]
)
def test_a_wrong_figure_count_or_word_is_noticed(printed):
    same_output("It rose 0.52 in 7.", "It rose 0.50 in 7.", slack=2)
    with pytest.raises(AssertionError):
        same_output(printed, "It rose 0.50 in 7.", slack=2)
