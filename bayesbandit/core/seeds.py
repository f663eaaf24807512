"""Seeds, and the purposes that keep one seed's streams apart."""

import secrets
from enum import IntEnum
from numbers import Integral

from bayesbandit.core.errors import InputError


class Purpose(IntEnum):
    """What random numbers are for. The values are part of every seed's meaning and never change."""

    ASSIGNMENT = 0
    OUTCOME = 1
    INFERENCE = 2
    COVARIATES = 3
    TRUTH = 4
    TIMING = 5


def resolve_seed(seed: int | None) -> int:
    """The seed, checked, or a fresh one that is short enough to copy from a report."""
    if seed is None:
        return secrets.randbelow(2**32)
    if isinstance(seed, bool) or not isinstance(seed, Integral) or not 0 <= seed < 2**63:
        raise InputError(f"The seed must be a whole number from 0 to 2**63 - 1, not {seed!r}.")
    return int(seed)
