"""The values that an outcome may take."""

from enum import Enum

import numpy as np

from bayesbandit.core.arrays import Floats, Mask

# Squares of larger values overflow in sums.
LARGEST_OUTCOME = 1e100


class Support(Enum):
    """Each value completes the sentence "The outcome must be …"."""

    BINARY = "0 or 1"
    COUNT = "a whole number, 0 or more"
    POSITIVE = "a number above 0"
    REAL = "a finite number"

    def holds(self, values: Floats) -> Mask:
        finite = np.abs(values) <= LARGEST_OUTCOME
        match self:
            case Support.BINARY:
                return np.asarray((values == 0) | (values == 1))
            case Support.COUNT:
                return np.asarray(finite & (values >= 0) & (values == np.floor(values)))
            case Support.POSITIVE:
                return finite & (values > 0)
        return finite
