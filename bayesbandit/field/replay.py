"""What adaptive allocation would have gained over an equal, balanced design with the same plots."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesbandit.core.arrays import Floats
from bayesbandit.core.checks import check_count
from bayesbandit.core.errors import InputError
from bayesbandit.core.runner import Arrays, Runner
from bayesbandit.core.seeds import Purpose, resolve_seed
from bayesbandit.field.analysis import fit_harvest, generator
from bayesbandit.field.columns import FieldColumns
from bayesbandit.field.figures import Figures, as_frame, keyed
from bayesbandit.field.harvest import Harvest, crossed, first_of
from bayesbandit.field.reading import MOST_PLOTS, HarvestSource, read_harvest
from bayesbandit.field.replay_job import ReplayJob
from bayesbandit.field.season import SeasonAllocation
from bayesbandit.field.selection import Criteria, Selection, sign_of, top_count
from bayesbandit.field.simulated_seasons import Worlds
from bayesbandit.field.terms import FieldModel

if TYPE_CHECKING:
    import pandas as pd

MEASURES = ("trial_mean", "best_found", "selected_mean", "top_mean")


@dataclass(frozen=True, eq=False, repr=False)
class FieldReplay:
    """The result of `replay_seasons`. A gain above zero favours adaptive allocation, whichever way is better."""

    job: ReplayJob
    runs: Arrays
    seasons: tuple[str, ...]
    top: int

    def summary(self) -> "pd.DataFrame":
        """Each measure under both designs, and the gain with its Monte Carlo error."""
        return as_frame(self.figures)

    def by_season(self) -> "pd.DataFrame":
        """The trials' mean in each season."""
        return as_frame(self.season_figures)

    @property
    def simulated(self) -> bool:
        return isinstance(self.job.source[0], Worlds)

    @property
    def figures(self) -> Figures:
        signs = np.array([1 if name == "best_found" else self.job.sign for name in MEASURES])
        return {"measure": MEASURES} | _compared(
            np.stack([self.runs[name] for name in MEASURES], axis=2), signs
        )

    @property
    def season_figures(self) -> Figures:
        return {"season": self.seasons} | _compared(self.runs["by_season"], self.job.sign)

    @property
    def season_error(self) -> float:
        """The standard error that the gain in the trials' mean has because a history is only so many seasons."""
        gains = self.season_figures["gain"][1:]
        if self.simulated or len(gains) < 2:
            return np.nan
        return float(gains.std(ddof=1) * np.sqrt(len(gains)) / len(self.seasons))

    def to_dict(self) -> dict[str, Any]:
        """What `field replay --json` prints."""
        equal, adaptive = self.runs["plots"].mean(axis=0)
        return {
            "seed": self.job.seed,
            "source": "simulated" if self.simulated else "history",
            "replicates": len(self.runs["plots"]),
            "rule": self.job.allocation.rule,
            "goal": self.job.allocation.goal,
            "top": self.top,
            "plots": {"equal": equal, "adaptive": adaptive},
            "measures": _with_errors(self.figures),
            "seasons": _with_errors(self.season_figures),
            "season_error": self.season_error,
        }

    def __repr__(self) -> str:
        return f"Replay of {len(self.seasons)} seasons (seed {self.job.seed})\n{self.summary()}"


def _compared(runs: Floats, sign: Any) -> Figures:
    figures: Figures = {}
    for name, values in (
        ("equal", runs[:, 0]),
        ("adaptive", runs[:, 1]),
        ("gain", sign * (runs[:, 1] - runs[:, 0])),
    ):
        figures |= {
            name: values.mean(axis=0),
            f"{name}_mcse": values.std(axis=0, ddof=1) / np.sqrt(len(values)),
        }
    return figures


def _with_errors(figures: Figures) -> dict[str, Any]:
    return {
        key: {
            name: {"estimate": row[name], "mcse": row[f"{name}_mcse"]}
            for name in ("equal", "adaptive", "gain")
        }
        for key, row in keyed(figures).items()
    }


def replay_seasons(
    data: HarvestSource,
    *,
    keep: float = 0.5,
    simulate: int | None = None,
    rule: str = "thompson",
    goal: str = "best",
    top: int | None = None,
    risk: float = 0.1,
    caution: float = 0.5,
    checks: str | Sequence[str] = (),
    better: str = "higher",
    replicates: int = 100,
    seed: int | None = None,
    runner: Runner | None = None,
    **columns: Any,
) -> FieldReplay:
    """Replay a history as if each trial had room for only `keep` of its entries: a number, or a share below 1.

    With `simulate`, that many seasons of last season's entries and sites are drawn from the posterior instead.
    The columns are named as for `analyse_field`.
    """
    how: dict[str, Any] = {"rule": rule, "goal": goal, "top": top, "risk": risk, "caution": caution}
    chosen: dict[str, Any] = {"better": better, "checks": checks}
    allocation, criteria, seed = SeasonAllocation(**how), Criteria(**chosen), resolve_seed(seed)
    check_count("replicates", replicates, 1_000_000, least=2)
    if allocation.rule == "equal":
        raise InputError(
            "A replay compares a rule with equal allocation. Choose thompson, bayes-ucb or top-two."
        )
    if not isinstance(keep, Real) or not (0 < keep < 1 or (2 <= keep < np.inf and keep % 1 == 0)):
        raise InputError(f"keep must be a share between 0 and 1, or a whole number from 2, not {keep!r}.")
    if simulate is not None:
        check_count("simulate", simulate, 100, least=2)
    harvest = read_harvest(data, FieldColumns(**columns))
    if simulate is None and len(harvest.labels["year"]) < 2:
        raise InputError(
            "One season gives nothing to adapt to. Name the year's column, or replay seasons with --simulate."
        )
    named = tuple(np.array(harvest.entries)[Selection.among(harvest, criteria).is_check].tolist())
    model = FieldModel(stability=allocation.goal == "yield")
    terms, posterior = fit_harvest(harvest, model, None, seed)

    source: tuple[Harvest, Floats] | tuple[Worlds, int]
    if simulate is None:
        source, sample = (harvest, posterior.baseline.mean() + posterior.effect.mean(axis=0)), harvest
    else:
        worlds = Worlds.of(harvest, terms, posterior, generator(seed, Purpose.TRUTH))
        if simulate * worlds.at_site[0].size * worlds.reps > MOST_PLOTS:
            raise InputError(f"{simulate} such seasons would pass the limit of {MOST_PLOTS:,} plots.")
        source, sample = (worlds, simulate), worlds.grow(simulate, generator(seed, Purpose.TRUTH))[0]
    job = ReplayJob(source, allocation, model, sign_of(criteria.better), keep, named, seed)
    sizes = np.bincount(sample.trial[first_of(crossed(sample.trial, sample.codes["entry"]))])
    if job.room(sizes.max(), 0) == sizes.max():
        raise InputError(
            f"No trial has more than {sizes.max()} entries, so keeping {keep:g} leaves no choice to make."
        )
    best = top_count(top, len(sample.entries))
    return FieldReplay(job, (runner or Runner()).run([job], replicates)[0], sample.labels["year"], best)
