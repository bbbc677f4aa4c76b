"""Fresh runs: write a study file, preview it, run it, and read its replies again."""

import filecmp
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pandas as pd

from stability._files import replacing
from stability._toml import shipped
from stability.api.progress import asking_bar
from stability.collect.dry_run import Preview, preview
from stability.collect.run_notes import UNASKED
from stability.collect.run_state import RunState
from stability.collect.runner import ask, recover
from stability.collect.store import Store, open_store
from stability.collect.study_file.read import StudyFile, read_study_file
from stability.collect.to_study import tabulate
from stability.errors import InputError, listing, setting
from stability.study.study import Study

STORE, ANSWERS = "replies.sqlite", "answers.parquet"
EARLIER = ".earlier"  # hidden, so that reading the run's folder does not count answers twice


class IncompleteRunWarning(UserWarning):
    """Some calls have no reply yet. Running again asks for those."""


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """The state of a study after a run, counting the replies of earlier runs.

    Attributes
    ----------
    folder, answers_file, study
        The run's folder, the answers that it wrote there (None if none is valid), and their study.
    sent
        The requests made this time, with retries.
    statuses
        By `model`: the calls of each status, those `not asked`, and the `parse_rate`.
    settings
        What was in force: by `model` and `elicitation`, each `setting` of the requests, its
        `value`, and the number of `replies` that it gave.
    earlier_answers
        Where the answers file that this run replaced is kept, if it differed.
    complete, problems
        Whether every call has a reply, and the reasons if not.
    """

    folder: Path
    sent: int
    statuses: pd.DataFrame
    settings: pd.DataFrame
    earlier_answers: Path | None
    problems: tuple[str, ...]
    _study: Study | None

    @property
    def complete(self) -> bool:
        """Whether every call has a stored reply."""
        return not self.problems

    @property
    def answers_file(self) -> Path | None:
        """The saved study, if any reply held an answer."""
        return None if self._study is None else self.folder / ANSWERS

    @property
    def study(self) -> Study:
        """The answers so far. If there are none, an `InputError` says why."""
        if self._study is None:
            raise InputError(" ".join(self.problems))
        return self._study

    def __repr__(self) -> str:
        state = "complete" if self.complete else "INCOMPLETE"
        return f"<Run in {str(self.folder)!r}: {self.sent:,} requests sent; {state}>"


def write_study_file(path: str | Path = "study.toml", template: str = "starter") -> Path:
    """Write a study file to edit, and return its path.

    Parameters
    ----------
    path
        A file that does not exist yet.
    template
        `starter`, `mosaic`, `mosaic-extended` or `example`.
    """
    templates = shipped("study")
    if template not in templates:
        raise InputError(f"There is no template {template!r}. Use {listing(templates)}.")
    path = Path(path).expanduser()
    with _writing(path), path.open("xb") as file:
        file.write(templates[template].read_bytes())
    return path


def dry_run(study_file: str | Path, *, out: str | Path | None = None) -> Preview:
    """Show what `run` would send and spend. Needs no key or model.

    Parameters
    ----------
    study_file, out
        As in `run`.

    Returns
    -------
    Preview
        The tables `costs`, `models` and `prompts`.
    """
    file = read_study_file(study_file)
    path = _folder(file, out) / STORE
    with open_store(path if path.exists() else None, read_only=True) as store:
        return preview(file, store)


def run(
    study_file: str | Path,
    *,
    out: str | Path | None = None,
    max_calls: int | None = None,
    wait: bool = True,
    progress: bool = True,
) -> Run:
    """Make every call of a study file that has no stored reply, and write the answers.

    Parameters
    ----------
    study_file
        The TOML file that names the models, items and ways of asking.
    out
        The run's folder; by default NAME-run, beside NAME.toml.
    max_calls
        A cap on this run's requests, with retries, in place of the study file's.
    wait
        Wait for batches to end. If False, submit them and collect only those that have ended.
    progress
        Show a progress bar.

    Returns
    -------
    Run
        With an IncompleteRunWarning unless it is `complete`.
    """
    if max_calls is not None and max_calls < 1:
        raise InputError(f"{setting('max_calls', max_calls)} allows no call. Give 1 or more.")
    file = read_study_file(study_file)
    folder = _folder(file, out)
    if (folder / ANSWERS).exists() and not (folder / STORE).exists():
        raise InputError(f"{folder / ANSWERS} is not from a run. Change {setting('out')}.")
    with _writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    with open_store(folder / STORE) as store:
        with asking_bar(visible=progress) as watch:
            state = RunState(store, max_calls or file.settings.max_calls, watch, wait)
            ask(file, state)
        stops = [f"{name} was stopped. {reason}" for name, reason in state.stopped.items()]
        stops += [
            f"{n:,} calls to {name} wait in batches." for name, n in (+state.in_batches).items()
        ]
        return _concluded(file, store, folder, state.sent, stops, capped=state.capped)


def reparse(study_file: str | Path, *, out: str | Path | None = None) -> Run:
    """Write the answers again from the stored replies, with today's parser. Asks nothing.

    Parameters
    ----------
    study_file, out
        As in `run`, which also returns a `Run`.
    """
    file = read_study_file(study_file)
    folder = _folder(file, out)
    if not (folder / STORE).is_file():
        raise InputError(f"{folder} holds no replies. Run the study, or set {setting('out')}.")
    with open_store(folder / STORE) as store:
        recover(file, store)
        return _concluded(file, store, folder, 0, [], capped=False)


def _folder(file: StudyFile, out: str | Path | None) -> Path:
    return file.path.with_name(f"{file.path.stem}-run") if out is None else Path(out).expanduser()


def _concluded(
    file: StudyFile, store: Store, folder: Path, sent: int, stops: list[str], *, capped: bool
) -> Run:
    study, tally = tabulate(file, store)
    problems = stops + [f"A call to {name} failed. {text}" for name, text in tally.errors.items()]
    if missing := tally.count(UNASKED, "error"):
        cap = f"The cap of {sent:,} calls was reached. " * capped
        problems.append(f"{cap}Calls without a reply: {missing:,}. Run again to make just those.")
    statuses, earlier = tally.table(), None
    for row in statuses.query("truncated > 0 and valid + refusal + unparsed == 0").itertuples():
        problems.append(f"Every reply of {row.model} was cut off. Raise its max_tokens.")
    if study is None:
        problems.append(f"No reply holds an answer. Their texts are in {folder / STORE}.")
        if (folder / ANSWERS).exists():
            problems.append(f"{folder / ANSWERS} is from an earlier run, and was left as it was.")
    else:
        earlier = _write_answers(study, folder / ANSWERS)
    if problems:
        warnings.warn(" ".join(problems), IncompleteRunWarning, stacklevel=3)
    return Run(folder, sent, statuses, tally.settings(), earlier, tuple(problems), study)


def _write_answers(study: Study, path: Path) -> Path | None:
    """Returns where the file that stood there is kept, unless it held the same."""
    kept = None
    with _writing(path), replacing(path) as draft:
        study.save(draft)
        if path.exists() and not filecmp.cmp(path, draft, shallow=False):
            names = (path.parent / EARLIER / f"answers-{n}.parquet" for n in count(1))
            kept = next(name for name in names if not name.exists())
            kept.parent.mkdir(exist_ok=True)
            shutil.copy2(path, kept)
    return kept


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path} ({error.strerror}). Choose another.") from error
