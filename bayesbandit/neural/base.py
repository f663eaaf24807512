"""What the neural models share: a network, a Bayesian linear model beside it, and when each learns.

Inside, contexts are standard scores, and rewards are in units of their own scale about their mean.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import expit, logit

from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.core.errors import FitError, ModelError
from bayesbandit.core.learner import State
from bayesbandit.core.posterior import Posterior
from bayesbandit.core.streams import Streams
from bayesbandit.neural import exploration, scales, stacking, training
from bayesbandit.neural.heads import Heads, cross_products, fit_heads, likelier_prior
from bayesbandit.neural.memory import Held, by_replicate, empty_memory, joined, remember
from bayesbandit.neural.posteriors import NeuralPosterior, matched
from bayesbandit.neural.scales import Singles
from bayesbandit.neural.settings import MOST_ARMS, NeuralSettings
from bayesbandit.neural.training import Batches

# Heavy tails leave a written-off arm some chance, which also keeps the log of use for off-policy evaluation.
_DEGREES = 5.0
# The first guess at the variance that the slopes explain, and the number of slopes that it is worth.
_EXPLAINED, _EXPLAINED_WORTH = 4.0, 10.0
# Neither model's variance allows for a curve that the network has missed. The more it is needed, the more it misses.
_UNSEEN_DOUBT = 3.0
_FIRST_PIECE, _LARGEST_PIECE = 32, 4096
_FIRST_SQUARED_GRADIENT = 1e-3


class Reading(NamedTuple):
    """What the networks make of some contexts."""

    features: Singles
    """The first network's, by (row, feature)."""
    outputs: Floats
    """By (network, row, arm)."""


