"""Importing a library that only some readers need.

The one error that users' input can cause.
"""

from collections.abc import Iterable
from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """Input that cannot be analysed. The message names the cause and the remedy."""


def listing(values: Iterable[object], most: int = 8) -> str:
    """Quote the first few values, for a message."""
    quoted = [repr(str(value)[:60]) for value in values]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


class ConvergenceWarning(UserWarning):
    """Results were read from a fit that has not converged."""


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f'{purpose} needs an optional package ({error}). Run pip install ".[{extra}]" '
            "in your clone of llm-stability."
        ) from error
