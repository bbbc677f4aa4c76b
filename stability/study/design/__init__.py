"""The cells of a study, and how its facets cross and nest."""
