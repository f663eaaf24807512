"""A posterior as its user sees it: one replicate, with the arms' names."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bayesbandit.core.arrays import Floats, Mask
from bayesbandit.core.checks import check_count
from bayesbandit.core.data import Rows
from bayesbandit.core.errors import InputError, suggest
from bayesbandit.core.model import Model
from bayesbandit.core.posterior import Posterior
from bayesbandit.core.streams import Streams

if TYPE_CHECKING:
    import pandas as pd
    from xarray import DataTree


@dataclass(frozen=True, eq=False)
class ArmPosterior:
    """The posterior of the arms' expected rewards. Figures are NaN until it is proper."""

    arms: tuple[str, ...]
    model: Model
    arrays: Posterior
    rows: Rows | None
    streams: Streams
    sign: int = 1
    """−1 where lower is better."""

    @property
    def method(self) -> str:
        """How it was computed: "conjugate", "laplace" or "nuts"."""
        return self.arrays.method

    def mean(self) -> "pd.Series[float]":
        return self._by_arm(self.arrays.mean(), "mean")

    def sd(self) -> "pd.Series[float]":
        return self._by_arm(self.arrays.sd(), "sd")

    def quantile(self, level: float) -> "pd.Series[float]":
        if not 0 < level < 1:
            raise InputError(f"A quantile's level must be between 0 and 1, not {level!r}.")
        return self._by_arm(self.arrays.quantile(level), f"{100 * level:g}%")

    def prob_best(self) -> "pd.Series[float]":
        return self._by_arm(self._once_proper(self.arrays.prob_best(self._everyone, self.sign)), "prob_best")

    def prob_better(self, control: str, margin: float = 0.0) -> "pd.Series[float]":
        """Each arm's chance of beating the control by more than the margin."""
        if control not in self.arms:
            raise InputError(f"There is no arm {control!r}. {suggest(control, self.arms)}")
        index = np.array([self.arms.index(control)])
        chance = self._once_proper(self.arrays.prob_benefit(self._everyone, index, margin, self.sign))
        chance[0, index] = np.nan
        return self._by_arm(chance, "prob_better")

    def prob_equivalent(self, margin: float) -> float:
        """The chance that all arms lie within the margin of each other."""
        return float(self._once_proper(self.arrays.prob_range_below(self._everyone, margin))[0])

    def draws(self, count: int = 4000) -> "pd.DataFrame":
        """Joint draws, one column an arm."""
        import pandas as pd

        values = self.arrays.draw(self.streams, check_count("count", count, 10_000_000))[0]
        return pd.DataFrame(values, columns=pd.Index(self.arms, name="arm"))

    def summary(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.concat(
            [self.mean(), self.sd(), self.quantile(0.025), self.quantile(0.975), self.prob_best()], axis=1
        )

    def to_arviz(self, draws: int = 1000) -> "DataTree":
        """Everything that ArviZ reads, with `draws` in each of four chains where they are made for the purpose."""
        rows = self.rows or Rows(np.zeros((1, 0), np.int64), np.zeros((1, 0)), levels={"arm": self.arms})
        return self.model.to_arviz(self.arrays, rows, self.streams, check_count("draws", draws, 1_000_000))

    def __repr__(self) -> str:
        return f"Posterior ({self.method})\n{self.summary()}"

    @property
    def _everyone(self) -> Mask:
        return np.ones((1, len(self.arms)), bool)

    def _once_proper(self, chance: Floats) -> Floats:
        return np.where(self.arrays.proper.all(), chance, np.nan)

    def _by_arm(self, values: Floats, name: str) -> "pd.Series[float]":
        import pandas as pd

        return pd.Series(values[0], pd.Index(self.arms, name="arm"), name=name)
