"""A simulation's results as tables for the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from bayesbandit.cli.output import print_table, print_text
from bayesbandit.report.numbers import number, percent, probability
from bayesbandit.report.trial_labels import HEADLINE, MARKS, by_arm, cell, details_of
from bayesbandit.trial.findings import Finding
from bayesbandit.trial.simulation import Simulation

_MOST_LOOKS_SHOWN = 20


def print_simulation(results: Simulation, findings: Sequence[Finding]) -> None:
    print_text(results.design.name)
    print_text(
        f"{results.replicates:,} trials a scenario, seed {results.seed}. Monte Carlo errors are in brackets."
    )
    figures = {name: result.figures for name, result in results.scenarios.items()}
    stated = [name for name, result in results.scenarios.items() if result.case[2:] == ("stated", None)]
    for name in stated or list(figures):
        _print_scenario(name, figures[name])
    _print_rows("Scenario", figures, HEADLINE, "All scenarios")
    if notes := results.notes():
        print()
        for note in notes:
            print_text(note)
    # Last, because that is what a terminal leaves on the screen.
    for finding in findings:
        print()
        print_text(f"{MARKS[finding.level]}: {finding.headline}.")
        print_text(f"{finding.detail} {finding.advice}".strip())


def print_history(title: str, looks: Sequence[Mapping[str, Any]]) -> None:
    print_text(title)
    for look in looks:
        print_table(
            ["Arm", "Randomised", "Observed", "Posterior mean", "P(best)", "P(beats control)", "Next share"],
            [
                [
                    name,
                    arm["randomised"],
                    arm["observed"],
                    number(arm["mean"], (arm["high"] - arm["low"]) / 4),
                    probability(arm["prob_best"]),
                    probability(arm.get("prob_better")),
                    percent(arm["next_share"]),
                ]
                for name, arm in look["arms"].items()
            ],
            f"Look {look['look']}" + ("" if look["time"] is None else f", at time {look['time']:.1f}"),
        )
        for line in look["decision"]:
            print_text(line)


def _print_scenario(name: str, figures: Mapping[str, Any]) -> None:
    rows = [[label, cell(figures, key)] for key, label in details_of(figures).items()]
    print_table([f"Scenario {name}", ""], rows)
    arms = {f"{arm} ({number(row['truth'])})": row for arm, row in figures["arms"].items()}
    _print_rows("Arm (truth)", arms, by_arm(figures))
    if 1 < len(looks := figures["looks"]) <= _MOST_LOOKS_SHOWN:
        print_table(
            ["Look", *(str(row["look"]) for row in looks)],
            [["Ends here", *(percent(r["prob_stop"][0]) for r in looks)]],
        )


def _print_rows(
    what: str, rows: Mapping[str, Mapping[str, Any]], columns: Mapping[str, str], title: str | None = None
) -> None:
    shown = [key for key in columns if any(row[key] for row in rows.values())]
    cells = [[name, *(cell(row, key) for key in shown)] for name, row in rows.items()]
    print_table([what, *(columns[key] for key in shown)], cells, title)
