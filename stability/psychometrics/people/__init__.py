"""People as the reference for models' answers."""
