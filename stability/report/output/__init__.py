"""A report as a web page, as files for a paper, and in the terminal."""