class NeuralModel(NeuralSettings):
    method: ClassVar[str]
    prior_precision: ClassVar[float] = 2.0
    """Of each of the network's weights."""

    def init(self, arms: Sequence[str], streams: Streams) -> State:
        return joined([self._fresh(len(arms), streams.generator(r)) for r in range(len(streams))])

    def add_arms(self, state: State, arms: Sequence[str], streams: Streams) -> State:
        """Every array that grows with the arms has the newest arm's part last."""
        each = by_replicate(state)
        for r, held in enumerate(each):
            for name, grown in self._by_arm(len(arms), streams.generator(r)).items():
                grown[tuple(map(slice, held[name].shape))] = held[name]
                held[name] = grown
        return joined(each)

    def learn(self, state: State, arm: Ints, reward: Floats, context: Floats, streams: Streams) -> State:
        each = by_replicate(state)
        for r, held in enumerate(each):
            if training.is_due(held["seen"] + arm.shape[1], held["trained_at"], self.most_rows):
                self._learn_and_train(held, arm[r], reward[r], context[r], streams.generator(r))
            else:
                x, reading, target = self._record(held, arm[r], reward[r], context[r])
                Heads.held_in(held, "linear").absorb(x, arm[r], target, held["noise"])
                self._absorb(held, reading, arm[r], target)
        return joined(each)

    def predict(self, state: State, context: Floats, streams: Streams) -> Posterior:
        mean, sd, _ = self._moments_at(state, context)
        boost = exploration.boost(state["paid"]).repeat(context.shape[1], axis=0)
        location = mean + self.sign * self.optimism * boost * sd
        return NeuralPosterior(location, self.temperature * sd, np.full(sd.shape, _DEGREES), self.method)

    def describe(self, state: State, context: Floats, streams: Streams) -> Posterior:
        mean, _, reported_sd = self._moments_at(state, context)
        return matched(mean, reported_sd, self.binary, self.method)

    def overall(self, state: State, streams: Streams) -> Posterior:
        """Averaged over the remembered contexts."""
        parts = []
        for held in by_replicate(state):
            rows = held["context"][scales.spaced(held["kept"])]
            x = self._scaled(held, rows) if len(rows) else np.zeros((1, self.width), np.float32)
            features, outputs = self._read(held, x)
            reading = Reading(features.mean(axis=0, keepdims=True), outputs.mean(axis=1, keepdims=True))
            parts.append(self._moments(held, x.mean(axis=0, keepdims=True), reading))
        mean, _, reported_sd = np.concatenate(parts, axis=1)
        return matched(mean, reported_sd, self.binary, self.method)

    @abstractmethod
    def _fresh_networks(self, arms: int, rng: np.random.Generator) -> Held:
        """The entry "weights", by (network, weight), and whatever else the model keeps."""

    @abstractmethod
    def _network_moments(self, held: Held, reading: Reading) -> tuple[Floats, Floats]:
        """The mean and the variance by (row, arm)."""

    def _absorb(self, held: Held, reading: Reading, arm: Ints, target: Floats) -> None:
        """Take in rewards between two trainings."""

    def _after_training(self, held: Held, x: Singles, arm: Ints, target: Floats) -> None:
        """Bring up to date whatever rests on the weights."""

    def _randomised(
        self, held: Held, network: int, batches: Batches, rows: Ints, rng: np.random.Generator
    ) -> tuple[Batches, Singles | None]:
        """One network's own view of a round, and the noise in each of its steps."""
        return batches, None

    def _run(self, held: Held, x: Singles) -> tuple[Singles, Singles]:
        return self.compiled.run(held["weights"], x)

    def _fresh(self, arms: int, rng: np.random.Generator) -> Held:
        return {
            **empty_memory(len(self.inputs.names)),
            **self._by_arm(arms, rng),
            "input_scales": np.zeros((2, self.width)),
            "reward_scale": np.array([0.5, 0.5] if self.binary else [0.0, 1.0]),
            "share": np.float64(0.5),
            "varied": np.False_,
            "trained_at": np.int64(0),
        }

    def _by_arm(self, arms: int, rng: np.random.Generator) -> Held:
        if arms > MOST_ARMS:
            raise ModelError(f"A neural model takes up to {MOST_ARMS:,} arms, not {arms:,}.")
        networks = self._fresh_networks(arms, rng)
        moments = np.zeros((len(networks["weights"]), 2, networks["weights"].shape[1]), np.float32)
        moments[:, 1] = _FIRST_SQUARED_GRADIENT
        return {
            **networks,
            **Heads.prior(arms, self.slopes, _EXPLAINED / self.slopes).named("linear"),
            "moments": moments,
            "slope_variance": np.full(arms, _EXPLAINED / self.slopes),
            "errors": stacking.no_errors(arms),
            "noise": np.ones(arms),
            "paid": exploration.nothing_paid(arms),
        }

    def _scaled(self, held: Held, context: Floats) -> Singles:
        return scales.scaled(self.inputs.one_hot(context), held["input_scales"])

    def _read(self, held: Held, x: Singles) -> Reading:
        features, outputs = self._run(held, x)
        if not np.isfinite(outputs).all():
            raise FitError("The network gave a value that is not a finite number.")
        if not self.binary:
            return Reading(features[0], outputs.astype(np.float64))
        centre, scale = held["reward_scale"]
        return Reading(features[0], (expit(outputs + np.float64(self._level(held))) - centre) / scale)

    def _level(self, held: Held) -> float:
        """What an output of 0 stands for: the mean reward, or its log odds where rewards are rare."""
        return float(logit(min(max(held["reward_scale"][0], 1e-3), 0.5))) if self.binary else 0.0

    def _moments_at(self, state: State, context: Floats) -> Floats:
        parts = []
        for held, rows in zip(by_replicate(state), context, strict=True):
            x = self._scaled(held, rows)
            parts.append(self._moments(held, x, self._read(held, x)))
        return np.concatenate(parts, axis=1)

    def _moments(self, held: Held, x: Singles, reading: Reading) -> tuple[Floats, Floats, Floats]:
        """In the user's units: the mean, the standard deviation within the two models, and the one to report."""
        linear, linear_variance = Heads.held_in(held, "linear").at(self.for_linear(x))
        (neural, variance), (centre, scale) = self._network_moments(held, reading), held["reward_scale"]
        share, gap = float(held["share"]), neural - linear
        # The shares were earned on the arms that were played, and say nothing of whose doubts are right elsewhere.
        within = (linear_variance + variance) / 2
        total = (within + (share - share**2) * gap**2) * (1 + _UNSEEN_DOUBT * share)
        return centre + scale * (linear + share * gap), scale * np.sqrt(within), scale * np.sqrt(total)

    def _record(
        self, held: Held, arm: Ints, reward: Floats, context: Floats
    ) -> tuple[Singles, Reading, Floats]:
        """Score both models on rows that they have not seen, and remember the rows."""
        x, (centre, scale) = self._scaled(held, context), held["reward_scale"]
        reading, target = self._read(held, x), (reward - centre) / scale
        x, slopes = self.for_linear(x), held["linear_mean"][arm]
        linear = np.vecdot(slopes[:, :-1], x) + slopes[:, -1]
        neural = self._network_moments(held, reading)[0][np.arange(len(arm)), arm]
        # Until two rewards differ, the scale is a guess, and errors would measure only that.
        if held["varied"]:
            miss, gap = scale * (target - linear), scale * (neural - linear)
            held["errors"] = stacking.with_errors(held["errors"], arm, miss, gap)
        held["paid"] = exploration.with_paid(held["paid"], arm, self.sign * reward)
        surprise = np.minimum(np.abs(target - neural), 10)
        remember(held, self.most_rows, context=context, arm=arm, reward=reward, surprise=surprise)
        return x, reading, target

    def _learn_and_train(
        self, held: Held, arm: Ints, reward: Floats, context: Floats, rng: np.random.Generator
    ) -> None:
        """A large batch is learned in growing pieces, so that its later rows test what the earlier ones taught."""
        start = 0
        while start < len(arm):
            piece = slice(start, start := start + min(max(held["seen"] // 2, _FIRST_PIECE), _LARGEST_PIECE))
            self._record(held, arm[piece], reward[piece], context[piece])
            if start >= len(arm) or held["seen"] >= 1.4 * held["trained_at"]:
                self._refit(held, rng)

    def _refit(self, held: Held, rng: np.random.Generator) -> None:
        arm, reward, context = (held[name][: held["kept"]] for name in ("arm", "reward", "context"))
        held["input_scales"] = scales.input_scales(self.inputs.one_hot(context[scales.spaced(len(arm))]))
        centre, scale = held["reward_scale"] = scales.reward_scale(arm, reward)
        held["varied"] = reward.min() < reward.max()
        x, target = self._scaled(held, context), (reward - centre) / scale
        held["share"], held["noise"], noise = stacking.stack(held["errors"], scale)
        products = cross_products(self.for_linear(x), arm, target, len(held["noise"]))
        linear = fit_heads(products, held["noise"], held["slope_variance"])
        held |= linear.named("linear")
        held["slope_variance"] = likelier_prior(
            linear, held["slope_variance"], _EXPLAINED / self.slopes, _EXPLAINED_WORTH
        )
        self._train(held, x, (reward if self.binary else target).astype(np.float32), noise, rng)
        self._after_training(held, x, arm, target)
        held["trained_at"] = held["seen"]

    def _train(self, held: Held, x: Singles, target: Singles, noise: float, rng: np.random.Generator) -> None:
        weights, moments, surprise = (held[name].copy() for name in ("weights", "moments", "surprise"))
        # The log posterior is the mean loss divided by this.
        heat = np.float32((1 if self.binary else noise) / len(x))
        level = np.full((training.STEPS, training.BATCH), self._level(held), np.float32)
        for rates in training.schedule(int(held["seen"] - held["trained_at"])):
            for n in range(len(weights)):
                rows, weight = training.sample_rows(surprise[: len(x)], rng)
                batches = Batches(x[rows], held["arm"][rows], target[rows], weight, level)
                batches, kicks = self._randomised(held, n, batches, rows, rng)
                weights[n], moments[n], residuals = self.compiled.train(
                    weights[n],
                    moments[n],
                    batches,
                    rates,
                    self.prior_precision * heat,
                    heat,
                    kicks,
                    self.binary,
                )
                if not np.isfinite(weights[n]).all():
                    raise FitError(
                        "Training gave weights that are not finite numbers. Check the network's gradient."
                    )
                surprise[rows] = np.abs(residuals) / (held["reward_scale"][1] if self.binary else 1)
        held |= {"weights": weights, "moments": moments, "surprise": surprise}
