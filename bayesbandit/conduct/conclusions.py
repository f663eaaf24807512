"""What a trial's data say: the posterior, and beside it inferences that allow for the adaptive allocation."""

import functools
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesbandit.conduct.committee import widened
from bayesbandit.conduct.history import History, Milestone
from bayesbandit.conduct.looks import Look, analysis_at, state_from
from bayesbandit.conduct.protocol import Protocol
from bayesbandit.core.arrays import Floats
from bayesbandit.core.checks import check_count
from bayesbandit.core.data import Rows
from bayesbandit.core.model import Model
from bayesbandit.core.seeds import resolve_seed
from bayesbandit.evaluation import adaptive_survival, adaptive_weights
from bayesbandit.evaluation.adaptive_weights import Estimate
from bayesbandit.evaluation.rerandomisation import (
    MOST_REPLICATES,
    Course,
    Rerandomisation,
    Stage,
    rerandomise,
)
from bayesbandit.evaluation.stratified import stratified_difference
from bayesbandit.trial.analysis import Analysis

if TYPE_CHECKING:
    import pandas as pd

# By default, as many replays as make about this many assignments, or fits of a sampled model.
_ASSIGNMENTS, _SAMPLED_FITS = 40_000_000, 5000
_LOW_SHARE = 0.02
_SCALES = {
    "binary": "event rate",
    "normal": "mean",
    "count": "mean count",
    "ordinal": "mean level, counted from 0",
}


@dataclass(frozen=True, eq=False, repr=False)
class Conclusions:
    """Of everyone randomised. It does not replace the decision that a look made."""

    analysis: Analysis
    scale: str
    """What the estimates are of."""
    reference: str | None
    """The arm that differences are taken from: the first control, or else the first arm."""
    estimates: dict[str, dict[str, Estimate]]
    """By arm: "weighted_mean", "weighted_difference" and "stratified_difference"."""
    rerandomisation: Rerandomisation | None
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        result = self.analysis.to_dict()
        for arm, estimates in self.estimates.items():
            result["arms"][arm] |= {
                name: {
                    key: value if np.isfinite(value) else None for key, value in estimate._asdict().items()
                }
                for name, estimate in estimates.items()
            }
        test = self.rerandomisation and asdict(self.rerandomisation)
        notes = [*result["notes"], *self.notes]
        return result | {
            "scale": self.scale,
            "reference": self.reference,
            "rerandomisation": test,
            "notes": notes,
        }

    def summary(self) -> "pd.DataFrame":
        """One row an arm."""
        import pandas as pd

        arms = self.to_dict()["arms"]
        return pd.json_normalize(list(arms.values()), sep="_").set_axis(pd.Index(list(arms), name="arm"))

    def __repr__(self) -> str:
        test = [f"Re-randomisation p = {self.rerandomisation.p_value:.4f}"] if self.rerandomisation else []
        return "\n".join([self.analysis.design.name, str(self.summary().T), *test, *self.notes])


class _AllData(Look):
    def notes(self) -> list[str]:
        return [note for note in super().notes() if not note.startswith("No decision")]


def conclude(history: History, replicates: int | None, seed: int) -> Conclusions:
    if replicates is not None:
        check_count("replicates", replicates, MOST_REPLICATES, 0)
    seed, analysis = resolve_seed(seed), current_analysis(history)
    design, rows = analysis.design, analysis.rows
    known = ~np.isnan(rows.outcome[0])
    if history.protocol.stored["baskets"] or len(design.arms) < 2 or not known.any():
        why = "No participant was randomised" if known.any() else "No outcome is known"
        return Conclusions(analysis, "", None, {}, None, (f"{why}, so only the posterior is given.",))
    scale, values, scores = _on_one_scale(rows, design.outcome.kind)
    reference, test = max(int(analysis.before.control[0]), 0), None
    notes: list[str] = []
    if replicates != 0:
        course = _course(history, scores, notes)
        test = rerandomise(course, replicates or _usual_replicates(course), seed) if course.stages else None
    if history.state["stop"] and history.state["looks_taken"] < len(design.looks):
        notes.append(
            "The trial stopped early, which tends to exaggerate effects. The re-randomisation test allows for the "
            "design's stopping rules; the estimates and their intervals do not."
        )
    shares = (share for milestone in history.milestones[:-1] for share in milestone.body["state"]["shares"])
    if design.adapts and any(0 < share < _LOW_SHARE for share in shares):
        notes.append(
            f"An arm's share fell below {_LOW_SHARE:.0%}. The intervals rest on large samples, and can then be "
            "unreliable. The re-randomisation test is exact."
        )
    estimates = _estimates(history, replace(rows, outcome=values[None]), reference)
    return Conclusions(analysis, scale, design.arms[reference], estimates, test, tuple(notes))


def current_analysis(history: History) -> Analysis:
    """Compares the arms against the first control, whether or not they have been dropped since.

    Where a platform had promoted another control by the time that its latest arm opened, it compares those
    that were open then, against that one.
    """
    protocol, state = history.protocol, state_from(history.state)
    design, people = protocol.design, history.participants
    look, control = people[-1].period if people else 0, np.array([design.control_index])
    compared = design.openings <= look
    if latest := design.openings[compared].max():
        then = next(m.body["state"] for m in history.milestones if m.body["state"]["looks_taken"] >= latest)
        if then["control"] != design.control_index:
            compared &= np.array(widened(then, len(compared))["active"]) | state.active[0]
            control = np.array([then["control"]])
    everyone = replace(state, looks_taken=look, active=compared[None], control=control)
    fit = analysis_at(history, protocol, protocol.model(), history.snapshot(), state, look)
    return _AllData(design, fit.model, fit.rows, fit.arrays, fit.streams, everyone, None, state)


