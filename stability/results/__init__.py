"""A fit, the tables that are read from it, and its file."""
