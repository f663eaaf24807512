"""The report on a simulated design: one page for a protocol, a regulator or a monitoring committee."""

import os
import shlex
from pathlib import Path
from typing import Any

import numpy as np

from bayesbandit.core.errors import DesignError
from bayesbandit.report import trial_labels as labels
from bayesbandit.report import trial_plots as plots
from bayesbandit.report.numbers import number, percent
from bayesbandit.report.page import image, render, versions, write_page
from bayesbandit.trial.calibration_nulls import power_figure
from bayesbandit.trial.calibration_thresholds import check_level, usual_level
from bayesbandit.trial.description import describe, in_words
from bayesbandit.trial.description_of_scenarios import describe_scenario, scenario_title
from bayesbandit.trial.design import Design
from bayesbandit.trial.design_writing import check_unused, design_text
from bayesbandit.trial.findings import Finding, above, benchmark_of, findings, in_role
from bayesbandit.trial.simulation import Simulation
from bayesbandit.trial.state import Fate
from bayesbandit.trial.study import cases_of
from bayesbandit.trial.sweep_power import power_curves

_MARK = b'<meta name="generator" content="bayesbandit simulate">'
_MEANS = {"binary": "rate", "ordinal": "mean level (the lowest counts 0)", "survival": "mean time"}
_MOST_SCENARIOS_PLOTTED = 8
_MOST_DECISIONS_TOLD, _MOST_ARMS_TOLD = 10, 6


def write_report(
    results: Simulation,
    path: str | os.PathLike[str],
    *,
    level: float | None = None,
    design_file: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
) -> None:
    """Write the report as one self-contained HTML page. It replaces an earlier report, but no other file.

    The type I error is judged against `level`. `design_file` is the name to show in the command that repeats it.
    """
    check_unused(path, overwrite or is_report(path))
    write_page(path, report_html(results, level, design_file))


def is_report(path: str | os.PathLike[str]) -> bool:
    try:
        with Path(path).open("rb") as file:
            return _MARK in file.read(1000)
    except OSError:
        return False


def report_html(
    results: Simulation, level: float | None = None, design_file: str | os.PathLike[str] | None = None
) -> str:
    design, command = results.design, _command(results, level, design_file)
    level = usual_level(design) if level is None else level
    check_level(level)
    found, curves = findings(results, level), power_curves(results)
    names = [name for name, r in results.scenarios.items() if r.case.benchmark_of not in results.scenarios]
    scenarios = [_scenario(results, name) for name in names]
    detailed = [s for s in scenarios if s["role"] in ("stated", "null")] or scenarios
    for scenario in detailed[:_MOST_SCENARIOS_PLOTTED]:
        scenario["plots"] = _scenario_plots(results, scenario)
    has_error = any(results[name]["type_one_error"] for name in names)
    return render(
        "trial.html",
        design=design,
        results=results,
        labels=labels,
        tiles=_tiles(results, names, found, level),
        findings=found,
        description=describe(design),
        scenarios=scenarios,
        detailed=detailed,
        has_benchmark=any(scenario["equal"] for scenario in scenarios),
        headline=[key for key in labels.HEADLINE if any(results[name][key] for name in names)],
        error_plot=image(plots.plot_type_one_error(results, level)) if has_error else None,
        curves=curves,
        power_plots={
            by: image(plots.plot_power(curves, by)) for by in ("effect", "size")[: 1 + bool(curves.by_size)]
        },
        examples=_examples(results, names[0]),
        command=command,
        settings=_settings(design),
        versions=versions(*(("pymc", "jax") if results.scenarios[names[0]].job.compiles else ())),
    )


def _tiles(results: Simulation, names: list[str], found: list[Finding], level: float) -> list[dict[str, Any]]:
    design = results.design
    margin, power = bool(design.stopping.noninferiority), power_figure(design)
    error, role = ("false_noninferiority", "null_margin") if margin else ("type_one_error", "null")
    main = next((name for name in names if results[name][power]), names[0])
    tiles = []
    for name, key, title, topic in (
        (in_role(results, role), error, labels.HEADLINE[error], error),
        (in_role(results, f"{role}_drift"), error, "… under drift", "drift"),
        (main, power, "Assurance" if results.scenarios[main].job.world.priors else "Power", "power"),
        (main, "mean_size", "Mean size", ""),
        (main, "mean_duration", f"Mean {design.looks.unit}", ""),
    ):
        if name and results[name][key]:
            own, equal = (
                side and _rounded(side, key) for side in (results[name], benchmark_of(results, name))
            )
            warn = any(f.topic == topic and f.scenario in (None, name) for f in found if f.level == "warn")
            warn |= key == error and above(results[name][key], level, results)
            tiles.append({"title": title, "value": own, "equal": equal, "warn": warn, "scenario": name})
    return tiles


