"""How many participants each look finds randomised and known, drawn without drawing each participant.

On the scale of the expected count, the arrivals of a Poisson process are independent and uniform up to the next
one. So the arrival that triggers a look follows from Gamma spacings, and a count between two known points is
binomial. Those who will drop out are a second, independent set of such arrivals.
"""

from dataclasses import dataclass, replace

import numpy as np

from bayesbandit.core import samplers
from bayesbandit.core.arrays import Floats, Ints, Mask, Replicated
from bayesbandit.core.jit import kernel
from bayesbandit.core.seeds import Purpose
from bayesbandit.core.streams import Streams
from bayesbandit.trial.calendar_time import expected_arrival, expected_count
from bayesbandit.trial.design import Design
from bayesbandit.trial.scenario import Scenario


@dataclass(frozen=True, eq=False)
class Timetable(Replicated):
    """By (trial, look), with a single row where all trials are alike. Dropouts are counted only in `lost`."""

    known: Floats
    enrolled: Floats
    lost: Floats
    held: Mask
    time: Floats | None = None
    random: bool = False


def has_timetable(design: Design, scenario: Scenario) -> bool:
    """Whether outcomes come in the order of enrolment, and looks fall due whatever they are."""
    looks = design.looks
    if scenario.accrual:
        return not (looks.events or (scenario.delay and scenario.delay.sd))
    return not scenario.dropout or looks.counts == looks.enrolled


def timetable_of(design: Design, scenario: Scenario, streams: Streams) -> Timetable:
    looks, accrual, delay = design.looks, scenario.accrual, scenario.delay.mean if scenario.delay else 0.0
    if not (accrual or scenario.dropout):
        known = np.array([looks.counts], float)
        return Timetable(known, np.array([looks.enrolled], float), 0 * known, known > 0)
    streams, size = streams.at(Purpose.TIMING), np.full((len(streams), 1), float(looks.size))
    end, staying = streams.part(0).gamma(size + 1), streams.part(1).binomial(size, 1 - scenario.dropout)
    stayers = _Arrivals.of(np.hstack([np.minimum(looks.counts, staying), staying]), end, streams.part(2))
    leavers = _Arrivals.of(size - staying, end, streams.part(3))
    if looks.times:
        time = np.tile(looks.times, (len(streams), 1))
        counts = stayers.by(expected_count(accrual, np.hstack([time - delay, time])))
        (known, enrolled), held = np.hsplit(counts, 2), time > 0
    else:
        known, held = stayers.ranks[:, :-2], looks.counts <= staying
        last = np.maximum(stayers.places[:, -2:-1], leavers.places[:, -2:-1])
        # The nudge keeps rounding from leaving out the very participant who triggers the look.
        time = expected_arrival(accrual, np.where(held, stayers.places[:, :-2], last)) * (1 + 1e-14) + delay
        enrolled, held[:, -1] = stayers.by(expected_count(accrual, time)), True
    table = Timetable(known, enrolled, leavers.by(expected_count(accrual, time)), held, random=True)
    return replace(table, time=time) if accrual else table


@dataclass(frozen=True, eq=False)
class _Arrivals:
    """Uniform points before an end, of which those with these ranks are placed. The end is the last of them."""

    ranks: Floats
    places: Floats
    streams: Streams

    @classmethod
    def of(cls, ranks: Floats, end: Floats, streams: Streams) -> "_Arrivals":
        """The last rank is the number of points."""
        ranks = np.hstack([ranks, ranks[:, -1:] + 1])
        sums = np.cumsum(streams.part(0).gamma(np.diff(ranks, prepend=0)), axis=1)
        return cls(ranks, end * sums / sums[:, -1:], streams.part(1))

    def by(self, places: Floats) -> Floats:
        """The number of points up to each place. Ask once: a second answer would not agree with the first."""
        streams, order = self.streams, np.argsort(places, axis=1, kind="stable")
        return _counts(streams.key, streams.replicates, self.ranks, self.places, places, order)


@kernel
def _counts(
    key: samplers.Key, replicates: Ints, ranks: Floats, placed: Floats, asked: Floats, order: Ints
) -> Floats:
    counts = np.empty(asked.shape)
    for row, replicate in enumerate(replicates):
        count, place, ahead = 0.0, 0.0, 0
        for slot in order[row]:
            until = min(max(asked[row, slot], 0.0), placed[row, -1])
            while ahead + 1 < ranks.shape[1] and placed[row, ahead] <= until:
                count, place, ahead = ranks[row, ahead], placed[row, ahead], ahead + 1
            if until > place:
                address, chance = (
                    (key[0], key[1], key[2], replicate),
                    (until - place) / (placed[row, ahead] - place),
                )
                count += samplers.binomial(address, slot, ranks[row, ahead] - 1 - count, chance)
            counts[row, slot], place = count, until
    return counts
