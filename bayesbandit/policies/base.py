"""What every policy offers: `init`, `choose`, `probabilities` and `update`."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from bayesbandit.conjugate.beliefs import OTHER, pack
from bayesbandit.conjugate.tally import COUNT
from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.core.errors import ModelError
from bayesbandit.core.learner import Learner
from bayesbandit.core.posterior import Posterior
from bayesbandit.core.streams import Streams
from bayesbandit.core.support import LARGEST_OUTCOME, Support
from bayesbandit.policies import decide, layout
from bayesbandit.policies.layout import ACTIVE, CAP, GIVEN, KIND, SIGN, THOMPSON


@dataclass(frozen=True, eq=False)
class Situation:
    """What a policy goes by, besides its board."""

    rule: Floats
    posterior: Posterior
    """With replicate × context along its first axis."""
    tally: Floats
    """The rewards' running statistics, by (replicate, field, arm)."""


class Choices(NamedTuple):
    """By (replicate, row). A probability that is NaN is P(best) under that row's beliefs."""

    arm: Ints
    probability: Floats
    family: int
    beliefs: Floats


@dataclass(frozen=True)
class Policy:
    """Turns a posterior into choices. A policy of your own is a subclass that defines `weights`."""

    kind: ClassVar[int] = GIVEN

    def weights(self, posterior: Posterior, active: Mask, step: Floats, sign: int) -> Floats:
        """How much to favour each arm, by (row, arm). `step` is by (row, 1), and `sign` is −1 if lower is better."""
        raise ModelError(f"{type(self).__name__} must define weights(posterior, active, step, sign).")

    def check(self, learner: Learner) -> None:
        """Refuse a model with which this policy makes no sense."""

    def parameters(self, support: Support) -> tuple[float, float]:
        """The two numbers that its kernel reads."""
        return 0.0, 0.0

    def reward_bounds(self, support: Support) -> tuple[float, float]:
        return -LARGEST_OUTCOME, LARGEST_OUTCOME

    def rule(self, support: Support, sign: int, limited: bool) -> Floats:
        """The policy as the kernels take it."""
        low, high = self.reward_bounds(support)
        low = max(low, -np.inf if support is Support.REAL else 1e-300 if support is Support.POSITIVE else 0)
        high = min(high, 1 if support is Support.BINARY else np.inf)
        whole = support in (Support.BINARY, Support.COUNT)
        first, second = self.parameters(support)
        # Limits and challengers go by the probabilities, so a single draw no longer serves.
        kind = GIVEN if self.kind == THOMPSON and (limited or second) else self.kind
        return np.array([kind, sign, limited, first, second, low, high, whole], np.float64)

    def init(self, replicates: int, arms: int) -> Floats:
        """Boards by (replicate, field, arm), with every arm active and unlimited."""
        board = np.zeros((replicates, layout.BOARD_FIELDS, arms))
        board[:, [ACTIVE, CAP]] = 1
        return board

    def choose(self, board: Floats, situation: Situation, streams: Streams, rows: int) -> Choices:
        """`rows` independent choices for each replicate, at one context each or all at the same."""
        rule, family, beliefs = self._prepared(board, situation, situation.rule[KIND] == THOMPSON)
        if beliefs.shape[1] != rows:
            beliefs = beliefs.repeat(rows, axis=1)
        arm, probability = np.empty((len(board), rows), np.int64), np.empty((len(board), rows))
        key, replicates = streams.key, streams.replicates
        decide.decide_rows(rule, family, beliefs, situation.tally, board, key, replicates, arm, probability)
        return Choices(arm, probability, family, beliefs if rule[KIND] == THOMPSON else beliefs[:, :1].copy())

    def probabilities(self, board: Floats, situation: Situation) -> Floats:
        """By (replicate, context, arm)."""
        rule, family, beliefs = self._prepared(board, situation, may_draw=False)
        shares = np.empty((*beliefs.shape[:2], board.shape[2]))
        decide.share_rows(rule, family, beliefs, situation.tally, board, shares)
        return shares

    def update(
        self, rule: Floats, board: Floats, learned: int, arm: Ints, reward: Floats, probability: Floats
    ) -> None:
        """Remember rewards by (replicate, row), which follow `learned` earlier ones."""
        if self.kind == layout.EXP3:
            decide.remember_rows(rule, learned, board, arm, reward, probability)

    def _checked_weights(self, posterior: Posterior, active: Mask, step: Floats, sign: int) -> Floats:
        """`weights` among those active arms that have a posterior."""
        proper = posterior.proper
        weights = np.asarray(self.weights(posterior, active & proper, step, sign), np.float64)
        # The others' NaN may have spread, as it does through a softmax. Weights of 0 share equally.
        weights = weights if proper.all() else np.where(np.isnan(weights), 0.0, weights)
        if weights.shape != active.shape or not ((weights >= 0) & (weights < np.inf))[active & proper].all():
            raise ModelError(
                f"{type(self).__name__}.weights must give a number, 0 or more, for each row and arm."
            )
        return weights

    def _prepared(self, board: Floats, situation: Situation, may_draw: bool) -> tuple[Floats, int, Floats]:
        """The rule and beliefs, with whatever the kernels cannot work out from this posterior put in for them."""
        rule, (family, beliefs) = situation.rule, pack(situation.posterior)
        contexts, kind = len(beliefs) // len(board), rule[KIND]
        if kind == THOMPSON and (family == OTHER or not may_draw):
            rule = np.array([kind := GIVEN, *rule[1:]])
        if kind == GIVEN or (kind == layout.BAYES_UCB and family == OTHER):
            active = (board[:, ACTIVE] > 0).repeat(contexts, axis=0)
            step = (situation.tally[:, COUNT].sum(axis=1, keepdims=True) + 1).repeat(contexts, axis=0)
            ask = self._checked_weights if kind == GIVEN else self.weights
            asked = ask(situation.posterior, active, step, int(rule[SIGN]))
            family, beliefs = OTHER, np.stack([beliefs[:, 0], beliefs[:, 1], asked], axis=1)
        return rule, family, beliefs.reshape(len(board), contexts, *beliefs.shape[1:])


def refuse_contexts(policy: Policy, learner: Learner, instead: str) -> None:
    if learner.inputs.names:
        raise ModelError(f"{type(policy).__name__} ignores contexts, which this model needs. Use {instead}.")


def check_bounds(bounds: tuple[float, float]) -> None:
    try:
        low, high = bounds
        sound = -LARGEST_OUTCOME <= low < high <= LARGEST_OUTCOME
    except (TypeError, ValueError):
        sound = False
    if not sound:
        raise ModelError(f"bounds must be the lowest and the highest possible reward, not {bounds!r}.")
