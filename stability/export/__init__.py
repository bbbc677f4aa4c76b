"""Our models in PyMC and Bambi."""
