"""Answers that outgrow memory, counted as their files are read."""
