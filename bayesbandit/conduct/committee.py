"""Amendments and overrides, as pure functions of the state, so that an audit can replay them."""

from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from bayesbandit.conduct.history import History, Milestone
from bayesbandit.conduct.ledger import Body
from bayesbandit.conduct.looks import first_state, plain_state, state_from
from bayesbandit.core.errors import DesignError, InputError
from bayesbandit.trial.allocation import shares_from, starting_weights
from bayesbandit.trial.design import Design
from bayesbandit.trial.share_limits import check_limits
from bayesbandit.trial.state import Fate, Stop

_BY_ARM = {"active": False, "fate": 0, "dropped": False, "shares": 0.0}


def amended_state(history: History, new: Design) -> Body:
    """The state under the new design. The shares stay as they are until the next look."""
    old, state, taken = history.protocol.design, history.state, history.state["looks_taken"]
    if len(history.participants) == 0 and taken == 0 and not state["stop"]:
        return first_state(new)
    if new.outcome != old.outcome:
        _refuse("outcome", "it cannot change once participants are enrolled.")
    if new.arms[: len(old.arms)] != old.arms:
        _refuse("arms", "the present arms must keep their names and order. Close one with an override.")
    if new.control_index != old.control_index or (new.stopping.bar is None) != (old.stopping.bar is None):
        _refuse("control", "what the arms are compared with cannot change once participants are enrolled.")
    if len(new.looks) < taken + (not state["stop"]):
        _refuse(
            "looks", f"{taken} have been taken. List those too, and at least one more if the trial goes on."
        )
    if new.looks.size < len(history.participants):
        _refuse(
            "looks", f"the maximum is {new.looks.size:,}, and {len(history.participants):,} are enrolled."
        )
    for index, opening in enumerate(new.openings):
        opened = index < len(old.arms) and old.openings[index] <= taken
        if (opening != old.openings[index]) if opened else (opening <= taken):
            rule = (
                "has opened, and when cannot change"
                if opened
                else f"can open after look {taken + 1} or later"
            )
            _refuse("platform.opens_after_look", f"{new.arms[index]!r} {rule}.")
    return widened(state, len(new.arms))


def widened(state: Body, arms: int) -> Body:
    """The state with slots for arms that are still to open."""
    return state | {
        name: state[name] + [empty] * (arms - len(state[name])) for name, empty in _BY_ARM.items()
    }


def overridden_state(history: History, choice: Body) -> Body:
    """The state after a committee's choice: `resume`, `keep` and `drop`, or `stop` and perhaps `select`."""
    design, current = history.protocol.design, history.state
    if not any(choice.values()) or (
        choice["stop"] and (choice["resume"] or choice["keep"] or choice["drop"])
    ):
        raise InputError("Choose either to stop, or any of: to resume, to keep arms, to drop arms.")
    if choice["select"] and not choice["stop"]:
        raise InputError("An arm is selected only when the committee stops the trial.")
    if choice["stop"]:
        if current["stop"]:
            raise InputError("The trial has already stopped.")
        selected = design.index(choice["select"], "select") if choice["select"] else -1
        ended = {"stop": int(Stop.MAX_SIZE), "by_committee": True, "selected": selected}
        return current | ended | {"shares": [0.0] * len(design.arms)}
    if current["stop"] and not choice["resume"]:
        raise InputError("The trial has stopped. To go on with it, choose to resume as well.")
    plain = _resumed(history) if choice["resume"] else current
    state = state_from(plain)
    if state.looks_taken >= len(design.looks):
        raise InputError("The design has no look left. Amend it with a later look first.")
    for arm in choice["keep"]:
        index = design.index(arm, "keep")
        if state.active[0, index] or design.openings[index] > state.looks_taken:
            raise InputError(
                f"{design.arms[index]!r} has not left the trial, so there is nothing to override."
            )
        state.active[0, index], state.dropped[0, index], state.fate[0, index] = True, False, Fate.NONE
    for arm in choice["drop"]:
        index = design.index(arm, "drop")
        if not state.active[0, index] or index == state.control[0]:
            raise InputError(
                f"{design.arms[index]!r} cannot be dropped: it is the control, or is not active."
            )
        state.active[0, index], state.dropped[0, index] = False, True
    if state.active.sum() < (
        1 if design.stopping.bar is not None or design.openings.max() > state.looks_taken else 2
    ):
        raise InputError("That leaves nothing to compare. Stop the trial instead.")
    check_limits(design, state.active, state.control)
    if state.active[0].tolist() != [share > 0 for share in plain["shares"]]:
        # An arm that comes back has no share to go by, so all start level, as when one opens.
        level = (state.active & (state.shares == 0)).any()
        weights = starting_weights(design) if level else state.shares
        state.shares[:] = shares_from(design, weights, state.active, state.control)
    return plain_state(state)


def _resumed(history: History) -> Body:
    """The trial as it was before the last look or the committee's stop, with the look counted as taken."""
    design, acts = history.protocol.design, _acts(history.milestones)
    last = history.milestones[acts[-1]] if acts else None
    if last is None or not (last.kind == "look" or last.body["choice"]["stop"]):
        raise InputError("There is no look's recommendation, or stop, to set aside.")
    before = widened(history.milestones[acts[-1] - 1].body["state"], len(design.arms))
    taken = history.state["looks_taken"]
    opening = (design.openings > before["looks_taken"]) & (design.openings <= taken)
    return before | {"looks_taken": taken, "active": np.logical_or(before["active"], opening).tolist()}


def _acts(milestones: Sequence[Milestone]) -> list[int]:
    return [place for place, milestone in enumerate(milestones) if milestone.kind in ("look", "override")]


def _refuse(place: str, problem: str) -> NoReturn:
    raise DesignError(f"The design cannot be amended like this. {place}: {problem}")
