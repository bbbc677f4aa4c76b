"""Connecting to a Dask cluster."""

from typing import Any

from stability.errors import InputError, import_extra

_SECONDS_TO_CONNECT = 10


def connect(scheduler: str) -> Any:
    """A client of the scheduler at this address. Close it after use."""
    distributed = import_extra("distributed", "cluster", "A scheduler")
    try:
        return distributed.Client(scheduler, set_as_default=False, timeout=_SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler!r}. Give its address, as tcp://HOST:8786."
        ) from error
