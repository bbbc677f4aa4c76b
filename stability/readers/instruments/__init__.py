"""Instruments and item tables, from files."""