def _on_one_scale(rows: Rows, kind: str) -> tuple[str, Floats, Floats]:
    """The scale's name, each participant's value on it, and their score in the test."""
    outcome = rows.outcome[0]
    if kind != "survival":
        return _SCALES[kind], outcome, outcome
    known, (values, scores) = ~np.isnan(outcome), np.full((2, len(outcome)), np.nan)
    arm, time, status = rows.arm[0, known], outcome[known], rows.columns["status"][0, known].astype(float)
    horizon = float(f"{adaptive_survival.common_horizon(arm, time):.3g}")
    values[known] = adaptive_survival.restricted_means(arm, time, status, horizon)
    scores[known] = adaptive_survival.log_rank_scores(time, status)
    return f"mean survival time up to {horizon:,g}", values, scores


def _estimates(history: History, rows: Rows, reference: int) -> dict[str, dict[str, Estimate]]:
    known, periods = ~np.isnan(rows.outcome[0]), rows.summaries_by("period")
    chances = np.zeros((len(known), len(rows.arms)))
    for place, participant in enumerate(history.participants):
        chances[place, : len(participant.shares)] = participant.shares
    offered = np.zeros(periods.count[0].shape, bool)
    np.logical_or.at(offered, rows.columns["period"][0], chances > 0)
    given, chances, estimates = (rows.arm[0, known], rows.outcome[0, known]), chances[known], {}
    for index, arm in enumerate(rows.arms):
        estimates[arm] = {"weighted_mean": adaptive_weights.arm_mean(*given, chances[:, index], index)}
        if index != reference:
            estimates[arm]["weighted_difference"] = adaptive_weights.difference(
                *given, chances, index, reference
            )
            estimates[arm]["stratified_difference"] = stratified_difference(
                periods, index, reference, offered=offered
            )
    return estimates


def _course(history: History, scores: Floats, notes: list[str]) -> Course:
    """The trial up to the committee's first change, which no replay could foresee."""
    stages, protocol, enrolled, running = [], history.protocol, len(history.participants), True
    amended = False
    for milestone in history.milestones:
        if milestone.kind == "override":
            protocol, enrolled = milestone.protocol, milestone.enrolled
            notes.append(
                f"A committee's choice cannot be replayed, so the re-randomisation test covers the {enrolled:,} "
                "participants before the first override."
            )
            break
        amended |= milestone.kind == "amendment" and milestone.enrolled > 0
        if milestone.kind == "look":
            stages.append(_stage(history, milestone, notes))
            running = not milestone.body["state"]["stop"]
    if running and enrolled > (stages[-1].enrolled if stages else 0):
        stages.append(Stage(protocol.design, history.protocol.model(), enrolled))
    if amended:
        notes.append(
            "The re-randomisation test treats the amendments as if they had been planned from the start."
        )
    strata: dict[str | None, int] = {}
    stratum, block = np.zeros((2, len(history.participants)), np.int64)
    ends = [*(milestone.enrolled for milestone in history.milestones[1:]), len(block)]
    for milestone, end in zip(history.milestones, ends, strict=True):
        stored = milestone.protocol.stored
        for place in range(milestone.enrolled, end) if stored["blocks"] else ():
            name = history.participants[place].stratum
            stratum[place], block[place] = strata.setdefault(name, len(strata)), stored["blocks"]
    before_anyone = [m for m in history.milestones if m.enrolled == 0 == m.body["state"]["looks_taken"]]
    first = before_anyone[-1].protocol.design
    return Course(first, stages, np.array([p.arm for p in history.participants]), scores, stratum, block)


def _stage(history: History, look: Milestone, notes: list[str]) -> Stage:
    protocol = look.protocol
    # A ledger's copy of code is never run, so code that has since been amended cannot be replayed.
    if protocol.changed_code():
        protocol, note = (
            history.protocol,
            "Earlier looks are replayed under the amended design, since their code has changed.",
        )
        notes += [note] * (note not in notes)
    model = protocol.model()
    known = functools.partial(_rows_seen, history, protocol, model, look.body["through"])
    small = len(history.participants) * len(history.milestones) <= _ASSIGNMENTS // 4
    after = state_from(look.body["state"])
    return Stage(
        protocol.design,
        model,
        look.enrolled,
        functools.cache(known) if small else known,
        after,
        look.body["passed"],
    )


def _rows_seen(history: History, protocol: Protocol, model: Model, through: int) -> Rows:
    return history.rows(protocol, history.snapshot(through), model.columns)


def _usual_replicates(course: Course) -> int:
    if fits := sum(stage.model.needs == "rows" and stage.known is not None for stage in course.stages):
        return 999 if fits * 999 <= _SAMPLED_FITS else 199
    return int(np.clip(_ASSIGNMENTS // max(course.stages[-1].enrolled, 1) // 1000, 1, 10)) * 1000 - 1
