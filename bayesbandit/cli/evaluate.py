"""`bayesbandit evaluate`: what another policy would have earned on a log."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from bayesbandit.cli.options import AsJson
from bayesbandit.cli.output import print_json, print_table, print_text

if TYPE_CHECKING:
    from bayesbandit.evaluation.results import Evaluation

_POLICY = 'a column of probabilities for the logged arms; columns by arm, as "p_{arm}"; or file.py:function'
_TITLES = {
    "ips": "IPS",
    "snips": "Self-normalised IPS",
    "direct": "Direct method",
    "doubly_robust": "Doubly robust",
    "replay": "Replay",
    "logged": "The logging policy",
    "gain": "Gain over the baseline",
}


def command(
    log: Annotated[Path, typer.Argument(metavar="LOG", help="Logged decisions, a CSV or xlsx file.")],
    target: Annotated[str | None, typer.Option(help=f"The policy to evaluate: {_POLICY}.")] = None,
    agent: Annotated[
        Path | None, typer.Option(help="A saved agent to evaluate, in place of --target.")
    ] = None,
    reward: Annotated[str, typer.Option(help="The column of rewards.")] = "reward",
    propensity: Annotated[str, typer.Option(help="The column of the logged arms' chances.")] = "probability",
    arm: Annotated[str, typer.Option(help="The column of logged arms.")] = "arm",
    context: Annotated[
        list[str] | None, typer.Option(help="A column for the reward model. Repeat it.")
    ] = None,
    labels: Annotated[
        list[str] | None, typer.Option(help="A context column whose numbers are labels.")
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(help="A policy to compare with; the logger by default.")
    ] = None,
    by: Annotated[
        str | None, typer.Option(help="A column of groups, to see who gains and who loses.")
    ] = None,
    better: Annotated[
        Literal["higher", "lower"] | None, typer.Option(help="Which rewards are a gain; higher by default.")
    ] = None,
    reward_range: Annotated[
        tuple[float, float] | None, typer.Option(help="The least and the most that a reward can be.")
    ] = None,
    pending: Annotated[bool, typer.Option("--pending", help="Leave out rows whose reward is blank.")] = False,
    estimated_propensities: Annotated[
        bool, typer.Option("--estimated-propensities", help="Fit them afresh if they prove wrong.")
    ] = False,
    level: Annotated[float, typer.Option(help="The intervals' level.")] = 0.95,
    seed: Annotated[int, typer.Option(help="For the folds and for replay.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Estimate what another policy would have earned on logged decisions."""
    import bayesbandit as bb

    if (target is None) == (agent is None):
        raise bb.InputError("Name the policy to evaluate with either --target or --agent.")
    found = bb.evaluate(
        log,
        _policy(target) if agent is None else bb.Agent.load(agent),
        reward=reward,
        propensity=propensity,
        arm=arm,
        context=context,
        labels=labels or (),
        baseline=_policy(baseline),
        by=by,
        better=better,
        reward_range=reward_range,
        pending=pending or None,
        estimated_propensities=estimated_propensities,
        level=level,
        seed=seed,
    )
    if as_json:
        print_json(found.to_dict())
    else:
        _print(found)


def _policy(given: str | None) -> Any:
    from bayesbandit.core.functions import load_function, source_file

    return load_function(given, Path(), "The policy") if given and source_file(given, Path()) else given


def _print(found: "Evaluation") -> None:
    interval = f"{100 * found.level:g}% interval"
    print_table(
        ["Method", "Estimate", interval, "Effective rows"],
        [
            [_TITLES[name], f"{value:.6g}", f"{low:.4g} to {high:.4g}", f"{size:,.0f}"]
            for name, (value, low, high, size) in found.estimates.items()
        ],
        f"Mean reward of the target policy, from {found.rows:,} logged decisions",
    )
    if found.groups is not None:
        print_table(
            [str(found.groups.index.name), "Rows", "Target", "Baseline", "Gain", interval, "Verdict"],
            [
                [name, f"{rows:,}", *["-"] * 4, verdict]
                if verdict == "no answer"
                else [name, f"{rows:,}", *map("{:.4g}".format, values), f"{low:.4g} to {high:.4g}", verdict]
                for name, rows, *values, low, high, _, verdict in found.groups.itertuples()
            ],
            "By group, with intervals that hold for all groups together",
        )
    reasons = [
        f"No number for {', '.join(_TITLES[name] for name in found.withheld if found.withheld[name] == why)}: {why}"
        for why in dict.fromkeys(found.withheld.values())
    ]
    for line in (*reasons, *found.notes):
        print()
        print_text(line)
