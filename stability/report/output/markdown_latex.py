"""A section as Markdown and LaTeX, with its figures as SVG and PDF, to paste into a paper."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from stability.report.elements import (
    Alert,
    Bullets,
    Caution,
    Element,
    Figure,
    Lead,
    Section,
    Table,
    Verbatim,
)

_KINDS = ("svg", "pdf")
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|$~&#@^]|^[-+=]")
_GREEK = {letter: unicodedata.name(letter).split()[-1].lower() for letter in "αβγδεζηθκμνξπρστφχψω"}
_PREAMBLE = (
    r"% Needs \usepackage{booktabs,graphicx,longtable}.",
    "% Names in other scripts than Latin need XeLaTeX or LuaLaTeX, and a font for them.",
)
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # else arguments of \\ and \item
    | {
        "\\": r"\textbackslash{}",
        "~": r"\ensuremath{\sim}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
    # pdfLaTeX knows these only as mathematics.
    | {
        sign: rf"\ensuremath{{\{command}}}"
        for sign, command in (_GREEK | {"λ": "lambda", "≤": "le", "≥": "ge", "Σ": "Sigma"}).items()
    }
    | {"−": "--"}
)


def paper_files(name: str, figures: int) -> list[str]:
    drawn = [f"{name}-{n + 1}.{kind}" for n in range(figures) for kind in _KINDS]
    return [f"{name}.md", f"{name}.tex", *drawn]


def write_paper(folder: Path, name: str, parts: Iterable[Element]) -> None:
    from stability.report.figures.to_matplotlib import save  # Matplotlib is slow to import.

    markdown, latex, figures = [], ["\n".join(_PREAMBLE)], 0
    for part in _flattened(parts):
        if isinstance(part, Figure):
            figures += 1
            save(part.chart, *(folder / f"{name}-{figures}.{kind}" for kind in _KINDS))
        markdown.append(_as_markdown(part, f"{name}-{figures}.svg"))
        latex.append(_as_latex(part, f"{name}-{figures}.pdf"))
    for suffix, blocks in {"md": markdown, "tex": latex}.items():
        (folder / f"{name}.{suffix}").write_text("\n\n".join(blocks) + "\n", "utf-8", "replace")


def _flattened(parts: Iterable[Element]) -> Iterator[Element]:
    for part in parts:
        yield part
        if isinstance(part, Section):
            yield from _flattened(part.parts)


def _as_markdown(part: Element, image: str) -> str:
    match part:
        case Section(title):
            return f"## {_markdown(title)}"
        case Alert(text) | Lead(text):
            return f"**{_markdown(text)}**"
        case Bullets(texts):
            return "\n".join(f"- {_markdown(text)}" for text in texts)
        case Figure(caption):
            return f"![{_markdown(caption)}]({image})"
        case Table(caption, rows):
            head, *body = (f"| {' | '.join(map(_markdown, row))} |" for row in _rows(part))
            return "\n".join([f"{_markdown(caption)}\n", head, "|---" * rows.shape[1] + "|", *body])
        case Caution(text, points):
            return _markdown(" ".join([text, *points]))
        case str(text) | Verbatim(text):
            return _markdown(text)


def _as_latex(part: Element, image: str) -> str:
    match part:
        case Section(title):
            lines = [rf"\paragraph{{{_latex(title)}}}"]
        case Alert(text) | Lead(text):
            lines = [rf"\textbf{{{_latex(text)}}}"]
        case Bullets(texts):
            lines = _environment("itemize", *(rf"\item {_latex(text)}" for text in texts))
        case Figure(caption):
            graphic = rf"\centering\includegraphics[width=\linewidth]{{{image}}}"
            lines = _environment("figure", graphic, rf"\caption{{{_latex(caption)}}}")
        case Table(caption, rows):
            head, *body = (" & ".join(map(_latex, row)) + r" \\" for row in _rows(part))
            top = [f"{{{'l' * rows.shape[1]}}}", rf"\caption{{{_latex(caption)}}} \\", r"\toprule"]
            lines = _environment("longtable", *top, head, r"\midrule", *body, r"\bottomrule")
        case Caution(text, points):
            lines = list(map(_latex, [text, *points]))
        case str(text) | Verbatim(text):
            lines = [_latex(text)]
    return "\n".join(lines)


def _environment(name: str, *lines: str) -> list[str]:
    return [rf"\begin{{{name}}}", *lines, rf"\end{{{name}}}"]


def _rows(table: Table) -> list[Iterable[object]]:
    return [table.rows.columns, *table.rows.itertuples(index=False)]


def _markdown(text: object) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", _one_line(text))


def _latex(text: object) -> str:
    return _one_line(text).translate(_LATEX)


def _one_line(text: object) -> str:
    return "".join(c if c.isprintable() else "?" for c in " ".join(str(text).split()))
