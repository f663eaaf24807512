"""What an off-policy evaluation found."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesbandit.core.errors import InputError, suggest
from bayesbandit.evaluation.estimators import Estimate

METHODS = ("ips", "snips", "direct", "doubly_robust", "replay")


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """`evaluation["ips"]` has `.estimate`, `.low`, `.high` and `.effective_size`.

    Besides the five methods there are "logged", the log's own mean reward, and "gain", the target's value less
    the baseline's.
    """

    estimates: Mapping[str, Estimate]
    withheld: Mapping[str, str]
    """Why a method gives no number."""
    rows: int
    level: float
    seed: int
    notes: tuple[str, ...]
    groups: pd.DataFrame | None
    """By group: rows, target, baseline, gain, low, high, effective_size, verdict. The intervals hold together."""

    def __getitem__(self, method: str) -> Estimate:
        if method in self.withheld:
            raise InputError(f"There is no {method!r} estimate. {self.withheld[method]}")
        if method not in self.estimates:
            raise InputError(f"There is no method {method!r}. {suggest(method, self.estimates)}")
        return self.estimates[method]

    @property
    def relative(self) -> float:
        """The IPS estimate over the log's own mean reward."""
        logged = self["logged"].estimate
        return self["ips"].estimate / logged if logged else np.nan

    def summary(self) -> pd.DataFrame:
        return pd.DataFrame(list(self.estimates.values()), pd.Index(list(self.estimates), name="method"))

    def to_dict(self) -> dict[str, Any]:
        """A method that gives no number is None."""
        found = {name: estimate._asdict() for name, estimate in self.estimates.items()}
        return {
            **dict.fromkeys(METHODS),
            **found,
            "relative": self.relative if "ips" in found else None,
            "rows": self.rows,
            "level": self.level,
            "seed": self.seed,
            "withheld": dict(self.withheld),
            "notes": list(self.notes),
            "groups": None if self.groups is None else self.groups.to_dict("index"),
        }

    def __repr__(self) -> str:
        groups = [] if self.groups is None else ["", self.groups.to_string(float_format="{:.4g}".format)]
        title = f"{self.rows:,} rows, {100 * self.level:g}% intervals"
        return "\n".join(
            [title, self.summary().to_string(float_format="{:.4g}".format), *groups, *self.notes]
        )
