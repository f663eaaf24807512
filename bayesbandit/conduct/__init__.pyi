from .database import LedgerError as LedgerError
from .trial import Trial as Trial
