"""Ready reward models in plain PyMC or JAX, to use by name or to read and copy."""
