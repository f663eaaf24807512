"""Conjugate models as learners: a reward at a time, with forgetting."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesbandit.conjugate import linear_factor as linear
from bayesbandit.conjugate import tally as tallies
from bayesbandit.conjugate.base import ConjugateModel
from bayesbandit.conjugate.beliefs import unpack
from bayesbandit.conjugate.beta_bernoulli import BetaBernoulli
from bayesbandit.conjugate.curves import BETA, GAMMA, STUDENT
from bayesbandit.conjugate.forgetting import ChangeDetection, Discounted, Forgetting, SlidingWindow
from bayesbandit.conjugate.gamma_poisson import GammaPoisson
from bayesbandit.conjugate.normal import Normal
from bayesbandit.conjugate.tally import COUNT, FALL, PRIOR, RISE, SPREAD, TALLY_FIELDS, TOTAL
from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.core.data import Rows, Summaries
from bayesbandit.core.jit import leaf, pasted_leaf
from bayesbandit.core.learner import Learner, State
from bayesbandit.core.posterior import Posterior
from bayesbandit.core.streams import Streams
from bayesbandit.core.support import Support

if TYPE_CHECKING:
    from xarray import DataTree

FAMILY, DISCOUNT, SLACK, THRESHOLD, WARM_UP = range(5)
"""Places in a model's settings."""
FAMILIES: dict[type, int] = {BetaBernoulli: BETA, GammaPoisson: GAMMA, Normal: STUDENT}

UNUSED: Any = None
"""What a model of independent arms passes for the arrays that only a linear one has."""

# One wild reward is not a change.
_LARGEST_ERROR = 3.0


@pasted_leaf
def learn_one(
    model: Floats,
    tally: Floats,
    recent: Floats,
    factors: Floats | None,
    extent: Floats,
    row: Floats,
    x: Floats,
    learned: int,
    arm: int,
    reward: float,
) -> None:
    """Teach one replicate its reward number `learned`. `recent` is the window's ring of (arm, reward, x).

    Models of independent arms have None for `factors`, `extent`, `row` and `x`.
    """
    if model[DISCOUNT] < 1:
        tallies.fade(tally, model[DISCOUNT])
        if factors is not None:
            for block in range(len(factors)):
                linear.fade_factor(model, extent, factors[block], model[DISCOUNT], row)
    if model[THRESHOLD] > 0 and tally[COUNT, arm] >= model[WARM_UP]:
        expected = tally[TOTAL, arm] / tally[COUNT, arm]
        sd = math.sqrt(tally[SPREAD, arm] / (tally[COUNT, arm] - 1))
        if factors is not None:
            factor = factors[linear.fill_row(model, extent, arm, x, 0.0, row)]
            expected, leverage = linear.project(factor, row)
            sd = linear.noise(model, tally, factor, arm)[0] * math.sqrt(1 + leverage)
        if _alarm(model, tally, arm, (reward - expected) / max(sd, 1e-12 * abs(expected))):
            _relearn(model, tally, recent, factors, extent, row, arm)
    if factors is not None:
        linear.widen(model, extent, factors, x, row)
        for feature in range(len(x)):
            extent[linear.MEAN, feature] += (x[feature] - extent[linear.MEAN, feature]) / (learned + 1)
        linear.absorb(factors[linear.fill_row(model, extent, arm, x, reward, row)], row)
    tallies.add(tally, arm, reward)
    if len(recent):
        slot, sound = recent[learned % len(recent)], True
        oldest = int(slot[0])
        if learned >= len(recent):
            sound = tallies.remove(tally, oldest, slot[1]) or model[FAMILY] == BETA
            if factors is not None:
                sound &= linear.release(
                    factors[linear.fill_row(model, extent, oldest, slot[2:], slot[1], row)], row
                )
        slot[0], slot[1] = arm, reward
        if factors is not None:
            for feature in range(len(x)):
                slot[2 + feature] = x[feature]
        # Neither rounding errors nor an outlier's mark on the features' ranges outlive the next window.
        wrapped = (learned + 1) % len(recent) == 0
        if factors is not None:  # noqa: SIM102 - Numba drops this branch only if the test stands alone
            if wrapped:
                linear.measure_afresh(model, extent, recent[:, 2:])
        if wrapped or not sound:
            _relearn(model, tally, recent, factors, extent, row, -1 if wrapped else oldest)


@leaf
def _alarm(model: Floats, tally: Floats, arm: int, error: float) -> bool:
    """Page's test: S ← max(0, S ± error − slack), until either S passes the threshold."""
    error = 0.0 if math.isnan(error) else min(max(error, -_LARGEST_ERROR), _LARGEST_ERROR)
    tally[RISE, arm] = max(tally[RISE, arm] + error - model[SLACK], 0.0)
    tally[FALL, arm] = max(tally[FALL, arm] - error - model[SLACK], 0.0)
    return bool(max(tally[RISE, arm], tally[FALL, arm]) > model[THRESHOLD])


@leaf
def _relearn(
    model: Floats,
    tally: Floats,
    recent: Floats,
    factors: Floats | None,
    extent: Floats,
    row: Floats,
    only: int,
) -> None:
    """Return one arm to its prior (all, if `only` is −1 or they share coefficients), then learn the window."""
    only = -1 if model[linear.SHARED] else only
    for arm in range(max(only, 0), tally.shape[1] if only < 0 else only + 1):
        tallies.clear(tally, arm)
        if factors is not None:  # noqa: SIM102 - Numba drops this branch only if the test stands alone
            if arm < len(factors):
                linear.fade_factor(model, extent, factors[arm], 0.0, row)
    for index in range(len(recent)):
        arm, reward = int(recent[index, 0]), recent[index, 1]
        if only < 0 or arm == only:
            tallies.add(tally, arm, reward)
            if factors is not None:
                linear.absorb(
                    factors[linear.fill_row(model, extent, arm, recent[index, 2:], reward, row)], row
                )


