"""A target policy against a baseline on a log's rows, overall and by group."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.core.errors import DataError
from bayesbandit.evaluation.estimators import Estimate, Estimators, Modelled
from bayesbandit.evaluation.overlap import OverlapError, Weights

MOST_GROUPS = 1000
_GROUP_COLUMNS = ("rows", "target", "baseline", "gain", "low", "high", "effective_size", "verdict")
# Below this, a spread cannot be judged from rewards that have no known limits.
_FEWEST_UNBOUNDED = 5


@dataclass(frozen=True, eq=False)
class Candidate:
    """A policy, as the log's rows see it."""

    chance: Floats
    """Of each row's logged arm."""
    shares: Floats | None = None
    """By (row, arm), where every arm's probability is known."""

    def take(self, rows: Ints) -> Self:
        return type(self)(self.chance[rows], None if self.shares is None else self.shares[rows])


@dataclass(frozen=True, eq=False)
class Comparison:
    estimators: Estimators
    propensity: Floats
    arm: Ints | None
    arms: list[Any]
    predicted: Floats | None
    """Cross-fitted rewards by (row, arm)."""
    target: Candidate
    baseline: Candidate

    def estimates(self, uniform: Floats) -> tuple[dict[str, Estimate], dict[str, str]]:
        """The estimates, and the reasons for those withheld."""
        estimators, (weights, model) = self.estimators, self._weighed(self.target)
        found = {"ips": estimators.ips(weights), "snips": estimators.snips(weights)}
        withheld: dict[str, str] = {}
        if model is None:
            reason = "A reward model needs the arm of each row, and the target's probability of every arm."
            withheld |= dict.fromkeys(("direct", "doubly_robust"), reason)
        else:
            robust = estimators.doubly_robust(weights, model)
            found |= {"direct": estimators.direct(model, robust), "doubly_robust": robust}
        found |= {"replay": estimators.replay(weights, uniform), "logged": estimators.logged()}
        try:
            found["gain"] = self._gain((weights, model))[0]
        except OverlapError as error:
            withheld["gain"] = f"For the baseline: {error}"
        return found, withheld

    def by_group(
        self, codes: Ints, labels: tuple[str, ...], name: str, sign: int
    ) -> tuple[pd.DataFrame, list[str]]:
        """The table, with the error rate divided among the groups (Bonferroni), and why any has no answer."""
        if len(labels) > MOST_GROUPS:
            raise DataError(f"{name!r} has {len(labels):,} different values. The limit is {MOST_GROUPS:,}.")
        level = 1 - (1 - self.estimators.level) / len(labels)
        members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
        table: dict[str, tuple[Any, ...]] = {}
        notes = []
        for label, rows in sorted(zip(labels, members, strict=True), key=lambda pair: _natural(pair[0])):
            group = self._take(rows, level)
            try:
                gain, baseline = group._gain(group._weighed(group.target))
            except OverlapError as error:
                table[label] = (len(rows), *[np.nan] * 6, "no answer")
                notes.append(f"{name} {label}: {error}")
                continue
            better, worse = (gain.low > 0, gain.high < 0)[::sign]
            verdict = "gains" if better else "loses" if worse else "unclear"
            table[label] = (len(rows), baseline + gain.estimate, baseline, *gain, verdict)
        return pd.DataFrame(
            list(table.values()), pd.Index(list(table), name=name), list(_GROUP_COLUMNS)
        ), notes

    def _weighed(self, policy: Candidate) -> tuple[Weights, Modelled | None]:
        """The weights, checked, and the model's predictions if there are any."""
        absent, names, model = 0.0, list[Any](), None
        if policy.shares is not None and self.arm is not None:
            unplayed = np.bincount(self.arm, minlength=policy.shares.shape[1]) == 0
            absent = float(policy.shares[:, unplayed].sum() / len(self.arm))
            names = [self.arms[slot] for slot in np.flatnonzero(unplayed) if policy.shares[:, slot].any()]
            if self.predicted is not None:
                played = self.predicted[np.arange(len(self.arm)), self.arm]
                model = Modelled(played, np.vecdot(policy.shares, self.predicted))
        weights = Weights(self.propensity, policy.chance, absent, tuple(names))
        weights.require_overlap()
        if not self.estimators.bounded and np.count_nonzero(weights.values) < _FEWEST_UNBOUNDED:
            raise OverlapError(
                f"Only {np.count_nonzero(weights.values)} of the logged choices could have been the policy's, "
                "which is too few for an interval unless the reward's range is stated."
            )
        if doubt := weights.mismatch():
            raise OverlapError(doubt)
        return weights, model

    def _gain(self, weighed: tuple[Weights, Modelled | None]) -> tuple[Estimate, float]:
        """The gain, and the baseline's value."""
        sides, estimators = (weighed, self._weighed(self.baseline)), self.estimators
        constant = estimators.constant_model()
        new, old = ((weights, constant if model is None else model) for weights, model in sides)
        return estimators.gain(new, old), float(estimators.corrected(*old).mean())

    def _take(self, rows: Ints, level: float) -> Self:
        return replace(
            self,
            estimators=self.estimators.take(rows, level),
            propensity=self.propensity[rows],
            arm=None if self.arm is None else self.arm[rows],
            predicted=None if self.predicted is None else self.predicted[rows],
            target=self.target.take(rows),
            baseline=self.baseline.take(rows),
        )


def _natural(label: str) -> tuple[float, str]:
    try:
        return float(label), ""
    except ValueError:
        return np.inf, label.casefold()
