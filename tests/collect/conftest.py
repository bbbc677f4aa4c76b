import sqlite3
import tarfile
from contextlib import closing

import pandas as pd
import pytest
from collect.loopback import Server, study_text
from shared_data import shared_file


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def study_file(server, tmp_path):
    def write(**parts):
        (tmp_path / "study.toml").write_text(study_text(server.url, **parts), "utf-8")
        return tmp_path / "study.toml"

    return write


@pytest.fixture
def stored(tmp_path):
    """The store's replies, read without the product."""

    def read(folder=tmp_path / "study-run"):
        with closing(sqlite3.connect(folder / "replies.sqlite")) as connection:
            return pd.read_sql("SELECT * FROM replies", connection)

    return read


@pytest.fixture
def mosaic(tmp_path, monkeypatch):
    """MOSAIC's files, as a mirror that the instruments load from."""
    with tarfile.open(shared_file("mirror/mosaic.tar.xz")) as archive:
        archive.extractall(tmp_path / "mirror", filter="data")
    monkeypatch.setenv("STABILITY_MIRROR", str(tmp_path / "mirror"))
    monkeypatch.setenv("STABILITY_CACHE", str(tmp_path / "cache"))
    return tmp_path / "mirror"
