"""The same design at another size."""

import math
from collections.abc import Sequence
from typing import Any

from bayesbandit.trial.design import Design


def resized(design: Design, size: int) -> Design:
    """The design with this maximum size. Looks keep their number and their places, and a lag its length."""
    looks = design.looks
    size = max(size, smallest_size(design))
    factor = size / looks.size
    if size == looks.size:
        return design
    changes: dict[str, Any]
    if looks.times:
        changes = {"times": [float(f"{time * factor:.4g}") for time in looks.times], "max": size}
    elif looks.events:
        changes = {
            "events": _scaled(looks.events, min(math.ceil(looks.events[-1] * factor), size)),
            "max": size,
        }
    else:
        counts = _scaled(looks.counts, size - (looks.size - looks.counts[-1]))
        changes = _regular(design, counts[-1]) or {
            "observed": counts,
            "first": None,
            "every": None,
            "max": None,
        }
        if looks.randomised:
            pending = [
                enrolled - known for known, enrolled in zip(looks.counts, looks.randomised, strict=True)
            ]
            changes |= {"observed": counts, "first": None, "every": None, "max": None}
            enrolled = [min(known + waiting, size) for known, waiting in zip(counts, pending, strict=True)]
            changes["randomised"] = [max(enrolled[: look + 1]) for look in range(len(counts))]
    return design.replace(looks=changes)


def smallest_size(design: Design) -> int:
    """Each look needs something new to look at, and each arm two outcomes in all."""
    looks = design.looks
    informative = max(len(looks), 2 * len(design.arms))
    if looks.events:
        return min(math.ceil(informative * looks.size / looks.events[-1]), looks.size)
    return min(informative + (looks.size - looks.counts[-1] if looks.counts else 0), looks.size)


def _scaled(counts: Sequence[int], last: int) -> list[int]:
    """In proportion, and still rising."""
    scaled = [0]
    for place, count in enumerate(counts, start=1):
        scaled.append(
            min(max(round(count * last / counts[-1]), scaled[-1] + 1), last - (len(counts) - place))
        )
    return scaled[1:]


def _regular(design: Design, last: int) -> dict[str, int] | None:
    """`first`, `every` and `max`, where the design has them and they still give as many looks."""
    looks = design.looks
    if not (looks.every and looks.max):
        return None
    keys = {
        key: math.ceil(value * last / looks.max)
        for key in ("first", "every")
        if (value := getattr(looks, key))
    }
    count = len(range(keys.get("first", keys["every"]), last, keys["every"])) + 1
    return keys | {"max": last} if count == len(looks) else None
