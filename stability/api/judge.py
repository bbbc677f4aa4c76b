"""Asking a judge about the replies that the parser could not read."""

from pathlib import Path

from stability.api.progress import asking_bar
from stability.collect.judge import judged, read_judge_file
from stability.collect.store import open_store
from stability.study.study import Study


def judge_replies(study: Study, judge: str | Path, *, progress: bool = True) -> Study:
    """Have a model read the unparsed replies. Refusals and cut-off replies stay as they are.

    The judge is sent each reply with its question and options, but not its model or profile.

    Parameters
    ----------
    study
        Its answers must have been parsed from free text, by `read` or `run`.
    judge
        A TOML file whose table `[judge]` names a model as a study file does. The judge's replies
        are stored beside it, NAME.sqlite for NAME.toml, so none is paid for twice.
    progress
        Show a progress bar.

    Returns
    -------
    Study
        The answers that the judge found have "judge" in the column `read_by`, and a note counts
        them. If any call fails there is an InputError, and calling again resumes.
    """
    path = Path(judge).expanduser()
    file = read_judge_file(path)
    with open_store(path.with_suffix(".sqlite")) as store, asking_bar(visible=progress) as watch:
        return judged(study, file, store, watch)
