import hashlib
import subprocess
import sys
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pytest

from stability.errors import InputError
from stability.published.load import datasets, load
from stability.readers.download import fetch_files

NAME, TEXT = "data/model 1#.csv", "answers"
SOURCE = ("toy", "me/toy", "abc", {NAME: hashlib.sha256(TEXT.encode()).hexdigest()})


@pytest.fixture(params=["folder", "url"])
def upstream(request, write, tmp_path, monkeypatch):
    """The one file of a mirror, which is a folder or is served on loopback."""
    file = write(f"mirror/me/toy/abc/{NAME}", TEXT)
    monkeypatch.setenv("STABILITY_MIRROR", str(tmp_path / "mirror"))
    if request.param == "url":
        handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "mirror")
        server = HTTPServer(("127.0.0.1", 0), handler)
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        request.addfinalizer(server.server_close)
        request.addfinalizer(server.shutdown)
        monkeypatch.setenv("STABILITY_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
    return file


def test_the_cache_works_offline(upstream):
    fetch_files(*SOURCE)
    upstream.unlink()
    assert fetch_files(*SOURCE)[NAME].read_text() == TEXT


def test_a_corrupt_download_is_refused_and_not_kept(upstream, tmp_path):
    upstream.write_text(TEXT[:-1])
    with pytest.raises(InputError, match=r"is corrupt.*STABILITY_MIRROR"):
        fetch_files(*SOURCE)
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_a_damaged_cache_is_fetched_again(upstream):
    fetch_files(*SOURCE)[NAME].write_text("damaged")
    assert fetch_files(*SOURCE)[NAME].read_text() == TEXT


def test_a_missing_file_is_explained(upstream):
    upstream.unlink()
    with pytest.raises(InputError, match=r"HTTP 404|No such file"):
        fetch_files(*SOURCE)


def test_the_registry():
    table = datasets().set_index("name")
    assert list(table) == ["citation", "licence", "design", "size"]
    assert table.loc["costa-mfq", "size"] == 545_400
    with pytest.raises(InputError, match="Choose from 'costa-mfq'"):
        load("costa")


def test_importing_sources_loads_nothing_heavy():
    heavy = "{'pymc', 'scipy', 'requests', 'datasets', 'inspect_ai'} & set(sys.modules)"
    code = f"import sys, stability.api.inputs; sys.exit(str({heavy}) if {heavy} else 0)"
    subprocess.run([sys.executable, "-c", code], check=True)
