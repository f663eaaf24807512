"""An agent's arms: their names, which are retired, and the limits on their shares."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np

from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.core.checks import check_count, check_number
from bayesbandit.core.errors import InputError, listed, suggest

type Arm = str | int | float
type Limit = float | Mapping[Any, float]

MOST_ARMS = 100_000


def arm_names(arms: Any) -> tuple[Arm, ...]:
    """Names as plain text or numbers. A count gives 0, 1, 2 and so on."""
    if isinstance(arms, Integral):
        return tuple(range(check_count("The number of arms", arms, MOST_ARMS)))
    if isinstance(arms, str | set | frozenset) or not isinstance(arms, Iterable):
        raise InputError(f"The arms must be a list of names, or a count, not {arms!r}.")
    names = tuple(arm.item() if isinstance(arm, np.generic) else arm for arm in arms)
    check_count("The number of arms", len(names), MOST_ARMS)
    for name in names:
        if not isinstance(name, str | Real) or name != name:
            raise InputError(f"An arm's name must be text or a number, not {name!r}.")
    if min(len(set(names)), len(set(map(str, names)))) < len(names):
        raise InputError(f"Each arm needs a name of its own, not {listed(names)}.")
    return names


def _listed(arms: Any) -> list[Any]:
    arms = arms.tolist() if hasattr(arms, "tolist") else arms
    if type(arms) is list:
        return arms
    return [arms] if isinstance(arms, str) or not isinstance(arms, Iterable) else list(arms)


@dataclass(frozen=True)
class Roster:
    """Arms are slots that are only ever appended."""

    arms: tuple[Arm, ...]
    retired: tuple[Arm, ...] = ()
    min: Limit = 0.0
    max: Limit = 1.0

    def __post_init__(self) -> None:
        for name in ("min", "max"):
            if hasattr(limit := getattr(self, name), "items"):
                object.__setattr__(self, name, dict(limit.items()))
        if (self.floor > self.cap).any():
            raise InputError(
                f"The arm {self.arms[np.argmax(self.floor > self.cap)]!r} has a min above its max."
            )
        self.offered(None)

    @cached_property
    def texts(self) -> tuple[str, ...]:
        return tuple(map(str, self.arms))

    @cached_property
    def floor(self) -> Floats:
        return self._by_arm("min", self.min, 0.0)

    @cached_property
    def cap(self) -> Floats:
        return self._by_arm("max", self.max, 1.0)

    @cached_property
    def active(self) -> Mask:
        active = np.ones(len(self.arms), bool)
        active[self.slots(self.retired)] = False
        return active

    @cached_property
    def limited(self) -> bool:
        return bool((self.floor > 0).any() or (self.cap < 1).any())

    def slots(self, arms: Any) -> Ints:
        """The slots of one arm or of many."""
        try:
            return np.fromiter(map(self._slots.__getitem__, _listed(arms)), np.int64)
        except KeyError as error:
            raise InputError(
                f"There is no arm {error.args[0]!r}. {suggest(error.args[0], self.arms)}"
            ) from None
        except TypeError:
            raise InputError("Arms must be given as a flat list of their names.") from None

    def offered(self, available: Any) -> Mask:
        """The arms that one request may get. Retired arms are never among them."""
        mask = self.active
        if available is not None:
            names = _listed(available)
            if isinstance(available, dict) or not {bool, np.bool_}.isdisjoint(map(type, names)):
                raise InputError("available must list the arms' names, not True and False.")
            mask = np.zeros(len(mask), bool)
            mask[self.slots(names)] = True
            mask &= self.active
        if not np.count_nonzero(mask):
            raise InputError("That leaves no arm to choose.")
        if self.limited and (least := self.floor @ mask) > 1 + 1e-9:
            raise InputError(f"The arms' min shares would add up to {least:g}, which is more than 1.")
        if self.limited and (most := self.cap @ mask) < 1 - 1e-9:
            raise InputError(
                f"The max shares of the arms on offer would add up to {most:g}, which is less than 1."
            )
        return mask

    @cached_property
    def _slots(self) -> dict[Arm, int]:
        return {arm: slot for slot, arm in enumerate(self.arms)}

    def _by_arm(self, name: str, limit: Limit, default: float) -> Floats:
        if not isinstance(limit, Mapping):
            return np.full(len(self.arms), check_number(name, limit, 0, 1))
        values = np.full(len(self.arms), default)
        values[self.slots(list(limit))] = [check_number(name, value, 0, 1) for value in limit.values()]
        return values