def _rounded(figures: dict[str, Any], key: str) -> str:
    value = figures[key].estimate
    return percent(value) if labels.is_chance(key) else number(value, 10 if value >= 100 else 1)


def _scenario(results: Simulation, name: str) -> dict[str, Any]:
    result, design = results.scenarios[name], results.design
    binary = design.outcome.kind == "binary"
    truths = {
        arm: f"{100 * row['truth']:.3g}%" if binary else number(row["truth"])
        for arm, row in result.figures["arms"].items()
    }
    what = f"The true {_MEANS.get(design.outcome.kind, 'mean')}"
    what += ", averaged over the trial," if result.case.scenario.drift else ""
    means = [row["truth"] for row in result.figures["arms"].values()]
    shown = list(truths.values())
    if len(set(shown)) == 1:
        truth = f"{what} is {shown[0]}{' in every arm' * (len(shown) > 1)}."
    elif len(shown) > _MOST_ARMS_TOLD:
        truth = (
            f"{what} is from {shown[np.argmin(means)]} to {shown[np.argmax(means)]}, as tabled by arm below."
        )
    else:
        truth = f"{what} is {in_words(f'{value} for {arm}' for arm, value in truths.items())}."
    return {
        "name": name,
        "role": result.case.role,
        "title": scenario_title(name, result.case)
        + (", under equal allocation" if result.case.benchmark_of else ""),
        "sentences": [truth, *describe_scenario(design, result.case.scenario)],
        "truths": truths,
        "figures": result.figures,
        "equal": benchmark_of(results, name),
        "plots": {},
    }


def _scenario_plots(results: Simulation, scenario: dict[str, Any]) -> dict[str, str]:
    name = scenario["name"]
    drawn = {
        "The distribution of the trials' sizes": plots.plot_sizes(results, name),
        "The share of trials that have ended by each look, by reason": plots.plot_stopping(results, name),
    }
    if scenario["role"] == "stated":
        if len(results.design.arms) > 1:
            drawn["Each arm's mean share over the looks"] = plots.plot_allocation(results, name)
        if scenario["figures"]["mean_duration"]:
            drawn["The distribution of the trials' durations"] = plots.plot_sizes(
                results, name, duration=True
            )
    return {text: image(plot) for text, plot in drawn.items()}


def _examples(results: Simulation, name: str) -> list[dict[str, Any]]:
    """Chosen by rule, each of median size among its kind, so that none is picked for its looks."""
    trials = results.arrays(name)
    usual = np.bincount(trials["stop"]).argmax()
    kinds = [("The most common ending", name, trials["stop"] == usual)]
    if (other := trials["stop"] != usual).any():
        kinds.append(
            (
                "The next most common ending",
                name,
                trials["stop"] == np.bincount(trials["stop"][other]).argmax(),
            )
        )
    margin = results.design.stopping.noninferiority
    if null := in_role(results, "null_margin" if margin else "null"):
        claims = np.isin(results.arrays(null)["fate"], (Fate.SUPERIOR, Fate.NONINFERIOR)).any(axis=1)
        kinds.append(("A false claim", null, claims))
    return [_example(results, *kind) for kind in kinds if kind[2].any()]


def _example(results: Simulation, title: str, name: str, among: Any) -> dict[str, Any]:
    candidates = np.flatnonzero(among)
    sizes = results.arrays(name)["size"][candidates].sum(axis=1)
    middle = np.argsort(sizes, kind="stable")[len(sizes) // 2]
    trial = int(candidates[middle])
    told = [
        (look["look"], " ".join(lines))
        for look in results.looks_of(trial, name)
        if (lines := [line for line in look["decision"] if line != "The trial goes on."])
    ]
    return {
        "title": title,
        "scenario": scenario_title(name, results.scenarios[name].case),
        "trial": trial,
        "size": int(sizes[middle]),
        "share": float(among.mean()),
        "decisions": told[-_MOST_DECISIONS_TOLD:],
        "cut": len(told) > _MOST_DECISIONS_TOLD,
        "plots": {
            f"The trial's {show} by look and arm": image(plots.plot_trial(results, trial, name, show))
            for show in ("evidence", "participants")
        },
    }


def _command(results: Simulation, level: float | None, design_file: str | os.PathLike[str] | None) -> str:
    # The name alone, since a report is passed around and a path may tell of its author's machine.
    words = ["bayesbandit", "simulate", Path(design_file or "design.toml").name]
    words += ["--replicates", str(results.replicates), "--seed", str(results.seed)]
    if list(results.scenarios) != list(cases_of(results.design)):
        words += [word for name in results.scenarios for word in ("--scenario", name)]
    words += [] if level is None else ["--type-one-error", f"{level:g}"]
    return shlex.join([*words, "--report", "report.html"])


def _settings(design: Design) -> str | None:
    try:
        return design_text(design, design.directory)
    except DesignError:
        return None  # It holds a Python function.
