"""Censored times as plain numbers, one a participant, for methods that compare means."""

import numpy as np

from bayesbandit.core.arrays import Floats, Ints


def log_rank_scores(time: Floats, status: Floats) -> Floats:
    """The pooled Nelson-Aalen hazard up to each time, less 1 for an event. Higher means a longer survival."""
    _, place, events, at_risk = _risk_sets(time, status)
    return np.asarray(np.cumsum(events / at_risk)[place] - status)


def common_horizon(arm: Ints, time: Floats) -> float:
    """A time to which every arm has a tenth of its participants followed."""
    return float(min(np.quantile(time[arm == index], 0.9) for index in np.unique(arm)))


def restricted_means(arm: Ints, time: Floats, status: Floats, horizon: float) -> Floats:
    """Pseudo-observations of min(time, horizon): the arm's Kaplan-Meier area, plus each one's influence on it."""
    values = np.empty(len(arm))
    for index in np.unique(arm):
        own = arm == index
        event = status[own] * (time[own] < horizon)
        times, place, events, at_risk = _risk_sets(np.minimum(time[own], horizon), event)
        slices = np.cumprod(1 - events / at_risk) * np.diff(times, append=horizon)
        beyond = np.cumsum(slices[::-1])[::-1]
        loss = beyond / np.maximum(at_risk - events, 1)
        influence = np.cumsum(loss * events / at_risk)[place] - event * loss[place]
        values[own] = times[0] + beyond[0] + own.sum() * influence
    return values


def _risk_sets(time: Floats, status: Floats) -> tuple[Floats, Ints, Floats, Floats]:
    """The distinct times, each participant's among them, and the events and the number at risk at each."""
    times, place, leaving = np.unique(time, return_inverse=True, return_counts=True)
    events = np.bincount(place, status, len(times)).astype(float)
    return times, place, events, np.cumsum(leaving[::-1])[::-1].astype(float)
