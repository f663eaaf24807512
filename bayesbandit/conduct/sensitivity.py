"""How the posterior's main probability moves with the prior, and with the outcomes that are missing."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from bayesbandit.conduct.defaults import without_prior
from bayesbandit.conduct.history import Snapshot
from bayesbandit.conjugate.beta_bernoulli import BetaBernoulli
from bayesbandit.conjugate.periods import PeriodAdjusted
from bayesbandit.core.arrays import Floats, Mask
from bayesbandit.core.data import Rows
from bayesbandit.core.errors import FitError
from bayesbandit.core.model import Model
from bayesbandit.core.posterior import Posterior
from bayesbandit.trial.analysis import Analysis
from bayesbandit.trial.modelling import fit_for_look, model_for
from bayesbandit.trial.stopping import prob_beats_bar

type Case = tuple[str, Floats]
"""An assumption, and the probability by arm under it."""

# A sceptic's prior is worth these parts of the participants that the design plans for each arm.
_SCEPTICISM = (0.05, 0.2)
_BAD_AND_GOOD = (0.1, 0.9)


def sensitivity(analysis: Analysis, snapshot: Snapshot) -> dict[str, Any]:
    """The probability by arm, as designed and under each other assumption. None is undefined."""
    design, stated = analysis.design, _probability(analysis, analysis.arrays)
    quantity = (
        "P(beats control)" if design.control else "P(best)" if design.stopping.bar is None else "P(beats bar)"
    )
    groups = {
        "prior": chain(_priors(analysis), _sceptical(analysis)),
        "missing": _missing(analysis, snapshot, stated),
    }
    return {"quantity": quantity, "as_designed": _by_arm(analysis, stated)} | {
        name: {label: _by_arm(analysis, values) for label, values in cases} for name, cases in groups.items()
    }


def diagnostics(analysis: Analysis, most: int = 24) -> dict[str, Any] | None:
    """ArviZ's summary of the model's parameters, or None until there is a posterior."""
    import arviz_stats

    posterior, rows = analysis.posterior, analysis.rows
    if not posterior.arrays.proper.all():
        return None
    if analysis.model.needs != "rows":
        rows = Rows(rows.arm[:, :0], rows.outcome[:, :0], levels=rows.levels)
    draws = int(np.clip(2_000_000 // max(rows.arm.shape[1], 1), 100, 1000))
    tree = replace(posterior, rows=rows).to_arviz(draws)
    names = [name for name, values in tree["posterior"].items() if "row" not in values.dims]
    table = arviz_stats.summary(tree, var_names=names, round_to="none")[
        ["mean", "sd", "ess_bulk", "ess_tail", "r_hat"]
    ]
    return {
        "method": posterior.method,
        "draws": tree.attrs["draws"],
        "divergences": int(tree["sample_stats"]["diverging"].sum()),
        "importance_effective_draws": tree["posterior"].attrs.get("importance_effective_draws"),
        "largest_r_hat": float(table["r_hat"].max()),
        "least_ess": float(table[["ess_bulk", "ess_tail"]].min().min()),
        "parameters": table.head(most).astype(float).to_dict("index"),
        "more_parameters": max(len(table) - most, 0),
    }


def _priors(analysis: Analysis) -> Iterator[Case]:
    design, model, rows = analysis.design, analysis.model, analysis.rows
    if design.model.prior and (vague := model_for(without_prior(design))) != model:
        yield "The default, vague prior", _refitted(analysis, vague, rows)
    if isinstance(model.model if isinstance(model, PeriodAdjusted) else model, BetaBernoulli):
        jeffreys = BetaBernoulli(0.5, 0.5)
        other = replace(model, model=jeffreys) if isinstance(model, PeriodAdjusted) else jeffreys
        yield "Jeffreys' prior", _refitted(analysis, other, rows)


def _sceptical(analysis: Analysis) -> Iterator[Case]:
    """The same typical participants on every arm are evidence of no difference, for any model."""
    design, rows, arms = analysis.design, analysis.rows, analysis.before.active[0]
    shared = ~np.isnan(rows.outcome[0])
    if design.openings.any():
        # They join a platform when its latest arm did, so they say nothing of arms that had left.
        shared &= rows.columns["period"][0] == design.openings[arms].max()
        arms = arms & (analysis.after.active[0] | np.isin(np.arange(len(arms)), rows.arm[0, shared]))
    opened = np.flatnonzero(arms)
    ranked = np.flatnonzero(shared)[np.argsort(rows.outcome[0, shared], kind="stable")]
    for part in _SCEPTICISM if len(ranked) and len(opened) > 1 else ():
        count = max(round(part * design.looks.size / len(design.arms)), 2)
        typical = ranked[((np.arange(count) + 0.5) / count * len(ranked)).astype(int)]
        places = np.concatenate([np.arange(rows.arm.shape[1]), np.tile(typical, len(opened))])
        arm = np.concatenate([rows.arm[0], opened.repeat(count)])[None]
        columns = {name: values[:, places] for name, values in rows.columns.items()}
        label = f"Sceptical: no difference, worth {count:,} participants an arm"
        more = Rows(arm, rows.outcome[:, places], columns, rows.levels)
        yield label, np.where(arms, _refitted(analysis, analysis.model, more), np.nan)


def _missing(analysis: Analysis, snapshot: Snapshot, stated: Floats) -> Iterator[Case]:
    design, rows = analysis.design, analysis.rows
    unknown = ~snapshot.known | (
        snapshot.withdrawn & (snapshot.status == 0) & (design.outcome.kind == "survival")
    )
    if not unknown.any() or not snapshot.known.any() or np.isnan(stated).all():
        return
    leader = int(np.nanargmax(stated))
    leading, name = rows.arm[0] == leader, design.arms[leader]
    for label, good in (
        ("All are bad", np.zeros_like(unknown)),
        ("All are good", np.ones_like(unknown)),
        (f"Bad on {name}, good on the others", ~leading),
        (f"Good on {name}, bad on the others", leading),
    ):
        filled = _filled(rows, design.outcome.kind, unknown, good == (design.sign > 0))
        yield label, _refitted(analysis, analysis.model, filled)


def _filled(rows: Rows, kind: str, unknown: Mask, high: Mask) -> Rows:
    """The lowest or highest outcome: of the scale where it has ends, and otherwise the 10th or 90th percentile."""
    outcome, columns = rows.outcome[0], dict(rows.columns)
    low, top = np.nanquantile(outcome, _BAD_AND_GOOD, method="nearest")
    if kind in ("binary", "ordinal"):
        low, top = 0, len(rows.levels.get("outcome", "01")) - 1
    filled = np.where(high, top, low)
    if kind == "survival":
        # An event on the day of leaving, or none for as long as anyone was followed.
        filled = np.where(high, np.nanmax(outcome), np.where(np.isnan(outcome), low, outcome))
        columns["status"] = np.where(unknown, ~high, columns["status"]).astype(float)
    return Rows(rows.arm, np.where(unknown, filled, outcome)[None], columns, rows.levels)


def _refitted(analysis: Analysis, model: Model, rows: Rows) -> Floats:
    try:
        posterior = fit_for_look(
            analysis.design,
            model,
            rows,
            analysis.streams,
            look=analysis.before.looks_taken,
            active=analysis.after.active,
        )
    except FitError:
        return np.full(len(rows.arms), np.nan)
    return _probability(analysis, posterior)


def _probability(analysis: Analysis, posterior: Posterior) -> Floats:
    design, arms, control = analysis.design, analysis.before.active, analysis.before.control
    arms = arms & posterior.comparable(arms)[:, None]
    if design.control is not None:
        arms = arms & (np.arange(arms.shape[1]) != control[0])
        chance = posterior.prob_benefit(arms, control, 0.0, design.sign)
    else:
        chance = (
            posterior.prob_best(arms, design.sign)
            if design.stopping.bar is None
            else prob_beats_bar(design, posterior)
        )
    return np.where(arms, chance, np.nan)[0]  # type: ignore[no-any-return]


def _by_arm(analysis: Analysis, values: Floats) -> dict[str, float | None]:
    return {
        arm: None if np.isnan(v) else float(v) for arm, v in zip(analysis.design.arms, values, strict=True)
    }
