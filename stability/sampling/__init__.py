"""From a log density to converged draws."""
