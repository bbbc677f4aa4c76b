"""The methods paragraph, and its LaTeX."""

import shutil
import subprocess
import warnings
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from report.pages import altered

import stability as st
from stability.report.elements import Bullets, Section, Table
from stability.report.headline import Headline
from stability.report.output.markdown_latex import write_paper
from stability.report.sections import methods
from stability.report.tables import Estimates
from stability.spec.in_words import in_words

AWKWARD = r"[50% & $x_1$ #2 {a}~^\b <|> κ ≤ 3 × “q”… −1 é]"
DOCUMENT = r"""\documentclass{article}
\usepackage{booktabs,graphicx,longtable}
\begin{document}\input{methods}\end{document}
"""


def test_the_paragraph_gives_the_model_its_convergence_and_what_failed(plain_fit, plain_estimates):
    verdict, checks = plain_fit.diagnostics["score"], plain_estimates.checks
    failing = altered(
        plain_estimates,
        checks=checks.assign(passed=checks["statistic"] != "consistency"),
        diagnostics={"score": replace(verdict, converged=False, divergences=7)},
    )
    sound, unsound = (methods.paragraph(Headline(own)) for own in (plain_estimates, failing))
    assert in_words(plain_fit.posterior().model) in sound
    assert f"R-hat {verdict.max_rhat:.3f}" in sound
    assert "NOT converged" not in sound
    assert "generalisability" not in sound
    for words in ("NOT converged", "7 divergences", "3 failed (consistency)"):
        assert words in unsound


def test_the_paragraph_names_the_sampler_that_made_the_fit(plain_estimates):
    assert "Hamiltonian Monte Carlo" in methods.paragraph(Headline(plain_estimates))
    earlier = st.load_fit(Path(__file__).parents[1] / "api" / "files" / "version-1.nc")
    with warnings.catch_warnings(action="ignore", category=st.ConvergenceWarning):
        assert "No-U-Turn sampler (nutpie 0.16" in methods.paragraph(Headline(Estimates(earlier)))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex on the PATH")
def test_the_latex_compiles(plain_estimates, tmp_path):
    table = Table(AWKWARD, pd.DataFrame({AWKWARD: [AWKWARD, "*"]}))
    names = Section(AWKWARD, [Bullets([AWKWARD]), table])
    write_paper(tmp_path, "methods", [*methods.for_a_paper(plain_estimates), names])
    (tmp_path / "paper.tex").write_text(DOCUMENT)
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=120, check=False)
    assert run.returncode == 0, run.stdout[-1000:].decode(errors="replace")
    assert b"methods-1.pdf" in run.stdout
