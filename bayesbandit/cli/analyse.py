"""`bayesbandit analyse`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from bayesbandit.cli.options import AsJson, DesignFile
from bayesbandit.cli.output import print_json, print_table, print_text
from bayesbandit.report.numbers import interval, percent, probability

_PROBABILITIES = {
    "prob_best": "P(best)",
    "prob_better_than_control": "P(beats control)",
    "prob_beats_bar": "P(beats bar)",
    "prob_noninferior": "P(non-inferior)",
    "prob_equivalent": "P(equivalent)",
    "prob_futile": "P(futile)",
    "predictive": "P(final success)",
}
_EFFECTS = ("difference", "odds_ratio", "rate_ratio", "hazard_ratio")


def command(
    design: DesignFile,
    data: Annotated[Path, typer.Argument(metavar="DATA", help="One row a participant, as CSV or xlsx.")],
    look: Annotated[
        int | None, typer.Option(help="Which look this is, from 1. Without it there is no decision.")
    ] = None,
    dropped: Annotated[
        list[str] | None, typer.Option(help="An arm that has left. Repeat it for several.")
    ] = None,
    control: Annotated[str | None, typer.Option(help="The control now, if an arm was promoted.")] = None,
    seed: Annotated[int, typer.Option(help="For sampled models, and the intervals of effects.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Give the posterior, the decision and the next shares for real data."""
    import bayesbandit as bb

    plan = bb.Design.from_file(design)
    gone = [arm for given in dropped or () for arm in ([given] if given in plan.arms else given.split(","))]
    result = bb.analyse(plan, data, look=look, dropped=gone, control=control, seed=seed).to_dict()
    (print_json if as_json else print_analysis)(result)


def print_analysis(result: dict[str, Any]) -> None:
    arms = result["arms"]
    print_text(f"{result['design']} ({result['method']} posterior)")
    counts = [
        name for name in ("n", "events", "missing") if any(arm.get(name) is not None for arm in arms.values())
    ]
    chances = [name for name in _PROBABILITIES if any(arm.get(name) is not None for arm in arms.values())]
    print_table(
        ["Arm", *counts, "Mean (95% interval)", *(_PROBABILITIES[name] for name in chances), "Next share"],
        [
            [
                name,
                *(f"{arm[count]:,}" for count in counts),
                interval(arm, "mean"),
                *(probability(arm.get(chance)) for chance in chances),
                percent(arm["next_share"]),
            ]
            for name, arm in arms.items()
        ],
    )
    if effects := [name for name in _EFFECTS if any(name in arm for arm in arms.values())]:
        print_table(
            ["Arm", *(name.replace("_", " ").capitalize() for name in effects)],
            [[name, *(interval(arm[e]) for e in effects)] for name, arm in arms.items() if effects[0] in arm],
            f"Against {result['control']}, with 95% intervals",
        )
    print()
    if decision := result["decision"]:
        print_text(f"Look {decision['look']}")
    for line in (*(decision["reasons"] if decision else ()), *result["notes"]):
        print_text(line)
