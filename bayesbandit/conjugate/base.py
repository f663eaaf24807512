"""What the conjugate models of independent arms share: priors by arm, and the export to ArviZ."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayesbandit.core.arrays import Floats
from bayesbandit.core.data import Data, Rows, Summaries
from bayesbandit.core.errors import ModelError, suggest
from bayesbandit.core.export import CHAINS, check_size, data_tree
from bayesbandit.core.model import Effort, Model
from bayesbandit.core.posterior import Posterior
from bayesbandit.core.streams import Streams
from bayesbandit.core.support import Support

if TYPE_CHECKING:
    from xarray import DataTree

type ByArm = float | Mapping[str, float]
"""One value for all arms, or values by arm name. An arm that is left out gets the default."""

type Parameters = dict[str, Floats]


@dataclass(frozen=True)
class ConjugateModel(Model):
    """The fields of a subclass are its prior's parameters."""

    def __post_init__(self) -> None:
        for field in fields(self):
            given = getattr(self, field.name)
            low, high = field.metadata["range"]
            for value in given.values() if isinstance(given, Mapping) else [given]:
                if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
                    raise ModelError(
                        f"The prior's {field.name} must be from {low:g} to {high:g}, not {value!r}."
                    )

    def for_arms(self, arms: Sequence[str]) -> Self:
        filled: dict[str, Any] = {}
        for field in fields(self):
            if isinstance(given := getattr(self, field.name), Mapping):
                given = {str(arm): value for arm, value in given.items()}
                for arm in given:
                    if arm not in arms:
                        raise ModelError(
                            f"The prior's {field.name} names no arm: {arm!r}. {suggest(arm, arms)}"
                        )
                filled[field.name] = {arm: given.get(arm, field.default) for arm in arms}
        return replace(self, **filled)

    def prior(self, name: str) -> Floats:
        """A parameter as an array that broadcasts over the arms. Call `for_arms` first."""
        given = getattr(self, name)
        return np.array(list(given.values()) if isinstance(given, Mapping) else [given], float)

    def posterior(
        self, data: Data, streams: Streams, effort: Effort = "decision", previous: Posterior | None = None
    ) -> Posterior:
        return self.update(data if isinstance(data, Summaries) else data.summaries())

    @abstractmethod
    def update(self, data: Summaries) -> Posterior:
        """The posterior after these data."""

    @abstractmethod
    def draw_parameters(self, posterior: Posterior, streams: Streams, count: int) -> Parameters:
        """Named draws by (replicate, draw, arm)."""

    @abstractmethod
    def draw_outcomes(self, parameters: Parameters, rng: np.random.Generator) -> Floats: ...

    @abstractmethod
    def log_likelihood(self, parameters: Parameters, outcome: Floats) -> Floats: ...

    def to_arviz(self, posterior: Posterior, rows: Rows, streams: Streams, draws: int) -> "DataTree":
        if not posterior.proper.all():
            raise ModelError(
                "An arm has too few outcomes to have a posterior yet, so there is nothing to export."
            )
        arms = posterior.proper.shape[1]
        sources = {"posterior": posterior, "prior": self.update(Summaries.zeros(1, arms))}
        groups: dict[str, Parameters] = {}
        for part, (group, source) in enumerate(sources.items()):
            if source.proper.all():
                drawn = self.draw_parameters(source, streams.part(part), CHAINS * draws)
                groups[group] = {name: values.reshape(CHAINS, draws, arms) for name, values in drawn.items()}
        dims = {name: ["arm"] for name in groups["posterior"]}
        groups["sample_stats"] = {"diverging": np.zeros((CHAINS, draws), bool)}
        if (known := ~np.isnan(rows.outcome[0])).any():
            check_size(int(known.sum()), draws)
            groups |= self._by_observation(groups, rows.arm[0, known], rows.outcome[0, known], streams)
            dims |= {"outcome": ["row"], "arm_index": ["row"]}
        return data_tree(groups, dims, {"arm": rows.arms}, "conjugate")

    def _by_observation(
        self, groups: dict[str, Parameters], arm: Any, outcome: Floats, streams: Streams
    ) -> dict[str, Parameters]:
        added = {"observed_data": {"outcome": outcome}, "constant_data": {"arm_index": arm}}
        rng = streams.generator()
        for group in (name for name in ("posterior", "prior") if name in groups):
            by_row = {name: values[..., arm] for name, values in groups[group].items()}
            added[f"{group}_predictive"] = {"outcome": self.draw_outcomes(by_row, rng)}
            if group == "posterior":
                added["log_likelihood"] = {"outcome": self.log_likelihood(by_row, outcome)}
        if self.support in (Support.BINARY, Support.COUNT):
            added["observed_data"] = {"outcome": outcome.astype(np.int64)}
        return added


def per_draw(parameter: Floats, count: int) -> Floats:
    """(replicate, arm) repeated to (replicate, draw, arm)."""
    return np.repeat(parameter[:, None], count, axis=1)
