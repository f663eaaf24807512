"""Posteriors that are a handful of networks."""

from dataclasses import dataclass, field

import numpy as np

from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.core.checks import check_count
from bayesbandit.neural.base import NeuralModel, Reading
from bayesbandit.neural.memory import Held
from bayesbandit.neural.scales import Singles
from bayesbandit.neural.training import STEPS, Batches

_PRIOR_SD = 0.5
# A row's number, modulo this prime, picks its bootstrap weight.
_BOOTSTRAP_WEIGHTS = 4093
_COLD = 0.25


@dataclass(frozen=True)
class _Members(NeuralModel):
    """Each network is one draw from the posterior, whose mean and variance they estimate."""

    members: int = field(default=4, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("members", self.members, 100, 2)

    def _drawn(self, arms: int, rng: np.random.Generator, output_sd: float) -> Singles:
        return np.array([self.compiled.draw(rng, arms, output_sd) for _ in range(self.members)])

    def _network_moments(self, held: Held, reading: Reading) -> tuple[Floats, Floats]:
        mean = reading.outputs.sum(axis=0) / self.members
        return mean, ((reading.outputs - mean) ** 2).sum(axis=0) / (self.members - 1)


@dataclass(frozen=True)
class NeuralEnsemble(_Members):
    """Each network trains on its own Bayesian bootstrap of the rows, on top of a fixed random network.

    Where there are no data, the fixed networks keep them apart (Osband, Aslanides & Cassirer 2018).
    """

    method = "neural ensemble"

    def _fresh_networks(self, arms: int, rng: np.random.Generator) -> Held:
        return {
            "weights": self._drawn(arms, rng, 0.0),
            "priors": self._drawn(arms, rng, _PRIOR_SD),
            "bootstrap": rng.exponential(size=(self.members, _BOOTSTRAP_WEIGHTS)).astype(np.float32),
        }

    def _run(self, held: Held, x: Singles) -> tuple[Singles, Singles]:
        features, outputs = self.compiled.run(np.concatenate([held["weights"], held["priors"]]), x)
        return features, outputs[: self.members] + outputs[self.members :]

    def _randomised(
        self, held: Held, network: int, batches: Batches, rows: Ints, rng: np.random.Generator
    ) -> tuple[Batches, None]:
        prior = self.compiled.played(held["priors"][network], batches)
        weight = held["bootstrap"][network, held["number"][rows] % _BOOTSTRAP_WEIGHTS]
        return batches._replace(
            weight=batches.weight * weight, offset=batches.offset + np.asarray(prior)
        ), None


@dataclass(frozen=True)
class NeuralLangevin(_Members):
    """Each network is a chain of preconditioned stochastic-gradient Langevin dynamics over all the weights.

    It samples the posterior raised to the power 4, under a Normal(0, 1/8) prior on each weight. The noise is
    ±1 rather than normal, which has the same limit in small steps and is far quicker to draw.
    """

    method = "neural langevin"
    prior_precision = 8.0

    def _fresh_networks(self, arms: int, rng: np.random.Generator) -> Held:
        return {"weights": self._drawn(arms, rng, _PRIOR_SD)}

    def _randomised(
        self, held: Held, network: int, batches: Batches, rows: Ints, rng: np.random.Generator
    ) -> tuple[Batches, Singles]:
        count = held["weights"].shape[1]
        bits = np.unpackbits(
            rng.integers(256, size=(STEPS, -(-count // 8)), dtype=np.uint8), axis=1, count=count
        )
        return batches, (bits - np.float32(0.5)) * np.float32(2 * np.sqrt(_COLD))
