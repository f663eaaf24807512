"""When participants arrive, and how long their outcomes take."""

import numpy as np

from bayesbandit.core.arrays import Floats
from bayesbandit.core.streams import Streams
from bayesbandit.trial.scenario import Accrual, Delay


def expected_arrival(accrual: Accrual | None, participants: Floats) -> Floats:
    """The time by which this many are expected. Without a rate, time counts participants."""
    if accrual is None:
        return participants
    if not accrual.until:
        return participants / accrual.rate[0]
    times = np.array([0, *accrual.until])
    expected = np.concatenate([[0], np.cumsum(np.diff(times) * accrual.rate[:-1])])
    return np.asarray(
        np.interp(participants, expected, times)
        + np.maximum(participants - expected[-1], 0) / accrual.rate[-1]
    )


def expected_count(accrual: Accrual | None, time: Floats) -> Floats:
    """The inverse of `expected_arrival`."""
    if accrual is None:
        return time
    changes = np.diff(accrual.rate, prepend=0)
    return np.asarray(np.maximum(time[..., None] - [0, *accrual.until], 0) @ changes)


def arrivals(accrual: Accrual, size: int, streams: Streams) -> Floats:
    """A Poisson process, by (replicate, participant)."""
    return expected_arrival(accrual, np.cumsum(-np.log(streams.uniform(size)), axis=1))


def delays(delay: Delay | None, size: int, streams: Streams) -> Floats | float:
    if delay is None or delay.mean == 0 or delay.sd == 0:
        return delay.mean if delay else 0.0
    variance = np.log1p((delay.sd / delay.mean) ** 2)
    return np.asarray(delay.mean * np.exp(np.sqrt(variance) * streams.normal(size) - variance / 2))
