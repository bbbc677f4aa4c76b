"""Subscale scores, their reliability and correlations, and human norms."""
