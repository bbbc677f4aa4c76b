"""What is read from a posterior: shares, checks and simulations."""
