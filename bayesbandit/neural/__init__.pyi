from .ensemble import NeuralEnsemble as NeuralEnsemble
from .ensemble import NeuralLangevin as NeuralLangevin
from .last_layer import NeuralLinear as NeuralLinear
