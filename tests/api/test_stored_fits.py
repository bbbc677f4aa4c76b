"""Fits that users stored must open in every later release. Never regenerate these files."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import stability as st

VERSION_1 = Path(__file__).parent / "files" / "version-1.nc"


@pytest.mark.filterwarnings("ignore::stability.ConvergenceWarning")
def test_a_version_1_fit_opens_whole():
    fit = st.load_fit(VERSION_1)
    assert (len(fit.study.answers), fit.spec.name, fit.seed) == (36, "two-way", 1)
    model = fit.decomposition().query("term == 'model'")
    assert list(model["mean"]) == pytest.approx([0.04206866570654491, 0.012785541985018772])
    two_way = replace(st.load_spec("two-way"), literal_design=True)
    assert fit.spec == replace(two_way, description=fit.spec.description)
    stored = xr.load_datatree(VERSION_1, engine="h5netcdf")["posterior"]
    draws = fit.idata["category"]["posterior"]
    np.testing.assert_array_equal(draws["uncorrected_variance"], stored["variance"])
    assert set(fit.checks()["scale"]) == set(fit.per_model()["scale"]) == {"category", "score"}


def test_a_later_format_is_refused(tmp_path):
    tree = xr.load_datatree(VERSION_1, engine="h5netcdf")
    tree.attrs["format_version"] = 3
    tree.to_netcdf(tmp_path / "fit.nc", engine="h5netcdf")
    with pytest.raises(st.InputError, match="newer"):
        st.load_fit(tmp_path / "fit.nc")


def test_a_file_that_is_no_fit_is_refused(tmp_path):
    (tmp_path / "fit.nc").write_text("model,answer")
    with pytest.raises(st.InputError, match="not a readable fit"):
        st.load_fit(tmp_path / "fit.nc")


@pytest.fixture
def saved_again(tmp_path):
    st.load_fit(VERSION_1).save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


def rewritten(path, change):
    tree = xr.load_datatree(path, engine="h5netcdf")
    tree["effects"] = change(tree["effects"].to_dataset())
    tree.to_netcdf(path, engine="h5netcdf")
    return path


@pytest.mark.filterwarnings("ignore::stability.ConvergenceWarning")
def test_a_migrated_fit_is_saved_whole_and_its_draws_are_found_by_label(saved_again):
    reversed_ideas = rewritten(saved_again, lambda tables: tables.isel(idea=slice(None, None, -1)))
    old, new = st.load_fit(VERSION_1), st.load_fit(reversed_ideas)
    for table in ("decomposition", "per_idea"):
        pd.testing.assert_frame_equal(getattr(new, table)(), getattr(old, table)())


def test_draws_for_other_levels_are_refused(saved_again):
    renamed = rewritten(saved_again, lambda t: t.assign_coords(idea=t["idea"].astype(str) + "!"))
    with pytest.raises(st.InputError, match="other levels of 'idea'"):
        st.load_fit(renamed)


@pytest.mark.parametrize("start", [0.1, 0.3, 0.5])
def test_a_half_zeroed_fit_is_refused(saved_again, start):
    content = bytearray(saved_again.read_bytes())
    first, count = int(start * len(content)), len(content) // 2 - 1
    content[first : first + count] = bytes(count)
    saved_again.write_bytes(content)
    with pytest.raises(st.InputError, match="damaged"):
        st.load_fit(saved_again)


@pytest.mark.filterwarnings("ignore::stability.ConvergenceWarning")
def test_a_version_1_fit_of_a_long_scale_keeps_its_categories_and_its_ordinal_scores():
    """Release 0.1.0 fitted random answers on scales of 13, 3 and 4 points, and gave these means."""
    fit = st.load_fit(Path(__file__).parent / "files" / "version-1-mixed.nc")
    noise = fit.decomposition().query("term == 'noise'").set_index("scale")["mean"]
    stored = {"category": 0.804552, "score": 0.257599, "score[u and 1 more]": 0.750755}
    assert noise[list(stored)].to_dict() == pytest.approx(stored, abs=1e-6)
    assert len(fit.posteriors) == 6


@pytest.mark.filterwarnings("ignore::stability.ConvergenceWarning")
def test_a_version_1_fit_keeps_the_facets_that_its_audit_joined(tmp_path):
    """Release 0.1.0 fitted a side experiment, and 29 of 30 conditions, and gave these means."""
    opened = st.load_fit(Path(__file__).parent / "files" / "version-1-joined.nc")
    assert {"side experiment", "incomplete"} <= set(st.audit(opened.study)["kind"])
    assert "joint" not in set(st.audit(opened.study)["kind"])
    opened.save(tmp_path / "fit.nc")
    stored = {"model+elicitation": 0.045519, "perturbation+profile": 0.019269, "residual": 0.878992}
    for fit in (opened, st.load_fit(tmp_path / "fit.nc")):
        means = fit.decomposition().set_index("term")["mean"]
        assert means[list(stored)].to_dict() == pytest.approx(stored, abs=1e-6)
        assert fit.posterior("answered").model.design.shape == (3, 2, 29)
        assert "side experiment" not in set(fit.audit()["kind"])


@pytest.mark.parametrize("part", [0, 0.3, 0.7, 0.9999])
def test_a_disk_that_fills_during_a_save_raises_and_keeps_the_earlier_file(part, tmp_path):
    resource = pytest.importorskip("resource")
    fit, path = st.load_fit(VERSION_1), tmp_path / "fit.nc"
    fit.save(path)
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(part * len(before)), limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            fit.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == before
