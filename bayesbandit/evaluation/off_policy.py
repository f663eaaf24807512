"""What a policy would have earned, from the decisions that another one logged."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.core.errors import DataError, InputError, listed
from bayesbandit.core.learner import check_number
from bayesbandit.core.seeds import resolve_seed
from bayesbandit.core.streams import Streams
from bayesbandit.core.table import label_key
from bayesbandit.core.table_files import fold_header
from bayesbandit.evaluation import targets
from bayesbandit.evaluation.comparison import Candidate, Comparison
from bayesbandit.evaluation.estimators import Estimators
from bayesbandit.evaluation.logs import Log, context_columns
from bayesbandit.evaluation.overlap import Weights
from bayesbandit.evaluation.results import Evaluation
from bayesbandit.evaluation.reward_model import Regressor, cross_fit, fit_propensities
from bayesbandit.evaluation.targets import Shares

MOST_GROUPS = 1000
_FEW_EFFECTIVE_ROWS = 30


def evaluate(
    log: Any,
    target: Any,
    *,
    reward: str = "reward",
    propensity: str = "probability",
    arm: str = "arm",
    context: Sequence[str] | None = None,
    labels: Sequence[str] = (),
    model: Regressor | None = None,
    baseline: Any = None,
    by: str | None = None,
    better: Literal["higher", "lower"] | None = None,
    reward_range: tuple[float, float] | None = None,
    pending: bool | None = None,
    estimated_propensities: bool = False,
    level: float = 0.95,
    seed: int = 0,
) -> Evaluation:
    """Estimate the mean reward of `target` from `log`: an agent, a DataFrame or a file.

    The target, like the `baseline` (by default the logging policy), is one of
      - a column that holds its probability of each row's logged arm, or those numbers themselves
      - probabilities by arm: columns named like "p_{arm}", a DataFrame, or a dict of numbers or column names
      - an agent, as it stands
      - a function from a DataFrame of contexts to probabilities by arm, or to an arm for each row.

    `context` names the columns for the reward model, and `labels` those of them whose numbers are labels.
    `pending` says that blank rewards have yet to arrive, as they do in an agent's log, and leaves those rows out.
    Where the log cannot answer, a DataError says why.
    """
    level, seed = check_number("level", level, 0.5, 0.9999), resolve_seed(seed)
    if better not in (None, "higher", "lower"):
        raise InputError(f'better must be "higher" or "lower", not {better!r}.')
    if target is None:
        raise InputError("Give a target policy to evaluate.")
    logger = log if targets.is_agent(log) else None
    table, notes = Log.read(log if logger is None else logger.log, (reward, propensity)).rewarded(
        reward, pending
    )
    rewards, propensities = table.finite(reward), table.propensities(propensity)

    agents = [each for each in (logger, target, baseline) if targets.is_agent(each)]
    labels = [*_names(labels), *(name for agent in agents for name in agent.inputs.levels)]
    known = [name for agent in agents for name in context_columns(agent.inputs)]
    context = list(dict.fromkeys(known if context is None else _names(context)))
    after_choice = {fold_header(name) for name in (reward, propensity, arm)}
    if leaked := [name for name in (*context, by) if name is not None and fold_header(name) in after_choice]:
        raise InputError(
            f"{listed(leaked)} is not known before a choice, so it cannot be a context or a group."
        )
    offered = context or [name for name in table.names if name and fold_header(name) not in after_choice]
    for policy in (target, baseline):
        notes += _check_not_trained_on(policy, logger, table, rewards)
    given = [
        propensities
        if policy is None
        else targets.probabilities(policy, table, lambda: table.frame(offered, labels))
        for policy in (target, baseline)
    ]

    # Not default_rng(seed), which a user may well have made the log with.
    rng = Streams.of(seed).generator()
    uniform, slots, predicted = rng.random(len(table)), None, None
    arms = list({label_key(a): a for each in given if isinstance(each, Shares) for a in each.arms}.values())
    if arms:
        slots, arms = table.slots(arm, arms)
    elif model is not None:
        raise InputError(
            "A reward model needs the target's probability of every arm, not only the logged one's."
        )
    new, old, doubt = *(_candidate(each, slots, arms) for each in given), None
    if slots is not None:
        x = table.encoded(context, labels)
        predicted = cross_fit(x, slots, rewards, len(arms), model, rng)
        if (
            estimated_propensities
            and new.shares is not None
            and (doubt := Weights(propensities, new.chance).mismatch())
        ):
            propensities = fit_propensities(x, slots, rng)
            old = Candidate(propensities) if baseline is None else old
            notes.append(
                "The propensities were fitted afresh, which is fair only if the context held all that the logger used."
            )
    estimators = Estimators.of(rewards, _limits(table, reward, rewards, reward_range), level)
    comparison = Comparison(estimators, propensities, slots, predicted, new, old)
    estimates, withheld = comparison.estimates(uniform)
    for method in ("ips", "snips", "replay") if doubt else ():
        withheld[method] = str(doubt)
        del estimates[method]

    if (size := next(iter(estimates.values())).effective_size) < _FEW_EFFECTIVE_ROWS:
        notes.append(
            f"The weights leave the worth of only {size:.1f} rows. Go by the intervals, not the estimates."
        )
    if reward_range is None and not rewards.any():
        notes.append("Every reward is 0. The intervals assume that a reward could be at most 1.")
    groups = None
    if by is not None:
        codes, names = table.labels(by)
        if len(names) > MOST_GROUPS:
            raise DataError(
                f"{by!r} has {len(names):,} different values. The limit is {MOST_GROUPS:,} groups."
            )
        better = better or (agents[0].better if agents else "higher")
        groups, unanswered = comparison.by_group(codes, names, by, 1 if better == "higher" else -1)
        notes += unanswered
    return Evaluation(estimates, withheld, len(table), level, seed, tuple(notes), groups)


def _names(columns: Sequence[str]) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns)


def _check_not_trained_on(policy: Any, logger: Any, table: Log, rewards: Floats) -> list[str]:
    """An agent that is judged on the rewards that it learned from looks better than it is."""
    if not targets.is_agent(policy):
        return []
    if policy is not logger:
        own = policy.log
        if "id" not in table or not len(own) or not own["reward"].notna().any():
            return []
        own = own.set_index("id").reindex(table.frame(["id"])["id"])
        same = np.array_equal(own["reward"], rewards) and "probability" in table
        if not (same and np.allclose(own["probability"], table.numbers("probability"))):
            return []
    problem = "This agent learned from the rewards in this log, so its estimate there is too high."
    if policy.inputs.names:
        raise DataError(f"{problem} Evaluate a copy saved before the log began, or use replay().")
    return [problem]


def _candidate(given: Shares | Floats, slots: Ints | None, arms: Sequence[Any]) -> Candidate:
    if not isinstance(given, Shares):
        return Candidate(given)
    shares = targets.in_order(given, arms)
    return Candidate(shares[np.arange(len(shares)), slots], shares)


def _limits(table: Log, name: str, rewards: Floats, limits: Any) -> tuple[float, float] | None:
    if limits is None:
        return None
    if np.shape(limits) != (2,):
        raise InputError(f"The reward's range must be its least and its most, not {limits!r}.")
    least = check_number("The least reward", limits[0], -1e100, 1e100)
    most = check_number("The most reward", limits[1], least, 1e100)
    table.require(
        (rewards >= least) & (rewards <= most), name, f"the reward is outside {least:g} to {most:g}."
    )
    return least, most
