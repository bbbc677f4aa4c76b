"""The page as Chromium lays it out on a phone."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import stability as st
from stability.report.headline import Headline
from stability.report.output.folder import write_files
from stability.report.tables import Description

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on the PATH")

PHONE = 390  # pixels
HOSTILE = ['"><img src=x.png>', "</label><script src=x.js></script>"]

# A window cannot be as narrow as a phone, but a frame can.
PROBE = """<!DOCTYPE html><meta charset="utf-8"><pre id="found"></pre><script>
function inspect(frame) {
  const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  all("details").forEach(table => table.open = true);
  const box = element => element.getBoundingClientRect();
  return {
    width: page.documentElement.scrollWidth,
    requests: frame.contentWindow.performance.getEntriesByType("resource").map(r => r.name),
    fetching: all("script, link, [src], [href]").map(element => element.outerHTML),
    labels: all("label").map(label => label.textContent),
    tracks: all(".row .track").map(track => box(track).width),
    bars: all(".opening .bar").map(bar => box(bar).width / box(bar.parentNode).width),
  };
}
onload = () => {
  found.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(inspect));
};
</script>"""


def crowded_study(count, subscales=()):
    """Two of its 33 models have hostile names. Other names are long, with nowhere to break."""
    models = [*HOSTILE, *(f"{'organisation_' * 6}{n}{'_instruct' * 6}" for n in range(31))]
    ideas = [f"{n}{'question' * 20}" for n in range(count)]
    names = ["model", "idea", "perturbation", "repeat"]
    frame = pd.MultiIndex.from_product([models, ideas, [0, 1], [0, 1]], names=names).to_frame(False)
    frame["answer"] = np.random.default_rng(1).choice([1, 2, 3, np.nan], len(frame))
    items = pd.DataFrame({"idea": ideas, "subscale": subscales}) if subscales else None
    return st.Study.from_frame(frame, options=[1, 2, 3], items=items)


@pytest.fixture(scope="module")
def pages(tmp_path_factory, plain_fit, plain_estimates):
    folder = tmp_path_factory.mktemp("browser")
    reports = {
        "crowded": st.write_report(crowded_study(500), folder / "crowded"),
        "keyed": st.write_report(crowded_study(9, [*HOSTILE, "care" * 30] * 3), folder / "keyed"),
        "fitted": write_files(folder / "fitted", Description(plain_fit.study), plain_estimates),
    }
    frames = (
        f'<iframe width="{PHONE}" srcdoc="{html.escape(file.read_text("utf-8"))}"></iframe>'
        for file in reports.values()
    )
    probe = folder / "probe.html"
    probe.write_text(PROBE + "".join(frames), "utf-8")
    flags = ["--headless", "--disable-background-networking", "--hide-scrollbars", "--dump-dom"]
    flags += ["--no-sandbox"] * (os.name == "posix" and os.geteuid() == 0)
    command = [CHROMIUM, *flags, f"--user-data-dir={folder / 'profile'}", probe.as_uri()]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    found = re.search(r'<pre id="found">(.*?)</pre>', shown.stdout)[1]
    return dict(zip(reports, json.loads(html.unescape(found)), strict=True))


def test_nothing_overflows_a_phone_or_crowds_out_the_plots(pages):
    for page in pages.values():
        assert page["width"] <= PHONE
        assert min(page["tracks"]) > PHONE / 4


def test_nothing_is_fetched_and_hostile_names_stay_text(pages):
    for page in pages.values():
        assert page["requests"] == page["fetching"] == []
    for name in ("crowded", "keyed"):
        assert set(HOSTILE) <= set(pages[name]["labels"])


def test_bars_are_as_long_as_their_shares(pages, plain_estimates):
    page, shares = pages["fitted"], Headline(plain_estimates).shares["mean"]
    lengths = np.array(page["bars"])
    np.testing.assert_allclose(lengths / lengths.sum(), shares, atol=0.005)
