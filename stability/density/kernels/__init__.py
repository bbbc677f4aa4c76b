"""The log densities and their gradients, compiled by Numba and cached."""
