"""The rows that a neural model trains on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesbandit.core.arrays import Ints
from bayesbandit.core.learner import State

type Held = dict[str, Any]
"""One replicate's part of a state."""

_COLUMNS = ("context", "arm", "reward", "surprise", "number")


def empty_memory(features: int) -> Held:
    return {
        "context": np.zeros((0, features)),
        "arm": np.zeros(0, np.int32),
        "reward": np.zeros(0),
        "surprise": np.zeros(0, np.float32),
        "number": np.zeros(0, np.int64),
        "kept": np.int64(0),
        "seen": np.int64(0),
    }


def remember(held: Held, most: int, **rows: NDArray[Any]) -> None:
    """Add rows. The old ones are never written over, so a shallow copy of `held` stays as it was."""
    kept, count = int(held["kept"]), len(rows["arm"])
    rows["number"] = held["seen"] + np.arange(count)
    held["seen"] = held["seen"] + count
    if kept + count > most:
        both = {name: np.concatenate([held[name][:kept], rows[name]]) for name in _COLUMNS}
        staying = _newest_of_each_arm(both["arm"], most - most // 8)
        rows, kept, count = {name: both[name][staying] for name in _COLUMNS}, 0, len(staying)
    if kept == 0 or kept + count > len(held["arm"]):
        room = min(max(2 * (kept + count), 64), most)
        for name in _COLUMNS:
            old, held[name] = held[name], np.zeros((room, *held[name].shape[1:]), held[name].dtype)
            held[name][:kept] = old[:kept]
    for name in _COLUMNS:
        held[name][kept : kept + count] = rows[name]
    held["kept"] = np.int64(kept + count)


def _newest_of_each_arm(arm: Ints, count: int) -> Ints:
    """Positions of the rows to keep. The most used arms give up their oldest, and rare arms lose none."""
    order = np.argsort(arm, kind="stable")
    newer = np.empty(len(arm), np.int64)
    newer[order] = np.cumsum(np.bincount(arm))[arm[order]] - np.arange(len(arm))
    return np.sort(np.argsort(newer, kind="stable")[:count])


def by_replicate(state: State) -> list[Held]:
    """Views of each replicate's arrays."""
    return [{name: part[r] for name, part in state.items()} for r in range(len(state["seen"]))]


def joined(each: list[Held]) -> State:
    if len(each) == 1:
        return {name: np.asarray(part)[None] for name, part in each[0].items()}
    return {name: np.stack([held[name] for held in each]) for name in each[0]}
