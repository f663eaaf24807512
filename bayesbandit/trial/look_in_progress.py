"""The working state of one look, which the rules change as they fire."""

import numpy as np

from bayesbandit.core.arrays import Floats, Mask
from bayesbandit.core.posterior import Posterior
from bayesbandit.trial.design import Design
from bayesbandit.trial.state import RULES, Decision, Fate, Stop, TrialState

_RULE_NUMBERS = {name: number for number, name in enumerate(RULES)}


def any_arm(mask: Mask) -> Mask:
    """`mask.any(axis=1)`, several times quicker for a few arms."""
    return np.asarray(mask.view(np.uint8) @ np.ones(mask.shape[1], np.uint8) > 0)


def count_arms(mask: Mask) -> Floats:
    return np.asarray(mask.view(np.uint8) @ np.ones(mask.shape[1], np.uint8))


class LookInProgress:
    """It works on copies, so the state that it was given stays as it was."""

    def __init__(
        self, design: Design, state: TrialState, posterior: Posterior, observed: Floats, held: Mask
    ) -> None:
        self.design, self.posterior, self.observed = design, posterior, observed
        self.index, self.shares = state.looks_taken, state.shares
        self.active, self.fate, self.dropped = state.active.copy(), state.fate.copy(), state.dropped.copy()
        self.control, self.stop = state.control.copy(), state.stop.copy()
        self.ready = (
            held & (state.stop == Stop.RUNNING) & ~posterior.failed & posterior.comparable(self.active)
        )
        self.droppable = observed >= design.stopping.min_per_arm
        shape = self.active.shape
        self.last_exit = np.zeros(shape[0], np.int8)
        (verdict, rule), (evidence, threshold) = np.zeros((2, *shape), np.int8), np.full((2, *shape), np.nan)
        self.decision = Decision(self.ready, verdict, rule, evidence, threshold, {})
        self._best, self._best_known = np.zeros(shape), np.zeros(shape[0], bool)

    @property
    def open(self) -> Mask:
        """Replicates to which rules still apply."""
        return np.asarray(self.ready & (self.stop == Stop.RUNNING))

    @property
    def is_control(self) -> Mask:
        return np.asarray(np.arange(self.active.shape[1]) == self.control[:, None])

    @property
    def others(self) -> Mask:
        return self.active & ~self.is_control

    @property
    def final_information(self) -> float:
        """Outcomes at the last look or, for survival, events."""
        looks = self.design.looks
        if looks.events and self.design.outcome.kind == "survival":
            return looks.events[-1]
        return looks.counts[-1] if looks.counts else looks.size

    def prob_best(self, rows: Mask) -> Floats:
        """P(best) among the arms now active, computed only where it is wanted and has changed."""
        if (stale := rows & ~self._best_known).any():
            asked = self.active & stale[:, None]
            best = self.note("prob_best", self.posterior.prob_best(asked, self.design.sign), asked)
            self._best = np.where(stale[:, None], best, self._best) if self._best_known.any() else best
            self._best_known |= stale
        return self._best

    def prob_benefit(self, arms: Mask, margin: float) -> Floats:
        return self.posterior.prob_benefit(arms, self.control, margin, self.design.sign)

    def note(self, name: str, probability: Floats, asked: Mask) -> Floats:
        """Keep a probability for the record, unless an earlier round of this look gave one."""
        if name not in self.decision.probabilities:
            self.decision.probabilities[name] = np.where(asked, probability, np.nan)
        return probability

    def declare(
        self, arms: Mask, fate: Fate, rule: str, evidence: Floats | None = None, threshold: float = np.nan
    ) -> None:
        cells = np.flatnonzero(arms)
        self.decision.verdict.flat[cells] = fate
        self.decision.rule.flat[cells] = _RULE_NUMBERS[rule]
        self.decision.threshold.flat[cells] = threshold
        self.decision.evidence.flat[cells] = np.nan if evidence is None else evidence.flat[cells]
        self.fate.flat[cells[self.fate.flat[cells] == Fate.NONE]] = fate

    def remove(self, arms: Mask) -> None:
        self.active &= ~arms
        self._best_known &= ~any_arm(arms)

    def drop(
        self, arms: Mask, fate: Fate, rule: str, evidence: Floats | None = None, threshold: float = np.nan
    ) -> Mask:
        """Drop those of the arms that have enough outcomes, and give the replicates in which any was."""
        arms = arms & self.droppable
        rows = any_arm(arms)
        if rows.any():
            self.declare(arms, fate, rule, evidence, threshold)
            self.remove(arms)
            self.dropped |= arms
            self.last_exit[rows] = fate
        return rows
