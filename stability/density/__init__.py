"""The log posterior density of a model, its gradient and its predictions."""
