"""A look: (design, state, posterior) → (decision, next state). Simulated and real trials both call it."""

import numpy as np

from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.core.posterior import Posterior
from bayesbandit.trial import stopping
from bayesbandit.trial.allocation import adaptive_weights, shares_from, starting_weights
from bayesbandit.trial.design import Design
from bayesbandit.trial.look_in_progress import LookInProgress, any_arm, count_arms
from bayesbandit.trial.state import Decision, Fate, Stop, TrialState


def starting_state(design: Design, replicates: int = 1) -> TrialState:
    active, control = (design.openings == 0)[None], np.array([design.control_index])
    one = TrialState(
        looks_taken=0,
        active=active,
        fate=np.zeros(active.shape, np.int8),
        dropped=np.zeros_like(active),
        control=control,
        shares=shares_from(design, starting_weights(design), active, control),
        stop=np.zeros(1, np.int8),
        selected=np.full(1, -1, np.int16),
    )
    return one.take(np.zeros(replicates, np.intp))


def take_look(
    design: Design, state: TrialState, posterior: Posterior, observed: Floats, held: Mask | None = None
) -> tuple[Decision, TrialState]:
    """Apply the stopping rules, then set the next shares.

    `observed` counts each arm's known outcomes or, for survival, its events. Where `held` is false the look
    is passed over, as when dropouts keep it from ever falling due.
    """
    look = LookInProgress(
        design, state, posterior, observed, np.ones(len(observed), bool) if held is None else held
    )
    if design.control is None and design.stopping.bar is None:
        stopping.among_all(look)
    else:
        stopping.against_reference(look)
    taken = state.looks_taken + 1
    _stop_if_spent(look, waiting=bool((design.openings >= taken).any()))
    if taken == len(design.looks):
        look.stop[look.stop == Stop.RUNNING] = Stop.MAX_SIZE
    selected = _select(look)
    opening = design.openings == taken
    # A new arm has no data to be weighed by, so all start level again.
    shares = next_shares(look, look.active | opening, adapt=not opening.any())
    active = look.active | (opening & (look.stop == Stop.RUNNING)[:, None])
    return look.decision, TrialState(
        taken, active, look.fate, look.dropped, look.control, shares, look.stop, selected
    )


def next_shares(look: LookInProgress, active: Mask, adapt: bool = True) -> Floats:
    design, running = look.design, look.stop == Stop.RUNNING
    if not running.any():
        return np.zeros(active.shape)
    weights = starting_weights(design)
    if adapt and design.adapts:
        weights = adaptive_weights(look, look.open)
    shares = shares_from(design, weights, active & running[:, None], look.control)
    if adapt and (unchanged := running & ~look.ready).any():
        shares[unchanged] = look.shares[unchanged]
    return shares


def _stop_if_spent(look: LookInProgress, waiting: bool) -> None:
    """End the trials that have nothing left to compare, and no arm still to open."""
    if not waiting and (spent := look.open & ~any_arm(look.others)).any():
        reason = np.where(any_arm(look.fate == Fate.NONINFERIOR), Stop.NONINFERIORITY, look.last_exit)
        reason = np.where(any_arm(look.fate == Fate.SUPERIOR), Stop.SUPERIORITY, reason)
        look.stop[spent] = reason[spent]


def _select(look: LookInProgress) -> Ints:
    """The superior arm, or else the active one with the highest P(best); likewise among several superior."""
    ended = look.stop != Stop.RUNNING
    selected = np.full(len(ended), -1, np.int16)
    if not ended.any():
        return selected
    candidates = look.active & ended[:, None]
    declared = np.zeros_like(ended)
    for fate in (Fate.NONINFERIOR, Fate.SUPERIOR):
        winners = (look.fate == fate) & ~look.dropped & ended[:, None]
        if look.design.stopping.winner == "promote":
            winners &= look.is_control
        candidates = np.where(any_arm(winners)[:, None], winners, candidates)
        declared |= any_arm(winners)
    count = count_arms(candidates)
    contested = (count > 1) & look.ready
    best = np.where((contested & ~declared)[:, None], look.prob_best(contested & ~declared), candidates)
    if (several := contested & declared).any():
        among_winners = look.posterior.prob_best(candidates & several[:, None], look.design.sign)
        # Where that cannot be told, all winners get 0, and one of them must still be selected.
        best = np.where(several[:, None], among_winners + candidates, best)
    rows = np.flatnonzero(contested | (count == 1))
    selected[rows] = best[rows].argmax(axis=1)
    return selected
