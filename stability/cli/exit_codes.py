"""The exit codes of the `stability` command."""

BAD_INPUT, NOT_CONVERGED, INTERRUPTED = 2, 3, 130
