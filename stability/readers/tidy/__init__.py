"""From a table of any shape, with any column names, to one row for each answer."""
