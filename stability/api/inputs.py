"""From the command line's INPUT and settings to what a report describes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stability.errors import InputError, setting
from stability.published.load import load
from stability.published.registry import registry
from stability.readers.read import read
from stability.study.options import split_options
from stability.study.study import Study

if TYPE_CHECKING:  # it loads SciPy, which `open_input` does without
    from stability.report.tables import Description

_FOR_FILES = ("wide", "parse", "markers", "encoding")


def describe_input(
    text: str,
    out: Path,
    *,
    where: Mapping[str, Sequence[str]],
    refusal_as_option: bool,
    attributes: Sequence[str],
    norms: str | None,
    seed: int | None,
    **keywords: Any,
) -> "Description":
    """Read the study and its side tables, unless a report in `out` would overwrite one."""
    from stability.psychometrics.side_tables import read_attributes, read_norms
    from stability.report.output.folder import protect_inputs
    from stability.report.tables import Description

    inputs = (text, keywords["items"], norms, *attributes)
    protect_inputs(out, [Path(given).expanduser() for given in inputs if given])
    study = open_input(text, **keywords)
    for facet, texts in where.items():
        study = study.select(**{facet: [n for t in texts for n in levels_named(t, study, facet)]})
    return Description(
        study.with_refusal_as_option() if refusal_as_option else study,
        attributes=[read_attributes(file, encoding=keywords["encoding"]) for file in attributes],
        norms=None if norms is None else read_norms(norms, encoding=keywords["encoding"]),
        seed=Description.seed if seed is None else seed,
    )


def open_input(text: str, **keywords: Any) -> Study:
    """Open a data set's name, or anything that `read` takes, with the keywords of `read`."""
    if text not in registry() or Path(text).is_file():
        return read(text, **keywords)
    if given := [setting(name) for name in _FOR_FILES if keywords.pop(name, None)]:
        raise InputError(f"{given[0]} is for your own files, and {text} is a data set. Drop it.")
    return load(text, **keywords)


def levels_named(text: str, study: Study, facet: str) -> list[str]:
    """The levels in `a,b`. Text that is itself a level is not split, so one may hold a comma."""
    levels = study.answers[facet].cat.categories if facet in study.facets else ()
    return [text] if text in levels else split_options(text)
