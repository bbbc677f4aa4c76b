"""The exit codes of the `stability` command."""

BAD_INPUT, NOT_CONVERGED, INTERRUPTED = 2, 3, 130
WORSE = 4  # compare found a model credibly worse than the named one
