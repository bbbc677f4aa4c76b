"""Other tools' result files, each turned into a table that the general reader understands."""
