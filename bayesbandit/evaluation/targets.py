"""The ways to state a policy, each turned into probabilities for the rows of a log."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesbandit.core.arrays import Floats
from bayesbandit.core.errors import BayesBanditError, DataError, InputError
from bayesbandit.core.table import label_key
from bayesbandit.evaluation.logs import Log, context_columns

MOST_CELLS = 200_000_000
ARM_IN_NAME = "{arm}"
_SUM_TOLERANCE = 0.01


class Shares(NamedTuple):
    """A policy's probabilities by (row, arm)."""

    arms: list[Any]
    values: Floats


def is_agent(policy: Any) -> bool:
    return hasattr(policy, "probabilities") and hasattr(policy, "inputs")


def probabilities(policy: Any, log: Log, contexts: Callable[[], pd.DataFrame]) -> Shares | Floats:
    """For every arm if the policy states them, and otherwise for each row's logged arm."""
    if isinstance(policy, str):
        if ARM_IN_NAME not in policy:
            return log.chances(policy)
        policy = _columns_like(policy, log)
    if isinstance(policy, Mapping) and all(isinstance(column, str) for column in policy.values()):
        return as_shares({arm: log.chances(column) for arm, column in policy.items()}, len(log))
    if is_agent(policy):
        return shares_at(policy, agent_contexts(policy, log))
    if callable(policy):
        return shares_at(policy, contexts())
    if isinstance(policy, pd.Series) and len(policy) != len(log.source) and _adds_up(policy):
        policy = policy.to_dict()
    if isinstance(policy, Mapping | pd.DataFrame):
        columns = {arm: _rows_in_use(policy[arm], log) for arm in policy}
        return as_shares(columns, len(log))
    if np.ndim(policy) != 1:
        raise InputError(
            "A policy must be a column's name, an agent, a function, probabilities by arm (a dict or a DataFrame "
            f"with the arms as columns), or the logged arms' probabilities, not {policy!r:.60}."
        )
    return Log.read({"target": _rows_in_use(policy, log)}, ()).chances("target")


def agent_contexts(agent: Any, log: Log) -> pd.DataFrame:
    names = context_columns(agent.inputs)
    labels = [
        column for column, name in zip(names, agent.inputs.names, strict=True) if name in agent.inputs.levels
    ]
    return log.frame(names, labels).set_axis(list(agent.inputs.names), axis=1)


def shares_at(policy: Any, contexts: pd.DataFrame) -> Shares:
    """Ask an agent, or a function of a table of contexts."""
    if is_agent(policy):
        _check_size(len(contexts), len(policy.arms))
        given = (
            policy.probabilities(contexts)
            if policy.inputs.names
            else policy.probabilities().iloc[0].to_dict()
        )
        return as_shares(given, len(contexts))
    try:
        given = policy(contexts.copy())
    except BayesBanditError:
        raise
    except Exception as error:
        raise InputError(
            f"The policy raised {type(error).__name__}: {error}. It is called with a DataFrame of all the contexts."
        ) from error
    if isinstance(given, Mapping):
        given = {arm: _lined_up(values, contexts.index) for arm, values in given.items()}
    return as_shares(_lined_up(given, contexts.index), len(contexts))


def _lined_up(values: Any, index: pd.Index) -> Any:
    """A Series or DataFrame in the order of these rows. Grouping and sorting leave it in another."""
    if (
        not isinstance(values, pd.Series | pd.DataFrame)
        or len(values) != len(index)
        or values.index.equals(index)
    ):
        return values
    unlabelled = values.index.equals(pd.RangeIndex(len(index)))
    if not values.index.isin(index).all():
        return values
    if unlabelled or not (values.index.is_unique and index.is_unique):
        raise DataError(
            "The policy's rows are labelled otherwise than the log's, and could be meant by label or by position. "
            "Give them the same index, in the same order."
        )
    return values.loc[index]


def as_shares(given: Any, rows: int) -> Shares:
    """From probabilities by arm, one arm's name, or an arm's name for each row."""
    if not isinstance(given, Mapping | pd.DataFrame):
        if np.shape(given) not in ((), (rows,)):
            raise InputError(
                "A policy must give an arm for each context, or probabilities by arm as a dict or a DataFrame "
                f"with the arms as columns, not something of shape {np.shape(given)}."
            )
        codes, named = pd.factorize(np.broadcast_to(np.asarray(given, object), rows))
        if (codes < 0).any():
            raise InputError(f"The policy gave no arm in row {codes.argmin() + 1}.")
        _check_size(rows, len(named))
        return Shares(named.tolist(), (codes[:, None] == np.arange(len(named))).astype(float))
    arms = list(given)
    _check_size(rows, len(arms))
    try:
        values = np.array([np.broadcast_to(np.asarray(given[arm], float), rows) for arm in arms]).T
        total = values.sum(axis=1)
    except (TypeError, ValueError):
        raise InputError(
            f"A policy must give each arm one probability, or one for each of {rows:,} rows."
        ) from None
    sound = (np.abs(total - 1) <= _SUM_TOLERANCE) & (values.min(axis=1) >= 0)
    if not sound.all():
        row = int(sound.argmin())
        raise DataError(
            f"The policy's probabilities must be 0 or more and add up to 1. In row {row + 1} they add up to "
            f"{total[row]:.4g}, and the least is {values[row].min():.4g}."
        )
    return Shares(arms, values / total[:, None])


def in_order(shares: Shares, arms: Sequence[Any]) -> Floats:
    """The probabilities for these arms, which include the policy's own."""
    _check_size(len(shares.values), len(arms))
    slots = {label_key(arm): slot for slot, arm in enumerate(arms)}
    values = np.zeros((len(shares.values), len(arms)))
    for arm, column in zip(shares.arms, shares.values.T, strict=True):
        values[:, slots[label_key(arm)]] += column
    return values


def _adds_up(values: pd.Series) -> bool:
    return values.dtype.kind == "f" and abs(values.sum() - 1) <= _SUM_TOLERANCE


def _columns_like(pattern: str, log: Log) -> dict[str, str]:
    before, _, after = pattern.lower().replace("_", " ").partition(ARM_IN_NAME)
    found = {
        name[len(before) : len(name) - len(after)]: name
        for name in log.names
        if (folded := name.lower().replace("_", " ")).startswith(before)
        and folded.endswith(after)
        and len(name) > len(before + after)
    }
    if not found:
        raise DataError(f"The log has no columns like {pattern!r}.")
    return found


def _rows_in_use(values: Any, log: Log) -> Any:
    if np.ndim(values) == 0:
        return values
    if len(values) != len(log.source):
        raise DataError(
            f"The policy has probabilities for {len(values):,} rows, and the log {len(log.source):,}."
        )
    if isinstance(log.source, pd.DataFrame):
        values = _lined_up(values, log.source.index)
    return np.asarray(values)[log.rows]


def _check_size(rows: int, arms: int) -> None:
    if rows * arms > MOST_CELLS:
        raise DataError(
            f"{rows:,} rows by {arms:,} arms is over the limit of {MOST_CELLS:,} probabilities. "
            "Give the target as one column: its probability of each row's logged arm."
        )
