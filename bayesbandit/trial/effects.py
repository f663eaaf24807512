"""Each arm's effect against the control, with its central 95% interval."""

import numpy as np
from scipy.special import logit

from bayesbandit.core.arrays import Floats
from bayesbandit.core.posterior import Posterior
from bayesbandit.core.streams import Streams
from bayesbandit.trial.concurrent import ConcurrentPosterior
from bayesbandit.trial.design import Design

type Effects = dict[str, dict[str, float]]

_MOST_DRAWS, _MOST_CELLS = 400_000, 4_000_000
# The ratio of each kind, the model's variable that holds it, and the link that gives it from a mean otherwise.
_RATIOS = {
    "binary": ("odds_ratio", "log_odds", logit),
    "count": ("rate_ratio", "log_rate", np.log),
    "ordinal": ("odds_ratio", "log_odds", None),
    "survival": ("hazard_ratio", "log_hazard", None),
}


def effects_against(
    design: Design, posterior: Posterior, control: int, arms: list[int], streams: Streams
) -> dict[int, Effects]:
    """The difference is arm − control, with its posterior mean. A ratio is arm / control, with its median."""
    effects: dict[int, Effects] = {}
    drawn: dict[Posterior, tuple[Floats, Floats | None]] = {}
    for arm in arms:
        source = (
            posterior.shared_by(arm, control) if isinstance(posterior, ConcurrentPosterior) else posterior
        )
        if source is None or not source.proper[0, [arm, control]].all():
            continue
        if source not in drawn:
            drawn[source] = _draws(design, source, streams)
        (rewards, linked), mean = drawn[source], source.mean()[0]
        effects[arm] = {"difference": _interval(rewards[:, arm] - rewards[:, control])}
        effects[arm]["difference"]["estimate"] = float(mean[arm] - mean[control])
        if linked is not None:
            with np.errstate(over="ignore"):
                logs = _interval(linked[:, arm] - linked[:, control])
                effects[arm][_RATIOS[design.outcome.kind][0]] = {
                    key: float(np.exp(v)) for key, v in logs.items()
                }
    return effects


def _draws(design: Design, posterior: Posterior, streams: Streams) -> tuple[Floats, Floats | None]:
    count = min(_MOST_DRAWS, _MOST_CELLS // len(design.arms))
    rewards = posterior.draw(streams, count)[0]
    _, name, link = _RATIOS.get(design.outcome.kind, ("", "", None))
    if name and (variable := posterior.variable(name)) is not None:
        return rewards, variable.draw(streams, count)[0]
    highest = np.nextafter(1, 0) if design.outcome.kind == "binary" else np.inf
    return rewards, None if link is None else link(np.clip(rewards, np.finfo(float).tiny, highest))


def _interval(draws: Floats) -> dict[str, float]:
    return dict(
        zip(("estimate", "low", "high"), np.quantile(draws, [0.5, 0.025, 0.975]).tolist(), strict=True)
    )
