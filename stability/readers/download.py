"""A published data set's files: fetched at a pinned commit, checked and cached."""

import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from urllib.parse import quote

from platformdirs import user_cache_dir

from stability._files import replacing
from stability.errors import InputError
from stability.readers.find_files import file_digest

GITHUB = "https://raw.githubusercontent.com"
TIMEOUT_SECONDS = 30

type Digest = Callable[[Path], str]


def cache_folder() -> Path:
    return Path(os.environ.get("STABILITY_CACHE") or user_cache_dir("llm-stability")).expanduser()


def fetch_files(
    name: str, repository: str, commit: str, files: Mapping[str, str], digest: Digest = file_digest
) -> dict[str, Path]:
    """The cached copy of each file, fetched if absent or damaged. `files` maps paths to SHA-256."""
    # Named by hash, since some upstream names hold characters that Windows refuses.
    folder = cache_folder() / repository
    paths = {file: folder / sha256 for file, sha256 in files.items()}
    stale = [file for file, path in paths.items() if not path.exists() or digest(path) != path.name]
    for file in _with_progress(name, stale) if stale else ():
        _fetch(f"{repository}/{commit}/{file}", paths[file], digest)
    return paths


def _with_progress(name: str, files: list[str]) -> Iterable[str]:
    from rich.console import Console  # slow to import, and a full cache does without
    from rich.progress import track

    console = Console(stderr=True)
    if console.is_terminal:
        return track(files, f"Downloading {name}", console=console, transient=True)
    console.print(f"Downloading {name} ({len(files)} file{'s' * (len(files) > 1)})")
    return files


def _fetch(location: str, target: Path, digest: Digest) -> None:
    import requests  # slow to import, too

    base = os.environ.get("STABILITY_MIRROR") or GITHUB
    remote = base.startswith(("http://", "https://"))
    address = f"{base.rstrip('/')}/{quote(location)}" if remote else Path(base, location)
    try:
        with replacing(target) as draft:
            if remote:
                response = requests.get(str(address), timeout=TIMEOUT_SECONDS)
                response.raise_for_status()
                draft.write_bytes(response.content)
            else:
                shutil.copyfile(Path(address).expanduser(), draft)
            if digest(draft) != target.name:
                raise InputError(
                    f"The download of {address} is corrupt: its SHA-256 is not the published "
                    "one, so it was discarded. Try again, or set STABILITY_MIRROR to a good copy."
                )
    except OSError as error:  # as are all of requests' own
        refusal = getattr(error, "response", None)
        reason = error.strerror or type(error).__name__
        raise InputError(
            f"Could not copy {address} into {target.parent} "
            f"({reason if refusal is None else f'HTTP {refusal.status_code}'}). Check the "
            "connection, set STABILITY_MIRROR to a folder or URL that holds "
            "OWNER/REPO/COMMIT/PATH, or set STABILITY_CACHE to a folder that you can write to."
        ) from error
