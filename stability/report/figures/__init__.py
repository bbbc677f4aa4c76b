"""Figures, described once and drawn as HTML or by Matplotlib."""
