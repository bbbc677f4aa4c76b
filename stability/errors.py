"""The errors and warnings that users meet, and the wording that their messages share."""

import shlex
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from importlib import import_module
from types import ModuleType

# The `stability` command sets this, so that a remedy names a flag and not a Python keyword.
ON_COMMAND_LINE = ContextVar("on_command_line", default=False)

_FLAGS = {"columns": "column", "roles": "role", "instruments": "instrument"}
_NEGATED_FLAGS = {"ordered": "--nominal", "shared": "--per-idea"}


class InputError(ValueError):
    """Input that cannot be analysed. The message names the cause and the remedy."""


class ConvergenceWarning(UserWarning):
    """Results were read from a fit that has not converged."""


def listing(values: Iterable[object], most: int = 8) -> str:
    """Quote the first few values, for a message."""
    quoted = [repr(str(value)[:60]) for value in values]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def setting(keyword: str, value: object = None) -> str:
    """A setting as this user would type it: `options=[1, 2]` in Python, or `--options 1,2`."""
    if not ON_COMMAND_LINE.get():
        return f"{keyword}=" + ("" if value is None else repr(value))
    flag = "--" + _FLAGS.get(keyword, keyword).replace("_", "-")
    if value is None or value is True:
        return flag
    if value is False:
        return _NEGATED_FLAGS[keyword]
    if isinstance(value, Mapping):
        return " ".join(setting(keyword, f"{name}={_typed(own)}") for name, own in value.items())
    return f"{flag} {shlex.quote(_typed(value))}"


def either(*, python: str, command_line: str) -> str:
    """A remedy that differs between Python and the command line by more than `setting` knows."""
    return command_line if ON_COMMAND_LINE.get() else python


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional package, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f'{purpose} needs an optional package ({error}). Run pip install ".[{extra}]" '
            "in your clone of llm-stability."
        ) from error


def _typed(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
