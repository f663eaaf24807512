"""Finding where a simulated chance meets a target, with as few trials as will do.

A chance is close to linear in its setting on the probit scale, so Newton steps home in quickly. Each stage has
four times the trials of the last, and the costliest is usually run only once. All runs share their random
numbers, which keeps differences between settings clear of noise.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

type Measure = Callable[[float, int], float]
"""The chance at a setting, from so many trials. It rises with the setting."""

NORMAL = NormalDist()
Z_95 = NORMAL.inv_cdf(0.975)
_FEWEST_EVENTS, _EVENTS_FOR_A_SLOPE = 15, 100
_SLOPE_REACH = 0.25
_MOST_STEPS = 25
# A step of this many standard errors is short enough to take on trust.
_TRUSTED_ERRORS = 6.0


class Found(NamedTuple):
    setting: float
    slope: float
    """Of the chance's probit."""
    at_limit: int = 0
    """−1 or 1 where the aim lies beyond the lowest or the highest setting."""
    chance: float = math.nan
    """What was seen at that limit."""


@dataclass(frozen=True)
class Search:
    aim: float
    low: float
    high: float
    slope: float
    """A first guess, for the chance's probit."""
    safe_side: int
    """Where the chance jumps over the aim, as it does in small trials: −1 settles below it, and 1 above."""

    def solve(self, measure: Measure, start: Found, replicates: int, fewest: int = 0) -> Found:
        """`fewest` skips the stages below so many trials, for a start that is already close."""
        found, stages = (
            start,
            [count for count in self.stages(replicates) if count >= min(fewest, replicates)],
        )
        ample = [count for count in stages[:-1] if count * min(self.aim, 1 - self.aim) >= _EVENTS_FOR_A_SLOPE]
        for count in stages:
            found = self._at_stage(measure, found, count)
            if found.at_limit and abs(self._excess(found.chance, count)) > 4 * self.probit_error(count):
                break
            if count in ample[:1] and not found.at_limit:
                found = found._replace(slope=self._slope_at(measure, found.setting, count))
        return found

    def stages(self, replicates: int) -> list[int]:
        counts = [replicates]
        while counts[-1] // 4 * min(self.aim, 1 - self.aim) >= _FEWEST_EVENTS:
            counts.append(counts[-1] // 4)
        return counts[::-1]

    def corrected(self, found: Found, chance: float, replicates: int, boldness: float = 1.0) -> Found:
        """One Newton step from a setting at which this chance was seen."""
        step = -self._excess(chance, replicates) / found.slope * boldness
        return Found(min(max(found.setting + step, self.low), self.high), found.slope)

    def probit_error(self, replicates: int) -> float:
        return math.sqrt(self.aim * (1 - self.aim) / replicates) / NORMAL.pdf(NORMAL.inv_cdf(self.aim))

    def _excess(self, chance: float, replicates: int) -> float:
        half = 0.5 / replicates
        return NORMAL.inv_cdf(min(max(chance, half), 1 - half)) - NORMAL.inv_cdf(self.aim)

    def _slope_at(self, measure: Measure, setting: float, replicates: int) -> float:
        reach = _SLOPE_REACH / self.slope
        low, high = max(setting - reach, self.low), min(setting + reach, self.high)
        below, above = (self._excess(measure(end, replicates), replicates) for end in (low, high))
        return self._plausible((above - below) / (high - low)) if high > low else self.slope

    def _plausible(self, slope: float) -> float:
        return min(max(slope, self.slope / 5), self.slope * 3)

    def _at_stage(self, measure: Measure, found: Found, replicates: int) -> Found:
        error, below, above = self.probit_error(replicates), -math.inf, math.inf
        setting, slope = min(max(found.setting, self.low), self.high), found.slope
        last: tuple[float, float] | None = None
        for _ in range(_MOST_STEPS):
            chance = measure(setting, replicates)
            excess = self._excess(chance, replicates)
            if last and abs(setting - last[0]) * slope > 2 * error:
                slope = self._plausible((excess - last[1]) / (setting - last[0]))
            last = setting, excess
            if (setting == self.low and excess > 0) or (setting == self.high and excess < 0):
                return Found(setting, slope, -1 if excess > 0 else 1, chance)
            proposed = self.corrected(Found(setting, slope), chance, replicates)
            if abs(excess) <= min(_TRUSTED_ERRORS * error, max(0.15, 1.5 * error)):
                return proposed
            below, above = (below, setting) if excess > 0 else (setting, above)
            if (above - below) * self.slope < error:
                break
            inside = below < proposed.setting < above
            setting = proposed.setting if inside else (max(below, self.low) + min(above, self.high)) / 2
        safe = below if self.safe_side < 0 else above
        return Found(safe if math.isfinite(safe) else setting, self.slope)


def replicates_for(chance: float, precision: float) -> int:
    """The trials that give a 95% interval of ± `precision`, rounded up to two digits."""
    count = Z_95**2 * chance * (1 - chance) / precision**2
    unit = 10 ** max(math.floor(math.log10(count)) - 1, 0)
    return int(math.ceil(count / unit) * unit)


def precision_of(chance: float, replicates: int) -> float:
    return Z_95 * math.sqrt(chance * (1 - chance) / replicates)


def interval(chance: float, replicates: int) -> tuple[float, float]:
    """Wilson's 95% interval."""
    weight = Z_95**2 / replicates
    centre = (chance + weight / 2) / (1 + weight)
    reach = math.sqrt(weight * (chance * (1 - chance) + weight / 4)) / (1 + weight)
    return max(centre - reach, 0.0), min(centre + reach, 1.0)
