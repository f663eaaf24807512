from .jax_model import JaxModel as JaxModel
