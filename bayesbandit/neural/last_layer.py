"""A Bayesian last layer on learned features (Riquelme, Tucker & Snoek 2018)."""

from dataclasses import dataclass

import numpy as np

from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.neural.base import NeuralModel, Reading
from bayesbandit.neural.heads import Heads, cross_products, fit_heads
from bayesbandit.neural.memory import Held
from bayesbandit.neural.scales import Singles

# The prior variance of the last layer's output at a typical context.
_PRIOR_VARIANCE = 5.0


@dataclass(frozen=True)
class NeuralLinear(NeuralModel):
    """One network. Each arm's reward is linear in its features, with a prior centred on its own prediction.

    The last layer takes in every reward at once, and is fitted again whenever training changes the features.
    """

    method = "neural linear"

    def _fresh_networks(self, arms: int, rng: np.random.Generator) -> Held:
        last = Heads.prior(arms, self.compiled.width, _PRIOR_VARIANCE / self.compiled.width)
        return {"weights": self.compiled.draw(rng, arms, 0.0)[None], **last.named("last")}

    def _network_moments(self, held: Held, reading: Reading) -> tuple[Floats, Floats]:
        correction, variance = Heads.held_in(held, "last").at(reading.features)
        return reading.outputs[0] + correction, variance

    def _absorb(self, held: Held, reading: Reading, arm: Ints, target: Floats) -> None:
        Heads.held_in(held, "last").absorb(
            reading.features, arm, _residual(reading, arm, target), held["noise"]
        )

    def _after_training(self, held: Held, x: Singles, arm: Ints, target: Floats) -> None:
        reading = self._read(held, x)
        products = cross_products(reading.features, arm, _residual(reading, arm, target), len(held["noise"]))
        size = float(np.vecdot(reading.features, reading.features).mean()) + 1e-6
        held |= fit_heads(products, held["noise"], _PRIOR_VARIANCE / size).named("last")


def _residual(reading: Reading, arm: Ints, target: Floats) -> Floats:
    return np.asarray(target - reading.outputs[0, np.arange(len(arm)), arm])
