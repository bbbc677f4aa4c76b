import tarfile
from collections import Counter

import pytest
from hypothesis import settings
from shared_data import shared_file

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    """No test here may reach GitHub or the hub, or touch the user's caches."""
    monkeypatch.setenv("STABILITY_MIRROR", str(tmp_path / "no-mirror"))
    monkeypatch.setenv("STABILITY_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def write(tmp_path):
    def write(name, text, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.fixture
def tally():
    """A study's sampled replies, as {"level level answer-or-status": count}."""

    def tally(study):
        rows = study.answers
        outcome = rows["answer"].astype(object).fillna(rows["status"].astype(object))
        counts = Counter()
        for levels, last, n in zip(
            rows[list(study.facets)].to_numpy(), outcome, study.weights, strict=True
        ):
            counts[" ".join([*levels, last])] += int(n)
        return dict(+counts)

    return tally


@pytest.fixture(scope="session")
def upstream_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("upstream")
    for name in ("mosaic", "petrov-personas", "muenker-mfq2"):
        with tarfile.open(shared_file(f"mirror/{name}.tar.xz")) as archive:
            archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def upstream(offline, upstream_folder, monkeypatch):
    """The authors' files can be downloaded."""
    monkeypatch.setenv("STABILITY_MIRROR", str(upstream_folder))
    return upstream_folder


@pytest.fixture
def toml(tmp_path):
    def write(text, name="own"):
        path = tmp_path / f"{name}.toml"
        path.write_text(text, "utf-8")
        return path

    return write
