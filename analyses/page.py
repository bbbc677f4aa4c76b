"""A page of Markdown with its figures, held in memory until it is whole."""

import io
import shutil
import textwrap
from pathlib import Path

import pandas as pd
from matplotlib import pyplot
from matplotlib.axes import Axes

_INDEX = """# Published studies

`python -m analyses [NAME ...]` writes these pages from the scripts in `analyses/`. Fits
are kept in `.analyses_cache`, so a second run only draws; `--refit` samples again. A data set that
cannot be loaded is skipped. The command exits with 3 if a fit has not converged.

| Page | Name |
|---|---|
"""


class Page:
    def __init__(self, name: str) -> None:
        self.name, self.title, self.question = name, name, ""
        self.unconverged: list[str] = []
        self._findings: list[str] = []
        self._blocks: list[str] = []
        self._images: dict[str, bytes] = {}

    def finding(self, text: str) -> None:
        """Findings stand at the top, in the order in which they were added."""
        self._findings.append(_wrapped(f"- {text}", "  "))

    def heading(self, text: str) -> None:
        self._blocks.append(f"## {text}")

    def text(self, text: str) -> None:
        self._blocks.append(_wrapped(text))

    def bullets(self, items: list[str]) -> None:
        self._blocks.append("\n".join(_wrapped(f"- {item}", "  ") for item in items))

    def commands(self, *lines: str) -> None:
        self._blocks.append("\n".join(f"    {line}" for line in lines))

    def table(self, table: pd.DataFrame) -> None:
        rows = [
            table.columns,
            ["---"] * table.shape[1],
            *table.astype(object).fillna("").to_numpy(),
        ]
        cells = ([str(cell).replace("|", r"\|") for cell in row] for row in rows)
        self._blocks.append("\n".join(f"| {' | '.join(row)} |" for row in cells))

    def figure(self, name: str, axes: Axes, description: str) -> None:
        image = io.BytesIO()
        axes.figure.savefig(image, format="png", dpi=100, metadata={"Software": None})
        pyplot.close(axes.figure)
        self._images[f"{name}.png"] = image.getvalue()
        self._blocks.append(f"![{description}](figures/{self.name}/{name}.png)")

    def save(self, folder: Path) -> Path:
        figures, path = folder / "figures" / self.name, folder / f"{self.name}.md"
        shutil.rmtree(figures, ignore_errors=True)
        figures.mkdir(parents=True)
        for name, image in self._images.items():
            (figures / name).write_bytes(image)
        warning = f"> **Not converged: {', '.join(self.unconverged)}. Do not rely on this page.**"
        blocks = [
            f"# {self.title}",
            warning if self.unconverged else "",
            _wrapped(self.question),
            "\n".join(self._findings),
            *self._blocks,
            f"Written by `python -m analyses {self.name}`.",
        ]
        path.write_text("\n\n".join(filter(None, blocks)) + "\n", encoding="utf-8")
        return path


def write_index(folder: Path) -> None:
    """Link the pages that are there, by their titles."""
    index = folder / "README.md"
    pages = sorted(set(folder.glob("*.md")) - {index})
    titles = (path.read_text("utf-8").partition("\n")[0].removeprefix("# ") for path in pages)
    rows = (
        f"| [{title}]({p.name}) | `{p.stem}` |\n" for title, p in zip(titles, pages, strict=True)
    )
    index.write_text(_INDEX + "".join(rows), encoding="utf-8")


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text, 100, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
