"""The sections of a report, each built from result tables."""
