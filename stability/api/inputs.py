"""From the command line's INPUT and settings to a study, and to what a report describes."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stability.errors import InputError, setting
from stability.published.load import load
from stability.published.registry import registry
from stability.readers.read import read
from stability.readers.readings import with_readings
from stability.study.study import Study

if TYPE_CHECKING:  # it loads SciPy, which `open_input` does without
    from stability.report.tables import Description

_FOR_FILES = ("ignore", "missing", "records", "wide", "parse", "markers", "encoding")


def study_for(
    out: Path | None,
    text: str,
    *,
    judge: str | None,
    refusal_as_option: bool,
    **keywords: Any,
) -> Study:
    """Read a command's study, unless its results in `out` would overwrite an input."""
    _protect(out, text, keywords["items"], keywords["readings"], judge)
    study = open_input(text, **keywords)
    if judge:
        from stability.api.judge import judge_replies

        study = judge_replies(study, judge)
    return study.with_refusal_as_option() if refusal_as_option else study


def description_for(
    out: Path,
    study: Study,
    *,
    attributes: Sequence[str],
    respondents: Sequence[str] | None,
    norms: str | None,
    people: str | None,
    missing: Sequence[str],
    seed: int | None,
    encoding: str | None,
) -> "Description":
    """The study with its side tables, unless a report in `out` would overwrite one."""
    from stability.psychometrics.people.table import read_people
    from stability.psychometrics.side_tables import read_attributes, read_norms
    from stability.report.tables import Description

    _protect(out, norms, people, *attributes)
    table = (
        None if people is None else read_people(people, study, missing=missing, encoding=encoding)
    )
    return Description(
        study,
        attributes=[read_attributes(file, study.facets, encoding=encoding) for file in attributes],
        norms=None if norms is None else read_norms(norms, encoding=encoding),
        respondents=respondents,
        people=table,
        seed=Description.seed if seed is None else seed,
    )


def open_input(text: str, **keywords: Any) -> Study:
    """Open a data set's name, or anything that `read` takes, with the keywords of `read`."""
    if text not in registry() or Path(text).is_file():
        return read(text, **keywords)
    if given := [setting(name) for name in _FOR_FILES if keywords.pop(name, None)]:
        raise InputError(f"{given[0]} is for your own files, and {text} is a data set. Drop it.")
    where, readings = keywords.pop("where", None) or {}, keywords.pop("readings", None)
    keywords.pop("scheduler", None)  # No data set outgrows memory.
    study = load(text, **keywords)
    return (study if readings is None else with_readings(study, readings)).select(**where)


def _protect(out: Path | None, *inputs: str | None) -> None:
    from stability.report.output.folder import protect_inputs

    if out is not None:
        protect_inputs(out, [Path(given).expanduser() for given in inputs if given])
