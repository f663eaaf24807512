"""Several designs across a grid of scenarios, on common random numbers."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesbandit.core.arrays import Floats
from bayesbandit.core.checks import check_count
from bayesbandit.core.errors import DesignError
from bayesbandit.core.model import Model
from bayesbandit.core.runner import MOST_REPLICATES, Arrays, Runner
from bayesbandit.core.seeds import resolve_seed
from bayesbandit.core.spreadsheets import write_sheets
from bayesbandit.trial.characteristics import Figure, Truth, average, characteristics
from bayesbandit.trial.design import Design
from bayesbandit.trial.design_writing import check_unused
from bayesbandit.trial.engine import TrialJob
from bayesbandit.trial.modelling import model_for
from bayesbandit.trial.scenario import Scenario
from bayesbandit.trial.simulation import MOST_CELLS, true_means
from bayesbandit.trial.state import Fate
from bayesbandit.trial.sweep_grid import Designs, Variant, grid, shown
from bayesbandit.trial.world_building import build_world

if TYPE_CHECKING:
    import pandas as pd

DIFFERENCES = ("type_one_error", "power", "mean_size")


def sweep(
    designs: Designs,
    vary: Mapping[str, Iterable[Any]] | None = None,
    *,
    scenario: str | Sequence[str] | None = None,
    replicates: int = 10_000,
    seed: int | None = None,
    workers: int | None = None,
    runner: Runner | None = None,
) -> "Sweep":
    """Simulate every design in every scenario of the first one.

    `vary` maps keys to lists of values, and all combinations are run. A scenario's keys, such as "mean.high" or
    "drift", make a grid from the first scenario, or from those that `scenario` names. A design's keys, such as
    "allocation.power" or "size", make variants of each design.
    """
    variants, truths = grid(designs, scenario, vary or {})
    seed, runner = resolve_seed(seed), runner or Runner(workers)
    check_count("replicates", replicates, min(MOST_REPLICATES, MOST_CELLS // len(variants[0].value.arms)))
    models = _models([variant.value for variant in variants])
    # All are built first, so that a mistake in the last shows before the work starts.
    jobs = [
        [_job(v, model, truth, seed) for v, model in zip(variants, models, strict=True)] for truth in truths
    ]
    rows = []
    for truth, rivals in zip(truths, jobs, strict=True):
        # Whole batches share their luck only between designs that cut them at the same places.
        alike = all(job.in_batches and job.design.looks == rivals[0].design.looks for job in rivals)
        baseline: dict[str, Floats] = {}
        for variant, job in zip(variants, rivals, strict=True):
            [trials] = runner.run([job if alike else replace(job, one_by_one=True)], replicates)
            figures = characteristics(job.design, trials, means := true_means(job, trials))
            own = _by_trial(job.design, trials, means)
            row = {"design": variant.name, "scenario": truth.name} | variant.settings | truth.settings
            row |= {key: value for key, value in figures.items() if _is_figure(key, value)}
            for key in DIFFERENCES:
                paired = baseline and figures[key] and np.isfinite(baseline[key]).all()
                row[f"{key}_difference"] = average(own[key] - baseline[key]) if paired else None
            baseline = baseline or {
                key: own[key] if figures[key] else own[key] * np.nan for key in DIFFERENCES
            }
            rows.append(row)
    return Sweep(rows, list(variants[0].settings), list(truths[0].settings), int(replicates), seed)


def _models(designs: list[Design]) -> list[Model]:
    """Designs that name the same model share it, and with it its compiled code."""
    built: dict[str, Model] = {}
    # Models made in Python may differ and yet print alike.
    made = [id(design.model.source) if isinstance(design.model.source, Model) else 0 for design in designs]
    keys = [repr((d.model, d.control_index, d.directory, own)) for d, own in zip(designs, made, strict=True)]
    for key, design in zip(keys, designs, strict=True):
        built[key] = built.get(key) or model_for(design)
    return [built[key] for key in keys]


def _job(variant: Variant[Design], model: Model, truth: Variant[Scenario], seed: int) -> TrialJob:
    try:
        return TrialJob(
            variant.value, model, build_world(variant.value, model, truth.name, truth.value), seed
        )
    except DesignError as error:
        place = f"{variant.name}, with {shown(truth.settings)}" if truth.settings else variant.name
        raise DesignError(f"{place}: {error}") from None


def _is_figure(key: str, value: object) -> bool:
    return isinstance(value, Figure) or (value is None and not key.endswith("_quantiles"))


def _by_trial(design: Design, trials: Arrays, means: Floats) -> dict[str, Floats]:
    truth, superior = Truth(design, means), trials["fate"] == Fate.SUPERIOR
    return {
        "type_one_error": (superior & truth.claimable & ~truth.better).any(axis=1).astype(float),
        "power": (superior & truth.better).any(axis=1).astype(float),
        "mean_size": trials["size"].sum(axis=1).astype(float),
    }


@dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """`rows` has one dict for each design and scenario. A figure has `.estimate` and `.mcse`, or is None.

    A `…_difference` is this design's figure less the first design's. Its error is that of the paired trials.
    """

    rows: list[dict[str, Any]]
    design_keys: list[str]
    scenario_keys: list[str]
    replicates: int
    seed: int

    @property
    def figures(self) -> list[str]:
        """The figures that are defined somewhere."""
        labels = ("design", "scenario", *self.design_keys, *self.scenario_keys)
        return [key for key in self.rows[0] if key not in labels and any(row[key] for row in self.rows)]

    def summary(self) -> "pd.DataFrame":
        """One row for each design and scenario. Each figure has its Monte Carlo error in the column beside it."""
        import pandas as pd

        return pd.DataFrame(self._flat_rows())

    def write(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """The summary, as CSV or xlsx."""
        check_unused(path, overwrite)
        rows = self._flat_rows()
        cells = [[str(v) if isinstance(v, list | dict) else v for v in row.values()] for row in rows]
        write_sheets(path, {"Sweep": [list(rows[0]), *cells]})

    def to_dict(self) -> dict[str, Any]:
        """The JSON that `bayesbandit sweep --json` prints."""
        rows = [
            {key: v._asdict() if isinstance(v, Figure) else v for key, v in row.items()} for row in self.rows
        ]
        return {"replicates": self.replicates, "seed": self.seed, "rows": rows}

    def __repr__(self) -> str:
        shown = [
            "design",
            "scenario",
            *self.scenario_keys,
            *(key for key in DIFFERENCES if key in self.figures),
        ]
        return f"{self.replicates:,} trials each, seed {self.seed}\n{self.summary()[shown]}"

    def _flat_rows(self) -> list[dict[str, Any]]:
        labels, figures = ("design", "scenario", *self.design_keys, *self.scenario_keys), self.figures
        flat = [{key: row[key] for key in labels} for row in self.rows]
        for cells, row in zip(flat, self.rows, strict=True):
            for key in figures:
                cells[key], cells[f"{key}_mcse"] = row[key] or (np.nan, np.nan)
        return flat
