"""Which calls a study file asks for."""
