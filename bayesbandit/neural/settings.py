"""What a user tells a neural model, checked, and what follows from it."""

import copy
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from bayesbandit.core.checks import check_count, check_number
from bayesbandit.core.errors import ModelError
from bayesbandit.core.learner import Features, Inputs, Learner, settled
from bayesbandit.core.support import Support
from bayesbandit.neural.scales import Singles

if TYPE_CHECKING:
    from bayesbandit.neural.compiled import Network

MOST_INPUTS, MOST_ARMS = 5000, 1000
_USUAL_ROWS, _USUAL_CELLS = 50_000, 20_000_000
_MOST_SLOPES = 200


@dataclass(frozen=True)
class NeuralSettings(Learner):
    features: Features
    """A count, names, names each with its labels (None for a number), or a DataFrame of typical contexts."""
    _: KW_ONLY
    reward: Literal["continuous", "binary"] = "continuous"
    network: Callable[..., Any] | None = None
    """By default the one in models/network.py."""
    temperature: float = 0.1
    """Decisions see the posterior's spread multiplied by this."""
    optimism: float = 0.5
    """Decisions see its mean moved this many standard deviations towards better."""
    memory: int | None = None
    """The most rows kept for training: by default 50,000, or fewer if they are very wide."""
    sign: int = field(default=1, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "features", settled(self.features))
        if not 0 < self.width <= MOST_INPUTS:
            raise ModelError(
                f"A neural model takes 1 to {MOST_INPUTS:,} inputs, each label counted as one, not {self.width:,}."
            )
        if self.reward not in ("continuous", "binary"):
            raise ModelError(f'reward must be "continuous" or "binary", not {self.reward!r}.')
        # A name would be saved with the agent, and loading a file must never run code that it names.
        if self.network is not None and not callable(self.network):
            raise ModelError(
                f"network must be a function like the one in models/network.py, not {self.network!r}."
            )
        check_number("temperature", self.temperature, 1e-3, 100)
        check_number("optimism", self.optimism, 0, 100)
        if self.memory is not None:
            check_count("memory", self.memory, 10_000_000, 64)

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs.of(self.features)

    @property
    def support(self) -> Support:
        return Support.BINARY if self.binary else Support.REAL

    @property
    def chunk_size(self) -> int:
        return 1

    @property
    def compiles(self) -> bool:
        return True

    def aimed(self, sign: int) -> Self:
        object.__setattr__(aimed := copy.copy(self), "sign", sign)
        return aimed

    @property
    def binary(self) -> bool:
        return self.reward == "binary"

    @cached_property
    def width(self) -> int:
        return len(self.inputs.one_hot_names)

    @property
    def most_rows(self) -> int:
        return self.memory or min(_USUAL_ROWS, _USUAL_CELLS // self.width)

    @property
    def slopes(self) -> int:
        return min(self.width, _MOST_SLOPES)

    def for_linear(self, x: Singles) -> Singles:
        """The linear model's cost grows as the square of its inputs, so very many are projected onto fewer."""
        return x if self.width <= _MOST_SLOPES else x @ self._projection

    @cached_property
    def _projection(self) -> Singles:
        # A fixed stream, since saved agents rely on getting the same matrix again.
        bits = np.random.PCG64(0).random_raw((self.width, _MOST_SLOPES)) & np.uint64(1)
        return np.asarray(np.where(bits, 1, -1) / np.sqrt(self.width), np.float32)

    @property
    def compiled(self) -> "Network":
        from bayesbandit.neural.compiled import compiled

        return compiled(self.network, self.width)
