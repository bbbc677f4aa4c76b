"""How items and subscales covary across respondents."""
