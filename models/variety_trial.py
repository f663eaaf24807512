"""Yields of entries (the arms) in trials at several sites over several years.

This is the model that `bayesbandit field analyse` fits by a faster path. Copy it, change it, and pass it
with --model. Each trial, replicate, block, row and column arrives with a label of its own.
"""

from typing import Any

import numpy as np
import pymc as pm


def variety_trial(arm: Any, outcome: Any, site: Any, year: Any, trial: Any, rep: Any, block: Any) -> None:
    scale = outcome.std()
    mean = _expected(arm, outcome, site, year, trial, rep, block, stability=False)
    pm.Normal("y", mean, _sd("error", scale), observed=outcome, dims="row")


def variety_trial_in_full(
    arm: Any,
    outcome: Any,
    site: Any,
    year: Any,
    trial: Any,
    rep: Any,
    block: Any,
    field_row: Any,
    field_col: Any,
) -> None:
    """With --spatial, --trial-variances and --stability."""
    scale = outcome.std()
    mean = _expected(arm, outcome, site, year, trial, rep, block, stability=True)
    mean += _effects("row", _sd("row", scale), "field_row")[field_row]
    mean += _effects("col", _sd("col", scale), "field_col")[field_col]
    error = _sd("error", scale) * _factors("trial_error", "trial")
    pm.Normal("y", mean, error[trial], observed=outcome, dims="row")


def _expected(
    arm: Any, outcome: Any, site: Any, year: Any, trial: Any, rep: Any, block: Any, stability: bool
) -> Any:
    size = {
        name: len(pm.modelcontext(None).coords[name])
        for name in ("arm", "site", "year", "trial", "rep", "block")
    }
    scale = outcome.std()
    mean = pm.Deterministic("intercept", outcome.mean() + 10 * scale * pm.Normal("intercept_z"))
    # Entries do differ. A prior that peaks at no difference would draw them too close together in small trials.
    entry_sd = pm.Deterministic("entry_sd", scale * pm.Gamma("entry_relative_sd", 1.5, 2))
    mean += _effects("entry", entry_sd, "arm")[arm]
    stray = np.zeros(size["arm"])
    # A term is left out where it has no more levels than the one above it.
    for name, dim, level, above in (
        ("site", "site", site, 1),
        ("year", "year", year, 1),
        ("site_year", "trial", trial, max(size["site"], size["year"])),
    ):
        if size[dim] > above:
            mean += _effects(name, _sd(name, scale), dim)[level]
            sd = _sd(f"entry_{name}", scale) * np.ones(size["arm"])
            if stability and size[dim] == size["trial"]:
                sd *= _factors("entry_stability", "arm")
            mean += _effects(f"entry_{name}", sd[:, None], ("arm", dim))[arm, level]
            stray = sd**2 + stray
    for name, level, above in (("rep", rep, size["trial"]), ("block", block, size["rep"])):
        if size[name] > above:
            mean += _effects(name, _sd(name, scale), name)[level]
    pm.Deterministic("interaction_sd", pm.math.sqrt(stray), dims="arm")
    return mean


def _sd(name: str, scale: Any) -> Any:
    """Exponential, with half the deviation of all the yields as its mean."""
    return pm.Deterministic(f"{name}_sd", scale * pm.Exponential(f"{name}_relative_sd", 2))


def _effects(name: str, sd: Any, dims: str | tuple[str, ...]) -> Any:
    return pm.Deterministic(f"{name}_effect", sd * pm.Normal(f"{name}_z", dims=dims), dims=dims)


def _factors(name: str, dim: str) -> Any:
    """Log-normal factors, by which each level's deviation differs from the common one."""
    return pm.math.exp(pm.Exponential(f"{name}_spread", 2) * pm.Normal(f"{name}_z", dims=dim))
