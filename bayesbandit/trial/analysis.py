"""The posterior, the decision and the next shares for real data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesbandit.core.arrays import Floats
from bayesbandit.core.checks import check_count
from bayesbandit.core.data import Rows
from bayesbandit.core.errors import InputError
from bayesbandit.core.model import Model
from bayesbandit.core.posterior import Posterior
from bayesbandit.core.seeds import Purpose, resolve_seed
from bayesbandit.core.streams import Streams
from bayesbandit.core.table import TableSource
from bayesbandit.fitting.labelled import ArmPosterior
from bayesbandit.trial.allocation import shares_from, starting_weights
from bayesbandit.trial.concurrent import ConcurrentPosterior
from bayesbandit.trial.design import Design, DesignSource, as_design
from bayesbandit.trial.design_data import read_design_rows
from bayesbandit.trial.effects import effects_against
from bayesbandit.trial.explanation import explain
from bayesbandit.trial.look import next_shares, starting_state, take_look
from bayesbandit.trial.look_in_progress import LookInProgress
from bayesbandit.trial.modelling import fit_for_look, information, model_for, needs_periods
from bayesbandit.trial.share_limits import check_limits
from bayesbandit.trial.state import Decision, Fate, Stop, TrialState
from bayesbandit.trial.stopping import prob_beats_bar

if TYPE_CHECKING:
    import pandas as pd


def analyse(
    design: DesignSource,
    data: TableSource,
    *,
    look: int | None = None,
    dropped: Sequence[str] = (),
    control: str | None = None,
    seed: int = 0,
) -> "Analysis":
    """Analyse data as the design says. It has no memory, and decides only when told which look this is, from 1.

    `dropped` names the arms that have left, and `control` a promoted control. The seed matters only to sampled
    models and to the intervals of effects.
    """
    design = as_design(design)
    if look is not None:
        check_count("look", look, len(design.looks))
    model = model_for(design)
    covariates = {*model.columns, *(["period"] if needs_periods(design, model) else [])}
    rows = read_design_rows(design, data, sorted(covariates), model.labels)
    observed = information(rows)
    index = _looks_so_far(design, rows, observed) if look is None else look - 1
    before = _state_at(design, index, [dropped] if isinstance(dropped, str) else dropped, control)
    streams = Streams.of(resolve_seed(seed)).at(Purpose.INFERENCE, index)
    posterior = fit_for_look(design, model, rows, streams, look=index, active=before.active)
    if look is not None:
        return Analysis(
            design, model, rows, posterior, streams, before, *take_look(design, before, posterior, observed)
        )
    shares = next_shares(LookInProgress(design, before, posterior, observed, np.ones(1, bool)), before.active)
    return Analysis(design, model, rows, posterior, streams, before, None, replace(before, shares=shares))


def _looks_so_far(design: Design, rows: Rows, observed: Floats) -> int:
    """The position of the look whose settings apply: the latest that the data have reached."""
    if design.openings.any():
        return int(rows.columns["period"].max(initial=0))
    events = (
        np.nansum(rows.outcome) if design.outcome.kind == "binary" and design.looks.events else observed.sum()
    )
    return (
        0
        if design.looks.times
        else max(int(np.searchsorted(design.looks.triggers, events, side="right")) - 1, 0)
    )


def _state_at(design: Design, index: int, dropped: Sequence[str], control: str | None) -> TrialState:
    gone = np.isin(np.arange(len(design.arms)), [design.index(arm, "dropped") for arm in dropped])[None]
    current = design.control_index if control is None else design.index(control, "control")
    if current != design.control_index:
        if design.stopping.winner != "promote":
            raise InputError('The control changes only in a design with a control and winner = "promote".')
        gone[0, design.control_index] = True
    active = (design.openings <= index) & ~gone
    if current >= 0 and not active[0, current]:
        raise InputError(
            f"The control, {design.arms[current]!r}, cannot be dropped. Name the arm that replaced it."
        )
    if active.sum() < (1 if design.stopping.bar is not None or design.openings.max() > index else 2):
        raise InputError(
            "With those arms dropped there is nothing left to compare: the trial has already ended."
        )
    controls = np.array([current])
    check_limits(design, active, controls)
    state = starting_state(design)
    if current != design.control_index:
        state.fate[0, current] = Fate.SUPERIOR
    shares = shares_from(design, starting_weights(design), active, controls)
    return replace(state, looks_taken=index, active=active, dropped=gone, control=controls, shares=shares)


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """One trial's data at one moment. `decision` is None away from a look."""

    design: Design
    model: Model
    rows: Rows
    arrays: Posterior
    streams: Streams
    before: TrialState
    decision: Decision | None
    after: TrialState

    @property
    def posterior(self) -> ArmPosterior:
        """Of all the data, with `to_arviz()`."""
        arrays = self.arrays.windows[0] if isinstance(self.arrays, ConcurrentPosterior) else self.arrays
        return ArmPosterior(self.design.arms, self.model, arrays, self.rows, self.streams, self.design.sign)

    def summary(self) -> "pd.DataFrame":
        """One row an arm."""
        import pandas as pd

        arms = self.to_dict()["arms"]
        return pd.json_normalize(list(arms.values()), sep="_").set_axis(pd.Index(list(arms), name="arm"))

    def to_dict(self) -> dict[str, Any]:
        """The JSON that `bayesbandit analyse --json` prints. An undefined figure is None."""
        design, control = self.design, int(self.before.control[0])
        columns = {name: values[0].tolist() for name, values in self._columns().items()}
        arms = [
            {name: _defined(values[index]) for name, values in columns.items()}
            for index in range(len(design.arms))
        ]
        if control >= 0:
            opened = [i for i, opening in enumerate(design.openings) if opening <= self.before.looks_taken]
            compared = [index for index in opened if index != control]
            for index, effects in effects_against(
                design, self.arrays, control, compared, self.streams
            ).items():
                arms[index] |= effects
        return {
            "design": design.name,
            "method": "period-adjusted" if self.model.needs == "periods" else self.arrays.method,
            "control": design.arms[control] if control >= 0 else None,
            "arms": dict(zip(design.arms, arms, strict=True)),
            "decision": self._decision(),
            "notes": self.notes(),
        }

    def notes(self) -> list[str]:
        design, notes = self.design, self.design.notes()
        if missing := int(np.isnan(self.rows.outcome).sum()):
            notes.append(f"{missing:,} of {self.rows.outcome.size:,} outcomes are missing, and are left out.")
        if not self.arrays.comparable(self.before.active)[0]:
            notes.append(
                "An arm has too few outcomes for a posterior, so no rule applies and the shares do not adapt."
            )
        if self.decision is None:
            notes.append("No decision is made, because this was not named as one of the design's looks.")
        elif design.looks.counts:
            planned, known = design.looks.counts[self.before.looks_taken], self.rows.outcome.size - missing
            if known != planned:
                notes.append(
                    f"This look was planned, and simulated, at {planned:,} outcomes; there are {known:,}."
                )
        return notes

    def __repr__(self) -> str:
        reasons = (self._decision() or {}).get("reasons", [])
        return "\n".join([f"{self.design.name}", str(self.summary().T), *reasons, *self.notes()])

    def _columns(self) -> dict[str, Any]:
        design, posterior, active = self.design, self.arrays, self.before.active
        known = active & posterior.comparable(active)[:, None]
        others = known & (np.arange(len(design.arms)) != self.before.control[:, None])
        better = np.full(active.shape, np.nan)
        if design.control is not None:
            better = np.where(
                others, posterior.prob_benefit(others, self.before.control, 0.0, design.sign), np.nan
            )
        count, rows = (
            self.rows.summaries().count.astype(int),
            np.bincount(self.rows.arm[0], minlength=len(design.arms)),
        )
        events = self.rows.summaries().total if design.outcome.kind == "binary" else information(self.rows)
        asked = self.decision.probabilities if self.decision else {}
        return {
            "n": count,
            "missing": rows - count,
            **({"events": events.astype(int)} if design.outcome.kind in ("binary", "survival") else {}),
            "mean": posterior.mean(),
            "sd": posterior.sd(),
            "low": posterior.quantile(0.025),
            "high": posterior.quantile(0.975),
            "prob_best": np.where(known, posterior.prob_best(active, design.sign), np.nan),
            "prob_better_than_control": better,
            **({} if design.stopping.bar is None else {"prob_beats_bar": prob_beats_bar(design, posterior)}),
            **{name: values for name, values in asked.items() if name not in ("prob_best", "prob_better")},
            "next_share": self.after.shares,
        }

    def _decision(self) -> dict[str, Any] | None:
        if self.decision is None:
            return None
        arms, after = self.design.arms, self.after
        return {
            "look": after.looks_taken,
            "stop": Stop(after.stop[0]).name.lower() if after.stop[0] else None,
            "selected": arms[after.selected[0]] if after.selected[0] >= 0 else None,
            "control": arms[after.control[0]] if after.control[0] >= 0 else None,
            "active": [arm for arm, active in zip(arms, after.active[0], strict=True) if active],
            "verdicts": {
                arm: Fate(v).name.lower() for arm, v in zip(arms, self.decision.verdict[0], strict=True) if v
            },
            "reasons": explain(self.design, self.decision, self.before, after),
        }


def _defined(value: Any) -> Any:
    return None if isinstance(value, float) and not np.isfinite(value) else value
