from .columns import Columns as Columns
from .labelled import ArmPosterior as ArmPosterior
