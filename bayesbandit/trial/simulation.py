"""Simulating a design, and the results."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesbandit.core.arrays import Floats
from bayesbandit.core.checks import check_count
from bayesbandit.core.errors import InputError, suggest
from bayesbandit.core.runner import MOST_REPLICATES, Arrays, Runner
from bayesbandit.core.seeds import resolve_seed
from bayesbandit.trial.characteristics import Figure, Truth, characteristics, regret
from bayesbandit.trial.design import Design, DesignSource, as_design
from bayesbandit.trial.engine import TrialJob
from bayesbandit.trial.history import history_of
from bayesbandit.trial.modelling import model_for
from bayesbandit.trial.state import Fate, Stop
from bayesbandit.trial.study import Case, cases_of
from bayesbandit.trial.world_building import build_world

if TYPE_CHECKING:
    import pandas as pd

    from bayesbandit.trial.findings import Finding

MOST_CELLS = 200_000_000
# Beyond this, single trials are not kept but run again when they are asked for.
_BYTES_KEPT = 50_000_000


def simulate(
    design: DesignSource,
    replicates: int = 10_000,
    seed: int | None = None,
    *,
    scenario: str | Sequence[str] | None = None,
    workers: int | None = None,
    runner: Runner | None = None,
) -> "Simulation":
    """Simulate the design's scenarios, a null, the null under drift, and all of them under equal allocation.

    `scenario` runs only those named. All scenarios and designs share the random numbers of one seed.
    """
    design, seed, runner = as_design(design), resolve_seed(seed), runner or Runner(workers)
    check_count("replicates", replicates, min(MOST_REPLICATES, MOST_CELLS // len(design.arms)))
    cases, model = cases_of(design, scenario), model_for(design)
    worlds = {name: build_world(design, model, name, case.scenario) for name, case in cases.items()}
    results, kept = {}, 0
    for name, case in cases.items():
        job = TrialJob(case.design, model, worlds[name], seed)
        [trials] = runner.run([job], replicates)
        figures = characteristics(case.design, trials, true_means(job, trials))
        kept += sum(values.nbytes for values in trials.values())
        results[name] = ScenarioResult(case, job, figures, trials if kept <= _BYTES_KEPT else None)
        del trials
    return Simulation(design, int(replicates), seed, results, runner)


def true_means(job: TrialJob, trials: Arrays) -> Floats:
    return trials["truth"] if "truth" in trials else job.world.truth(job.world.level[None])


@dataclass(frozen=True, eq=False)
class ScenarioResult:
    case: Case
    job: TrialJob
    figures: dict[str, Any]
    kept: Arrays | None


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """Where a method takes a scenario's name, the default is the first."""

    design: Design
    replicates: int
    seed: int
    scenarios: dict[str, ScenarioResult]
    runner: Runner

    def __getitem__(self, scenario: str) -> dict[str, Any]:
        """A scenario's figures by name, each with `.estimate` and `.mcse`, or None where undefined."""
        return self._result(scenario).figures

    def summary(self) -> "pd.DataFrame":
        """One row a scenario. Each figure has its Monte Carlo error in the column beside it."""
        return _frame({name: result.figures for name, result in self.scenarios.items()}, ["scenario"])

    def by_arm(self) -> "pd.DataFrame":
        rows = {
            (name, arm): row for name, r in self.scenarios.items() for arm, row in r.figures["arms"].items()
        }
        return _frame(rows, ["scenario", "arm"])

    def by_look(self) -> "pd.DataFrame":
        rows = {(name, row["look"]): row for name, r in self.scenarios.items() for row in r.figures["looks"]}
        return _frame(rows, ["scenario", "look"]).drop(columns="look")

    def arrays(self, scenario: str | None = None) -> Arrays:
        """What `trials` shows, as arrays by trial or by (trial, arm)."""
        result = self._result(scenario)
        return result.kept or self.runner.run([result.job], self.replicates)[0]

    def trials(self, scenario: str | None = None) -> "pd.DataFrame":
        """One row a trial."""
        import pandas as pd

        arms, job, trials = self.design.arms, self._result(scenario).job, self.arrays(scenario)
        means = true_means(job, trials)
        columns = {
            "looks": trials["looks"],
            "size": trials["size"].sum(axis=1),
            "stop": pd.Categorical.from_codes(
                trials["stop"] - 1, pd.Index([s.name.lower() for s in Stop][1:])
            ),
            "selected": pd.Categorical.from_codes(trials["selected"], pd.Index(arms)),
            "regret": regret(trials["size"], Truth(self.design, means)),
        }
        columns |= {
            name: trials[name]
            for name in ("mean_outcome", "duration", "final_probability", "failed_fits")
            if name in trials
        }
        fates = pd.Index([fate.name.lower() for fate in Fate])
        for index, arm in enumerate(arms):
            columns[f"size[{arm}]"] = trials["size"][:, index]
            columns[f"fate[{arm}]"] = pd.Categorical.from_codes(trials["fate"][:, index], fates)
            columns[f"estimate[{arm}]"] = trials["error"][:, index] + means[:, index]
            columns |= {f"truth[{arm}]": means[:, index]} if "truth" in trials else {}
        return pd.DataFrame(columns).rename_axis("trial")

    def looks_of(self, trial: int, scenario: str | None = None) -> list[dict[str, Any]]:
        """One trial, counted from 0, as plain values with the reasons for each decision."""
        return history_of(
            self._result(scenario).job, check_count("trial", trial, self.replicates - 1, least=0)
        )

    def history(self, trial: int, scenario: str | None = None) -> "pd.DataFrame":
        """One trial, counted from 0, by look and arm."""
        import pandas as pd

        looks = self.looks_of(trial, scenario)
        rows = [
            {"look": look["look"], "arm": arm, **row} for look in looks for arm, row in look["arms"].items()
        ]
        return pd.DataFrame(rows).set_index(["look", "arm"])

    def notes(self) -> list[str]:
        """What a reader of the figures must know."""
        notes = self.design.notes()
        if self.design.control is not None or self.design.stopping.bar is not None:
            notes.insert(
                0, "The type I error is one-sided: the chance that any arm is wrongly declared superior."
            )
        for name, result in self.scenarios.items():
            if (pool := result.job.world.pool) and pool.left_out and result.case[2:] == ("stated", None):
                notes.append(
                    f"{name}: {pool.left_out:,} participants whose outcome is missing are not resampled."
                )
            if failed := result.figures["failed_fits"]:
                share = result.figures["prob_failed_fit"].estimate
                notes.append(
                    f"{name}: {failed:,} fits failed, in {share:.2%} of the trials. Those trials are counted, "
                    "with no rule applied and no change of shares at such a look."
                )
        return notes

    def findings(self) -> "list[Finding]":
        """What the figures say about the design, and what to change, the gravest first."""
        from bayesbandit.trial.findings import findings

        return findings(self)

    def to_dict(self) -> dict[str, Any]:
        """The JSON that `bayesbandit simulate --json` prints."""
        scenarios = {name: _plain(result.figures) for name, result in self.scenarios.items()}
        head = {"design": self.design.name, "replicates": self.replicates, "seed": self.seed}
        return head | {"scenarios": scenarios, "notes": self.notes()}

    def __repr__(self) -> str:
        table = self.summary()[["type_one_error", "power", "prob_conclusive", "mean_size", "mean_outcome"]]
        return "\n".join(
            [f"{self.design.name}: {self.replicates:,} trials, seed {self.seed}", str(table), *self.notes()]
        )

    def _result(self, scenario: str | None) -> ScenarioResult:
        if scenario is not None and scenario not in self.scenarios:
            raise InputError(f"There is no scenario {scenario!r}. {suggest(scenario, self.scenarios)}")
        return self.scenarios[scenario or next(iter(self.scenarios))]


def _plain(value: Any) -> Any:
    if isinstance(value, Figure):
        return value._asdict()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list) else value


def _frame(rows: dict[Any, dict[str, Any]], index: list[str]) -> "pd.DataFrame":
    import pandas as pd

    def flat(figures: dict[str, Any]) -> dict[str, Any]:
        cells: dict[str, Any] = {}
        for name, value in figures.items():
            if name.endswith("_quantiles"):
                cells |= flat({f"{name.removesuffix('s')}_{level}": q for level, q in (value or {}).items()})
            elif name == "mean_shares":
                cells |= {f"mean_share[{arm}]": share for arm, share in value.items()}
            elif value is None or isinstance(value, Figure):
                cells[name], cells[f"{name}_mcse"] = value or (np.nan, np.nan)
            elif not isinstance(value, dict | list):
                cells[name] = value
        return cells

    return pd.DataFrame([flat(row) for row in rows.values()], pd.Index(list(rows)).set_names(index))
