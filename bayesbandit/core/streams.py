"""Random streams named by seed, purpose, replicate and step."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, ndtri

from bayesbandit.core import samplers
from bayesbandit.core.arrays import Floats, Ints, Replicated
from bayesbandit.core.seeds import Purpose

_PURPOSES = 256
_PARTS = 256


@dataclass(frozen=True, eq=False)
class Streams(Replicated):
    """One stream for each replicate. A replicate's numbers do not depend on which others are present.

    Streams hold no position: the same call gives the same numbers again. Move on with `at`, and use `part`
    for several independent quantities at one step. Parameters have the replicate axis first.
    """

    seed: int
    replicates: Ints
    purpose: int = Purpose.INFERENCE
    step: int = 0
    branch: int = 0

    @classmethod
    def of(cls, seed: int, replicates: int = 1, first: int = 0) -> Self:
        return cls(seed, np.arange(first, first + replicates, dtype=np.int64))

    def __len__(self) -> int:
        return len(self.replicates)

    def at(self, purpose: Purpose, step: int = 0) -> Self:
        return type(self)(self.seed, self.replicates, purpose, step)

    def part(self, number: int) -> Self:
        """Streams independent of these and of their other parts (0 to 254). Parts nest six deep."""
        if not 0 <= number < _PARTS - 1:
            raise ValueError(f"part {number} is out of range")
        return replace(self, branch=self.branch * _PARTS + number + 1)

    @property
    def key(self) -> samplers.Key:
        return self.seed, self.branch * _PURPOSES + int(self.purpose), int(self.step)

    def uniform(self, count: int, start: int = 0) -> Floats:
        """Numbers `start` to `start + count` of each replicate's sequence, strictly between 0 and 1."""
        skip = start % 4
        filled = samplers.fill_uniform(self.key, self.replicates, start // 4, (skip + count + 3) // 4)
        return filled[:, skip : skip + count]

    def normal(self, count: int, start: int = 0) -> Floats:
        return np.asarray(ndtri(self.uniform(count, start)))

    def log_gamma(self, shape: Floats) -> Floats:
        return samplers.fill_log_gamma(self.key, self.replicates, self._flat(shape)).reshape(shape.shape)

    def gamma(self, shape: Floats) -> Floats:
        """Gamma draws of rate 1. A shape of 0 gives 0."""
        return np.exp(self.log_gamma(shape))

    def beta(self, a: Floats, b: Floats) -> Floats:
        return np.asarray(expit(self.part(0).log_gamma(a) - self.part(1).log_gamma(b)))

    def binomial(self, n: Floats, chance: ArrayLike) -> Floats:
        chances = self._flat(np.broadcast_to(chance, n.shape))
        return samplers.fill_binomial(self.key, self.replicates, self._flat(n), chances).reshape(n.shape)

    def poisson(self, mean: Floats) -> Floats:
        return samplers.fill_poisson(self.key, self.replicates, self._flat(mean)).reshape(mean.shape)

    def multinomial(self, n: ArrayLike, shares: Floats) -> Floats:
        sizes = np.full(len(self), n, float)
        return samplers.fill_multinomial(self.key, self.replicates, sizes, self._flat(shares))

    def generator(self, position: int = 0) -> np.random.Generator:
        """A NumPy generator for one replicate, for draws that need no speed across replicates."""
        return np.random.default_rng([*self.key, int(self.replicates[position])])

    def _flat(self, values: ArrayLike) -> Floats:
        array = np.require(values, np.float64, ["C", "W"])
        if len(array) != len(self):
            raise ValueError(f"{len(array)} rows of parameters for {len(self)} replicates")
        return array.reshape(len(self), array.size // max(len(self), 1))
