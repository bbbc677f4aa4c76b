"""Signed effects, from cells that differ in one facet alone. Nothing here needs a sampler."""
