from .columns import Columns as Columns
from .labelled import ArmPosterior as ArmPosterior
from .tables import fit as fit
from .tables import prior_predictive as prior_predictive
