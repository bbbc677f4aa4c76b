"""Names in any script are drawn, or their absence is announced."""

import io

import pandas as pd
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib.figure import Figure

import stability as st
from stability.report.figures import fonts, to_matplotlib
from stability.report.figures.chart import Axis, Chart, Row

NAME = "通义"


@pytest.fixture
def chinese_font(tmp_path):
    builder, glyphs = FontBuilder(1000), [".notdef", "tong", "yi"]
    builder.setupGlyphOrder(glyphs)
    builder.setupCharacterMap(dict(zip(map(ord, NAME), glyphs[1:], strict=True)))
    builder.setupGlyf({name: TTGlyphPen(None).glyph() for name in glyphs})
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "Two Signs", "styleName": "Regular", "psName": "Two"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(tmp_path / "two.ttf")
    return str(tmp_path / "two.ttf")


@pytest.mark.filterwarnings("error")  # Matplotlib warns of each glyph that it draws as a box.
def test_an_installed_font_draws_what_the_usual_one_lacks(chinese_font, tmp_path, monkeypatch):
    (tmp_path / "broken.ttf").write_text("no font")
    monkeypatch.setattr(fonts, "_installed", lambda: [str(tmp_path / "broken.ttf"), chinese_font])
    frame = pd.DataFrame({"model": NAME, "idea": list("aabb"), "answer": [1, 2, 2, 2]})
    axes = st.plot_metrics(st.Study.from_frame(frame, options=[1, 2]), ax=Figure().gca())
    for kind in ("png", "pdf"):
        axes.figure.savefig(io.BytesIO(), format=kind)
    assert axes.get_yticklabels()[0].get_fontfamily()[-1] == "Two Signs"


def test_without_such_a_font_one_warning_names_the_characters(tmp_path, monkeypatch):
    monkeypatch.setattr(fonts, "_installed", list)
    with pytest.warns(UserWarning, match="No installed font has '义', '通'") as caught:
        to_matplotlib.save(Chart([Row(NAME)], Axis("x")), tmp_path / "a.svg", tmp_path / "a.pdf")
    assert len(caught) == 1
