from .errors import BayesBanditError as BayesBanditError
from .errors import DataError as DataError
from .errors import DesignError as DesignError
from .errors import FitError as FitError
from .errors import InputError as InputError
from .errors import ModelError as ModelError
from .runner import Runner as Runner
