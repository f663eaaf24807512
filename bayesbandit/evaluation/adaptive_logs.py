"""Conclusions about the arms from an agent's log, or any table of adaptive decisions in the order made."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesbandit.bandit.agent import Agent
from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.core.checks import check_count
from bayesbandit.core.data import Rows
from bayesbandit.core.errors import DataError, InputError, suggest
from bayesbandit.core.support import Support
from bayesbandit.core.table import label_key
from bayesbandit.evaluation import adaptive_weights
from bayesbandit.evaluation.adaptive_weights import UNDEFINED, Estimate, Weighting
from bayesbandit.evaluation.logs import AGENT_COLUMNS, Log
from bayesbandit.evaluation.stratified import PeriodWeighting, stratified_difference

USUAL_PERIODS = 10
# The columns of a ledger's export. Any others may be a context that the probabilities depend on.
_NOT_CONTEXT = (*AGENT_COLUMNS, "period", "withdrawn", "enrolled_at")


@dataclass(frozen=True, eq=False)
class Decided:
    """A log's rows whose reward is known."""

    log: Log
    arms: list[Any]
    arm: Ints
    reward: Floats

    @classmethod
    def read(
        cls, source: Any, arm: str, reward: str, pending: bool | None, arms: list[Any] | None = None
    ) -> "Decided":
        if isinstance(source, Agent):
            source, arms = source.log, arms or list(source.arms)
        log = Log.read(source, [arm, reward])
        log = log.rewarded(reward, True if pending is None and "enrolled_at" in log else pending)[0]
        log.require(Support.REAL.holds(log.numbers(reward)), reward, "the reward must be a finite number.")
        slots, arms = log.slots(arm, arms or [])
        return cls(log, arms, slots, log.numbers(reward))

    def index(self, control: object) -> int:
        keys = [label_key(arm) for arm in self.arms]
        if label_key(control) not in keys:
            raise InputError(f"The log has no arm {control!r}. {suggest(control, self.arms)}")
        return keys.index(label_key(control))

    def table(self, estimates: dict[str, list[Estimate]]) -> pd.DataFrame:
        count = np.bincount(self.arm, minlength=len(self.arms))
        columns: dict[str, Any] = {"n": count}
        columns["plain_mean"] = np.bincount(self.arm, self.reward, len(count)) / np.where(
            count, count, np.nan
        )
        for name, values in estimates.items():
            names = (name, f"{name}_se", f"{name}_low", f"{name}_high")
            columns |= dict(zip(names, np.array(values).T, strict=True))
        return pd.DataFrame(columns, pd.Index(self.arms, name="arm"))


def adaptive_estimates(
    log: Any,
    *,
    control: object = None,
    arm: str = "arm",
    reward: str = "reward",
    probability: str = "probability",
    weighting: Weighting | None = None,
    decay: float = 0.7,
    pending: bool | None = None,
) -> pd.DataFrame:
    """Each arm's adaptively weighted mean with a 95% interval and, given a control, its difference from that.

    Columns `probability_ARM`, for every arm, allow the "two-point" weighting and differences that are free of
    drift. Otherwise the chosen arm's `probability` is enough. The weighting is "constant", or "uniform" where
    the log has further columns: weights that followed a context would tilt the mean towards some contexts.
    `pending` says that blank rewards are still to come, as is taken for granted in an agent's own log.
    """
    if weighting not in (None, "constant", "two-point", "uniform") or not 0 <= decay < 1:
        raise InputError(
            'The weighting is "constant", "two-point" or "uniform", with a decay from 0 to below 1.'
        )
    data = Decided.read(log, arm, reward, pending)
    every = [f"{probability}_{name}" for name in data.arms]
    if weighting is None:
        plain = {label_key(name) for name in (*_NOT_CONTEXT, arm, reward, probability, "")}
        further = [name for name in data.log.names if label_key(name) not in plain]
        weighting = "constant" if all(name.startswith(f"{probability}_") for name in further) else "uniform"
    other, arms = None if control is None else data.index(control), range(len(data.arms))
    if all(name in data.log for name in every):
        chances = np.column_stack([data.log.chances(name) for name in every])
        for index in arms:
            data.log.require(
                (data.arm != index) | (chances[:, index] > 0), every[index], "the arm had no chance."
            )
        _check_random(data, chances[np.arange(len(chances)), data.arm])
        given = data.arm, data.reward
        means = [adaptive_weights.arm_mean(*given, chances[:, i], i, weighting, decay) for i in arms]
        against = [
            UNDEFINED
            if other in (None, i)
            else adaptive_weights.difference(*given, chances, i, other or 0, weighting, decay)
            for i in arms
        ]
    else:
        if weighting == "two-point":
            raise DataError(
                f"Two-point weights need every arm's probability in every row, such as {every[0]!r}."
            )
        _check_random(data, chance := data.log.propensities(probability))
        own = (data.arm == index for index in arms)
        fits = np.array(
            [adaptive_weights.mean_of_chosen(data.reward[rows], chance[rows], weighting) for rows in own]
        )
        means = [Estimate.of(*fit) for fit in fits]
        against = [UNDEFINED if other in (None, i) else _difference(fits[[i, other or 0]]) for i in arms]
    table = data.table({"mean": means} | ({} if other is None else {"difference": against}))
    table.attrs["weighting"] = weighting
    return table


def stratified_estimates(
    log: Any,
    *,
    control: object,
    period: str | int | None = None,
    arm: str = "arm",
    reward: str = "reward",
    weighting: PeriodWeighting = "stabilised",
    pending: bool | None = None,
) -> pd.DataFrame:
    """Each arm's difference from the control within periods, with a 95% interval.

    `period` is a column, or a number of consecutive rows. By default it is the column "period", or a tenth of
    the log. It is meant for agents without a context: it does not adjust for one.
    """
    if weighting not in ("stabilised", "mantel-haenszel"):
        raise InputError('The weighting is "stabilised" or "mantel-haenszel".')
    if isinstance(log, Agent) and log.inputs.names:
        raise InputError("This agent gives different arms to different contexts. Use `adaptive_estimates`.")
    data = Decided.read(log, arm, reward, pending)
    period = "period" if period is None and "period" in data.log else period
    if isinstance(period, str):
        codes = data.log.labels(period)[0]
    else:
        length = -(-len(data.log.source) // USUAL_PERIODS) if period is None else period
        codes = data.log.rows // check_count("period", length, 10**10, 2 if period else 1)
    levels = {"arm": tuple(data.arms), "period": ("",) * (int(codes.max()) + 1)}
    periods = Rows(data.arm[None], data.reward[None], {"period": codes[None]}, levels).summaries_by("period")
    other = data.index(control)
    against = [
        UNDEFINED if index == other else stratified_difference(periods, index, other, weighting)
        for index in range(len(data.arms))
    ]
    return data.table({"difference": against})


def _difference(pair: Floats) -> Estimate:
    """Two arms never share a row, so their errors are uncorrelated."""
    means, variances, degrees = pair.T
    return Estimate.of(
        means[0] - means[1], variances.sum(), adaptive_weights.satterthwaite(variances, degrees)
    )


def _check_random(data: Decided, chance: Floats) -> None:
    """Thompson sampling can become certain of one arm. Certainty about several means that nothing was drawn."""
    certain = (
        np.bincount(data.arm, chance == 1, len(data.arms)) > np.bincount(data.arm, None, len(data.arms)) / 2
    )
    if certain.sum() > 1:
        raise DataError(
            "Most of these choices had probability 1, as under UCB, and weights cannot undo a choice that was "
            "not random. Give the agent a floor (`min`), or use `rerandomisation_test`."
        )
