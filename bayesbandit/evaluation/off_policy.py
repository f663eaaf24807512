"""What a policy would have earned, from the decisions that another one logged."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.core.checks import check_number
from bayesbandit.core.errors import DataError, InputError, listed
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
    table = Log.read(log if logger is None else logger.log, (reward, propensity))
    table, notes = table.rewarded(reward, pending)
    rewards, propensities = table.finite(reward), table.propensities(propensity)
    estimators = Estimators.of(rewards, _limits(table, reward, rewards, reward_range), level)
    for each in (target, baseline):
        notes += _check_not_trained_on(each, logger, table, rewards)

    agents: list[Any] = [each for each in (logger, target, baseline) if targets.is_agent(each)]
    labels = [*_names(labels), *(name for agent in agents for name in agent.inputs.levels)]
    if context is None:
        context = [name for agent in agents for name in context_columns(agent.inputs)]
    context = _names(context)
    before_choice = _before_choice(table, [*context, *_names(by or ())], (reward, propensity, arm))

    def stated(policy: Any) -> Shares | Floats:
        return targets.probabilities(policy, table, lambda: table.frame(context or before_choice, labels))

    policy = stated(target)
    slots, arms, new, old = _aligned(
        table, arm, policy, propensities if baseline is None else stated(baseline)
    )
    if isinstance(policy, Shares) and slots is not None and not callable(target):
        notes += _note_strays(policy, arms, slots)
    # Not default_rng(seed), which a user may well have made the log with.
    rng = Streams.of(seed).generator()
    uniform, predicted, doubt = rng.random(len(table)), None, None
    if new.shares is not None and slots is not None:
        x = table.encoded(context, labels)
        predicted = cross_fit(x, slots, rewards, new.shares.shape[1], model, rng)
        if estimated_propensities and (doubt := Weights(propensities, new.chance).mismatch()):
            propensities = fit_propensities(x, slots, rng)
            old = Candidate(propensities) if baseline is None else old
            notes.append(
                "The propensities were fitted afresh. That is fair if the logger used only the context."
            )
    elif model is not None:
        raise InputError(
            "A reward model needs the target's probability of every arm, not just the logged one."
        )

    comparison = Comparison(estimators, propensities, slots, arms, predicted, new, old)
    estimates, withheld = comparison.estimates(uniform)
    if (size := estimates["ips"].effective_size) < _FEW_EFFECTIVE_ROWS:
        notes.append(f"The weighted rows are worth only {size:.1f}. Go by the intervals, not the estimates.")
    if reward_range is None and not rewards.any():
        notes.append("Every reward is 0. The intervals assume that a reward could be at most 1.")
    if doubt:
        withheld |= dict.fromkeys(("ips", "snips", "replay"), doubt)
        estimates = {name: found for name, found in estimates.items() if name not in withheld}
    groups = None
    if by is not None:
        better = better or (agents[0].better if agents else "higher")
        groups, unanswered = comparison.by_group(*table.labels(by), by, 1 if better == "higher" else -1)
        notes += unanswered
    return Evaluation(estimates, withheld, len(table), level, seed, tuple(notes), groups)


def _before_choice(table: Log, named: Sequence[str], after: Sequence[str]) -> list[str]:
    """The columns that could have been known before a choice, among which the named ones must be."""
    later = set(map(fold_header, after))
    if leaked := [name for name in named if fold_header(name) in later]:
        raise InputError(f"{listed(leaked)} is not known before a choice, so cannot be a context or a group.")
    return [name for name in table.names if name and fold_header(name) not in later]


def _names(columns: Sequence[str]) -> list[str]:
    return [columns] if isinstance(columns, str) else list(dict.fromkeys(columns))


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


def _aligned(
    table: Log, column: str, target: Shares | Floats, baseline: Shares | Floats
) -> tuple[Ints | None, list[Any], Candidate, Candidate]:
    """The logged arms, where a policy needs them, and both policies with their arms in one order."""
    named = [arm for policy in (target, baseline) if isinstance(policy, Shares) for arm in policy.arms]
    slots, arms = (
        table.slots(column, list({label_key(arm): arm for arm in named}.values())) if named else (None, [])
    )

    def candidate(policy: Shares | Floats) -> Candidate:
        if not isinstance(policy, Shares):
            return Candidate(policy)
        shares = targets.in_order(policy, arms)
        return Candidate(shares[np.arange(len(shares)), slots], shares)

    return slots, arms, candidate(target), candidate(baseline)


def _note_strays(policy: Shares, arms: list[Any], slots: Ints) -> list[str]:
    """Where a policy lists its arms, another in the log may be a misspelling. Its own come first in `arms`."""
    strays = slots[slots >= len(policy.arms)]
    if len(policy.arms) < 2 or not len(strays):
        return []
    names = listed(arms[slot] for slot in np.unique(strays))
    return [f"The target does not name {names}, logged in {len(strays):,} rows, so its chance there is 0."]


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