@leaf
def _learn_rows(
    model: Floats,
    tally: Floats,
    recent: Floats,
    factors: Floats | None,
    extent: Floats,
    row: Floats,
    x: Floats,
    first: int,
    arm: Ints,
    reward: Floats,
) -> None:
    for r in range(len(tally)):
        learned = first
        if factors is not None:
            # A wider range costs little while the factors are still diagonal, so all rows bring theirs first.
            for n in range(0 if model[THRESHOLD] or recent.shape[1] else arm.shape[1]):
                if not math.isnan(reward[r, n]):
                    linear.widen(model, extent[r], factors[r], x[r, n], row)
        for n in range(arm.shape[1]):
            if not math.isnan(reward[r, n]):
                if factors is None:
                    learn_one(
                        model,
                        tally[r],
                        recent[r],
                        None,
                        UNUSED,
                        UNUSED,
                        UNUSED,
                        learned,
                        arm[r, n],
                        reward[r, n],
                    )
                else:
                    learn_one(
                        model,
                        tally[r],
                        recent[r],
                        factors[r],
                        extent[r],
                        row,
                        x[r, n],
                        learned,
                        arm[r, n],
                        reward[r, n],
                    )
                learned += 1


@leaf
def _believe_rows(family: int, tally: Floats, beliefs: Floats) -> None:
    for r in range(len(tally)):
        tallies.believe_independent(family, tally[r], beliefs[r])


@dataclass(frozen=True)
class TallyLearner(Learner):
    """What conjugate learners share. Their state is all that the compiled step of an agent needs."""

    forgetting: Forgetting | None

    @property
    def chunk_size(self) -> int:
        return 256

    @property
    @abstractmethod
    def family(self) -> int: ...

    def belief_fields(self, arms: int) -> int:
        return 3 if self.family == STUDENT else 2

    @cached_property
    def settings(self) -> Floats:
        settings, rule = np.zeros(linear.SETTINGS), self.forgetting
        settings[FAMILY], settings[DISCOUNT] = self.family, rule.factor if isinstance(rule, Discounted) else 1
        if isinstance(rule, ChangeDetection):
            settings[SLACK], settings[THRESHOLD], settings[WARM_UP] = rule.shift / 2, rule.threshold, 20
        return settings

    def features(self, context: Floats) -> Floats:
        """Contexts as the kernels take them."""
        return np.require(self.inputs.one_hot(context), np.float64, ["C", "W"])

    def init(self, arms: Sequence[str], streams: Streams) -> State:
        window = self.forgetting.size if isinstance(self.forgetting, SlidingWindow) else 0
        return {
            "tally": np.zeros((len(streams), TALLY_FIELDS, len(arms))),
            "recent": np.zeros((len(streams), window, 2 + len(self.inputs.one_hot_names))),
        }

    def learn(self, state: State, arm: Ints, reward: Floats, context: Floats, streams: Streams) -> State:
        arm, reward = np.require(arm, np.int64, ["C", "W"]), np.require(reward, np.float64, ["C", "W"])
        _learn_rows(
            self.settings, *self.arrays(state), self.features(context), int(streams.step), arm, reward
        )
        return state

    def arrays(self, state: State) -> tuple[Floats, Floats, Floats | None, Floats, Floats]:
        """The tally, window, factors, extent and a spare row, as `learn_one` takes them for each replicate."""
        if "factors" not in state:
            return state["tally"], state["recent"], None, UNUSED, UNUSED
        return (
            state["tally"],
            state["recent"],
            state["factors"],
            state["extent"],
            np.empty(state["factors"].shape[-1]),
        )

    def add_arms(self, state: State, arms: Sequence[str], streams: Streams) -> State:
        tally = self.init(arms, streams)["tally"]
        tally[:, :PRIOR, : state["tally"].shape[2]] = state["tally"][:, :PRIOR]
        return state | {"tally": tally}


@dataclass(frozen=True)
class IndependentLearner(TallyLearner):
    model: ConjugateModel

    @property
    def support(self) -> Support:
        return self.model.support

    @property
    def family(self) -> int:
        return FAMILIES[type(self.model)]

    def init(self, arms: Sequence[str], streams: Streams) -> State:
        state, model = super().init(arms, streams), self.model.for_arms(arms)
        for place, field in enumerate(fields(model)):
            state["tally"][:, PRIOR + place] = model.prior(field.name)
        return state

    def predict(self, state: State, context: Floats, streams: Streams) -> Posterior:
        tally = state["tally"]
        beliefs = np.empty((len(tally), 3, tally.shape[2]))
        _believe_rows(self.family, tally, beliefs)
        return unpack(self.family, beliefs.repeat(context.shape[1], axis=0))

    def overall(self, state: State, streams: Streams) -> Posterior:
        tally = state["tally"].copy()
        slots = [str(slot) for slot in range(tally.shape[2])]
        priors = {
            field.name: dict(zip(slots, tally[0, PRIOR + place].tolist(), strict=True))
            for place, field in enumerate(fields(self.model))
        }
        return type(self.model)(**priors).update(
            Summaries(tally[:, COUNT], tally[:, TOTAL], tally[:, SPREAD])
        )

    def export(
        self, state: State, posterior: Posterior, rows: Rows, streams: Streams, draws: int
    ) -> "DataTree":
        return self.model.for_arms(rows.arms).to_arviz(posterior, rows, streams, draws)
