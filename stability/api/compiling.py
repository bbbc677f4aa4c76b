"""A head start for the first fit on a machine."""

from stability.sampling import compile_ahead


def compile_meanwhile(*, numeric: bool = False) -> None:
    """Call this before reading a study that will be fitted."""
    compile_ahead.begin("normal" if numeric else "multinomial")
