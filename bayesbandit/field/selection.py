"""From draws of the entries' means to the chances and decisions that a breeder acts on."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from numpy.random import Generator
from pydantic import Field, field_validator
from scipy.special import ndtr

from bayesbandit.core import numerals
from bayesbandit.core.arrays import Floats, Mask
from bayesbandit.core.draws import DrawsPosterior
from bayesbandit.core.errors import InputError
from bayesbandit.core.settings import KEYWORD, Label, Labels, Number, Settings, Whole
from bayesbandit.field.harvest import Harvest
from bayesbandit.field.names import positions
from bayesbandit.field.posterior import tail_mean

ADVANCE_ABOVE = 0.5
DROP_BELOW = 0.05

Better = Annotated[Literal["higher", "lower"], KEYWORD]
Count = Annotated[Whole, Field(ge=1)]
Tail = Annotated[Number, Field(gt=0, le=1)]


class Criteria(Settings):
    """What counts as a good entry."""

    better: Better = "higher"
    checks: Labels = ()
    margin: Label = "0"
    """Over the checks' mean: in the trait's units, or a percentage of that mean such as "5%"."""
    top: Count | None = None
    on_offer: Labels = ()
    last_season: bool = False
    """Only the entries that were grown in the latest year are on offer."""
    risk: Tail = 0.1
    """The share of worst site-years whose mean is the downside."""

    @field_validator("margin")
    @classmethod
    def _is_number(cls, margin: str) -> str:
        if not math.isfinite(_amount(margin)):
            raise ValueError(f'should be a number or a percentage such as "5%", not {margin!r}')
        return margin


def _amount(margin: str) -> float:
    amount = numerals.parse(margin.removesuffix("%").strip(), ".")
    return math.nan if amount is None else amount


def sign_of(better: str) -> int:
    return 1 if better == "higher" else -1


def top_count(top: int | None, candidates: int) -> int:
    """How many to keep: a tenth by default."""
    if top is not None and top > candidates:
        raise InputError(f"top is {top}, but only {candidates} entries are on offer.")
    return top or math.ceil(candidates / 10)


def in_top(draws: Floats, top: int) -> Mask:
    """Whether each entry is among the highest, draw by draw."""
    chosen = np.zeros(draws.shape, bool)
    np.put_along_axis(chosen, np.argpartition(draws, -top, axis=-1)[..., -top:], True, axis=-1)
    return chosen


@dataclass(frozen=True, eq=False)
class Selection:
    """The criteria, with their names found among the entries."""

    criteria: Criteria
    is_check: Mask
    on_offer: Mask
    top: int

    @classmethod
    def among(cls, harvest: Harvest, criteria: Criteria) -> "Selection":
        is_check, offered = (
            np.isin(np.arange(len(harvest.entries)), positions(names, harvest.entries, "a harvested entry"))
            for names in (criteria.checks, criteria.on_offer)
        )
        if criteria.last_season:
            offered |= harvest.grown_last_season
        offered = offered if offered.any() else harvest.candidates
        if _amount(criteria.margin) and not is_check.any():
            raise InputError("A margin is measured from a check. Name one with --check.")
        return cls(criteria, is_check, offered, top_count(criteria.top, int(offered.sum())))

    @property
    def sign(self) -> int:
        return sign_of(self.criteria.better)

    @property
    def drop_below(self) -> float:
        """An entry is not dropped merely because it is one of many: a blind guess has twice this chance."""
        return min(DROP_BELOW, self.top / int(self.on_offer.sum()) / 2)

    def chances(self, means: Floats) -> dict[str, Any]:
        """From draws of the entries' means. Entries that are not on offer cannot be best."""
        posterior = DrawsPosterior.unweighted(np.ascontiguousarray(means)[None], "mcmc")
        prob_top = np.zeros(means.shape[1])
        prob_top[self.on_offer] = in_top(self.sign * means[:, self.on_offer], self.top).mean(axis=0)
        percent = beats = np.full(means.shape[1], np.nan)
        if self.is_check.any():
            check, margin = means[:, self.is_check].mean(axis=1, keepdims=True), self.criteria.margin
            needed = _amount(margin) * (np.abs(check) / 100 if margin.endswith("%") else 1)
            beats = np.where(self.is_check, np.nan, (self.sign * (means - check) > needed).mean(axis=0))
            percent = 100 * means.mean(axis=0) / check.mean() if check.mean() > 0 else percent
        return {
            "check": self.is_check,
            "on_offer": self.on_offer,
            "percent_of_check": percent,
            "prob_best": posterior.prob_best(self.on_offer[None], self.sign)[0],
            "prob_top": prob_top,
            "prob_beats_check": beats,
        }

    def downside(self, means: Floats, spread: Floats, rng: Generator) -> dict[str, Floats]:
        """In a new site-year as fertile as the average one, where entries stray from their means by `spread`."""
        if not spread.any():
            return {name: np.full(means.shape[1], np.nan) for name in ("downside", "prob_loses")}
        outcome = self.sign * means + spread * rng.standard_normal(means.shape)
        # The yardstick, the mean of the checks or of all on offer, strays too, and may include the entry.
        members = self.is_check if self.is_check.any() else self.on_offer
        weight, variance = members / members.sum(), np.broadcast_to(spread**2, means.shape)
        gap_variance = variance * (1 - 2 * weight) + (variance @ weight**2)[:, None]
        gap = self.sign * (means - (means @ weight)[:, None])
        loses = ndtr(-gap / np.sqrt(np.where(weight < 1, gap_variance, np.nan))).mean(axis=0)
        return {"downside": self.sign * tail_mean(outcome, self.criteria.risk), "prob_loses": loses}

    def decisions(self, chances: dict[str, Floats], apart: Mask) -> list[str]:
        """An entry that no trial links to the rest is retested, whatever its chances."""
        top, beats = chances["prob_top"], np.nan_to_num(chances["prob_beats_check"], nan=1.0)
        cases = {
            "check": self.is_check,
            "not on offer": ~self.on_offer,
            "advance": ~apart & (top > ADVANCE_ABOVE) & (beats > ADVANCE_ABOVE),
            "drop": ~apart & ((top < self.drop_below) | (beats < DROP_BELOW)),
        }
        return [str(word) for word in np.select(list(cases.values()), list(cases), "retest")]
