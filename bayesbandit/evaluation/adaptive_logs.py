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
from bayesbandit.evaluation.adaptive_weights import UNDEFINED, Estimate, Weighting, estimate_from
from bayesbandit.evaluation.logs import AGENT_COLUMNS, Log
from bayesbandit.evaluation.stratified import PeriodWeighting, stratified_difference

# Shares that move within a period bias its difference, so periods are short.
_ROWS_AN_ARM = 10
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
    drift, as does an agent's log of two arms. Otherwise the chosen arm's `probability` is enough. The weighting
    is "constant", or "uniform" where the log has further columns: weights that followed a context would tilt
    the mean towards some contexts.
    `pending` says that blank rewards are still to come, as is taken for granted in an agent's own log.
    """
    if weighting not in (None, "constant", "two-point", "uniform") or not 0 <= decay < 1:
        raise InputError(
            'The weighting is "constant", "two-point" or "uniform", with a decay from 0 to below 1.'
        )
    data = Decided.read(log, arm, reward, pending)
    if weighting is None:
        plain = {label_key(name) for name in (*_NOT_CONTEXT, arm, reward, probability, "")}
        further = [name for name in data.log.names if label_key(name) not in plain]
        weighting = "constant" if all(name.startswith(f"{probability}_") for name in further) else "uniform"
    other, arms = None if control is None else data.index(control), range(len(data.arms))
    if (chances := _every_chance(data, probability)) is not None:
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
                f"Two-point weights need every arm's probability, in columns like '{probability}_{data.arms[0]}'."
            )
        _check_random(data, chance := data.log.propensities(probability))
        own = (data.arm == index for index in arms)
        fits = [adaptive_weights.fit_of_chosen(data.reward[rows], chance[rows], weighting) for rows in own]
        binary = adaptive_weights.is_binary(data.reward)
        means = [estimate_from([fit], binary) for fit in fits]
        against = [
            UNDEFINED if other in (None, i) else estimate_from([fits[i], fits[other or 0]], binary)
            for i in arms
        ]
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

    `period` is a column, or a number of consecutive rows. By default it is the column "period", or ten rows
    for each arm. It is meant for agents without a context: it does not adjust for one.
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
        length = _ROWS_AN_ARM * len(data.arms) if period is None else period
        codes = data.log.rows // check_count("period", length, 10**10, 2)
    levels = {"arm": tuple(data.arms), "period": ("",) * (int(codes.max()) + 1)}
    periods = Rows(data.arm[None], data.reward[None], {"period": codes[None]}, levels).summaries_by("period")
    other = data.index(control)
    offered = np.ones(periods.count[0].shape, bool)
    for index, name in enumerate(data.arms):
        if (column := f"probability_{name}") in data.log:
            offered[:, index] = np.bincount(codes, data.log.chances(column)) > 0
    against = [
        UNDEFINED if index == other else stratified_difference(periods, index, other, weighting, offered)
        for index in range(len(data.arms))
    ]
    return data.table({"difference": against})


def _every_chance(data: Decided, probability: str) -> Floats | None:
    """By (row, arm): from a column for each arm, or from an agent's unbroken log of two arms."""
    log, every = data.log, [f"{probability}_{name}" for name in data.arms]
    if all(name in log for name in every):
        chances = np.column_stack([log.chances(name) for name in every])
        for index, name in enumerate(every):
            log.require((data.arm != index) | (chances[:, index] > 0), name, "the arm had no chance.")
        return chances
    if len(every) == 2 and log.is_an_agents and _is_unbroken(log):
        own = log.propensities(probability)[:, None]
        return np.where(data.arm[:, None] == np.arange(2), own, 1 - own)
    return None


def _is_unbroken(log: Log) -> bool:
    """A gap in the ids may be the rows of a third arm, taken out."""
    ids = pd.to_numeric(log.frame(["id"])["id"], errors="coerce").to_numpy(float)
    return bool(np.ptp(ids - log.rows) == 0)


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
