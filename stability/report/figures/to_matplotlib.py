"""Charts on Matplotlib axes: for notebooks, and for the figure files of a paper.

Names are the user's text, in which dollar signs are no formula: hence `parse_math=False`.
"""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import matplotlib.figure
import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.legend_handler import HandlerTuple
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.text import Text
from matplotlib.transforms import ScaledTranslation

from stability.report.figures.chart import Bar, Chart, Heatmap, Interval
from stability.report.figures.fonts import families_for
from stability.report.figures.palette import INK, NEUTRAL, PALE

_BAR_HEIGHT = 0.7  # of a row
_MARKERS = {"dot": "o", "square": "s", "diamond": "D", "triangle": "^"}
_CENTRED: dict[str, Any] = {"ha": "center", "va": "center"}
_HOLLOW = ("square", "diamond")
_PLOT_WIDTH, _CELL_WIDTH, _MARGIN = 3.6, 0.45, 0.6  # inches
_FILE_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "stability", "font.size": 9}
_NO_METADATA = {".svg": ("Creator", "Date", "Format", "Type"), ".pdf": ("CreationDate",)}


def draw(chart: Chart | Heatmap, axes: Axes, title: str = "") -> None:
    if isinstance(chart, Heatmap):
        names = list(chart.rows)
        _cells(chart, axes)
    else:
        names = [row.label for row in chart.rows]
        _marks(chart, axes)
        _frame(chart, axes)
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(length=0)
    axes.set_title(title, size="medium", wrap=True, parse_math=False)
    texts = axes.findobj(Text)
    families = families_for(text.get_text() for text in texts)
    for text in texts:
        text.set_fontfamily(families)


def size_of(chart: Chart | Heatmap) -> tuple[float, float]:
    """Inches that leave room for every label, at the font size in force."""
    em = _em()

    def width_of(texts: Iterable[str]) -> float:
        return 0.6 * em * max(map(len, texts), default=0)

    if isinstance(chart, Heatmap):
        width = width_of(chart.rows) + max(_CELL_WIDTH * len(chart.columns), _PLOT_WIDTH)
        return _MARGIN + width, _MARGIN + 2 * em * len(chart.rows) + 0.7 * width_of(chart.columns)
    beside = ([row.label for row in chart.rows], _values(chart), chart.legend)
    lines = max(len(chart.rows) * max(1, 0.45 * chart.lanes), len(chart.legend))
    return _PLOT_WIDTH + _MARGIN + sum(map(width_of, beside)), _MARGIN + 1.6 * em * (lines + 1)


def save(chart: Chart | Heatmap, *files: Path) -> None:
    """As SVG or PDF. The user's own Matplotlib settings change nothing."""
    with matplotlib.style.context(["default", _FILE_STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # `draw` has said so, once.
        canvas = matplotlib.figure.Figure(size_of(chart), layout="constrained")
        draw(chart, canvas.add_subplot())
        for file in files:
            canvas.savefig(file, metadata=dict.fromkeys(_NO_METADATA[file.suffix]))
            canvas.set_layout_engine(None)  # the first file's layout serves the others


def _marks(chart: Chart, axes: Axes) -> None:
    boxes, colours = [], []
    for y, row in enumerate(chart.rows):
        for bar in row.bars:
            edges = y + _BAR_HEIGHT * np.linspace(-0.5, 0.5, len(bar.stripes) + 1)
            for colour, top, bottom in zip(bar.stripes, edges, edges[1:], strict=False):
                xs = bar.left, bar.right, bar.right, bar.left
                boxes.append(np.column_stack([xs, (top, top, bottom, bottom)]))
                colours.append(colour)
            if bar.text:
                middle = (bar.left + bar.right) / 2
                axes.text(middle, y, bar.text, color=bar.text_colour, size="small", **_CENTRED)
        if len(row.bars) > 1:
            axes.vlines([bar.right for bar in row.bars[:-1]], y - 0.5, y + 0.5, "white", lw=1)
        for mark in row.intervals:
            height = y - 0.5 + (mark.lane + 1) / (chart.lanes + 1)
            if mark.has_line:
                axes.plot([mark.lower, mark.upper], [height] * 2, "-", color=mark.colour, lw=1.4)
            if mark.has_marker:
                axes.plot(
                    [np.clip(mark.estimate, *chart.limits)],
                    [height],
                    clip_on=False,
                    zorder=3,
                    **_marker(mark),
                )
    axes.add_collection(PolyCollection(boxes, facecolors=colours, linewidths=0, zorder=1))


def _frame(chart: Chart, axes: Axes) -> None:
    axes.set_xticks(list(chart.ticks), list(chart.ticks.values()))
    axes.set_xlim(chart.limits)
    axes.set_xlabel(chart.axis.label, parse_math=False)
    if chart.axis.reference is not None:
        axes.axvline(chart.axis.reference, color=NEUTRAL, linewidth=0.8)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.grid(False, axis="y")
    axes.grid(axis="x", color=PALE)
    axes.set_axisbelow(True)
    for y, row in enumerate(chart.rows):
        if row.text:
            axes.text(
                0.02 if row.blank else 1.03,
                y,
                row.text,
                transform=axes.get_yaxis_transform(),
                va="center",
            )
    if chart.legend:
        gap = 0.6 * _em() * (2 + max(map(len, _values(chart)), default=0))
        beside_values = axes.transAxes + ScaledTranslation(gap, 0, axes.figure.dpi_scale_trans)
        legend = axes.legend(
            [_key(mark) for mark in chart.legend.values()],
            [""] * len(chart.legend),  # given here, a name that starts with _ would be hidden
            handler_map={tuple: HandlerTuple(ndivide=None, pad=0)},
            loc="upper left",
            bbox_to_anchor=(1, 1),
            bbox_transform=beside_values,
            borderaxespad=0,
            frameon=False,
        )
        for text, name in zip(legend.get_texts(), chart.legend, strict=True):
            text.set(text=name, parse_math=False)


def _em() -> float:
    """In inches. A character is about 0.6 of this wide."""
    return matplotlib.rcParams["font.size"] / 72


def _values(chart: Chart) -> list[str]:
    """The texts to the right of the axes."""
    return [row.text for row in chart.rows if not row.blank]


def _key(mark: Bar | Interval) -> Artist | tuple[Artist, ...]:
    if isinstance(mark, Bar):
        return tuple(Patch(facecolor=colour, linewidth=0) for colour in mark.stripes)
    return Line2D([], [], **_marker(mark)) if mark.has_marker else Line2D([], [], color=mark.colour)


def _marker(mark: Interval) -> dict[str, Any]:
    return {
        "marker": _MARKERS[mark.marker],
        "markersize": 4.5,
        "linestyle": "none",
        "color": mark.colour,
        "markerfacecolor": "white" if mark.marker in _HOLLOW else mark.colour,
    }


def _cells(heatmap: Heatmap, axes: Axes) -> None:
    colours = np.array([[to_rgb(cell.colour) for cell in row] for row in heatmap.cells])
    axes.pcolormesh(*map(range, colours.shape[1::-1]), colours, edgecolors="white", linewidth=0.5)
    for y, row in enumerate(heatmap.cells):
        for x, cell in enumerate(row):
            axes.text(x, y, cell.text, color=INK, size="small", **_CENTRED)
    slanted: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(range(len(heatmap.columns)), heatmap.columns, parse_math=False, **slanted)
    axes.grid(False)
    axes.spines[:].set_visible(False)
