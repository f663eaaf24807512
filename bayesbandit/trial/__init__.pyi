from .analysis import Analysis as Analysis
from .analysis import analyse as analyse
from .design import Design as Design
from .simulation import Simulation as Simulation
from .simulation import simulate as simulate
