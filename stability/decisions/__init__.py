"""Comparisons of models, and plans for the next study."""
