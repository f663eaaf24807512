"""A simulation's results as tables for the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from bayesbandit.cli.output import print_table, print_text
from bayesbandit.report.numbers import estimated, number, percent, probability
from bayesbandit.trial.simulation import Simulation

_HEADLINE = {
    "type_one_error": "Type I error",
    "power": "Power",
    "false_noninferiority": "False non-inferiority",
    "noninferiority_power": "Non-inferiority power",
    "mean_size": "Mean size",
    "mean_duration": "Mean duration",
    "share_on_best_arm": "On best arm",
}
_DETAILS = {
    "prob_conclusive": "Conclusive",
    "prob_superiority": "  for superiority",
    "prob_noninferiority": "  for non-inferiority",
    "prob_equivalence": "  for equivalence",
    "prob_inferiority": "  for inferiority",
    "prob_futility": "  for futility",
    "prob_any_superior": "Any arm declared superior",
    "prob_superiority_holds": "Superiority holds on all randomised",
    "false_equivalence": "False equivalence",
    "prob_best_selected": "Best arm selected",
    "prob_best_dropped": "Best arm dropped",
    "prob_large_imbalance": "A worse arm leads by over 10% of the size",
    "mean_outcome": "Mean outcome",
    "regret": "Regret",
}
_BY_ARM = {
    "mean_size": "Mean size",
    "prob_selected": "Selected",
    "prob_superior": "Superior",
    "prob_dropped": "Dropped",
    "bias": "Bias",
    "rmse": "RMSE",
    "coverage": "Coverage",
}
_NOT_CHANCES = ("mean_size", "mean_duration", "mean_outcome", "regret", "bias", "rmse")
_MOST_LOOKS_SHOWN = 20


def print_simulation(results: Simulation) -> None:
    print_text(results.design.name)
    print_text(
        f"{results.replicates:,} trials a scenario, seed {results.seed}. Monte Carlo errors are in brackets."
    )
    figures = {name: result.figures for name, result in results.scenarios.items()}
    stated = [name for name, result in results.scenarios.items() if result.case[2:] == ("stated", None)]
    for name in stated or list(figures):
        _print_scenario(name, figures[name])
    _print_rows("Scenario", figures, _HEADLINE, "All scenarios")
    if notes := results.notes():
        print()
        for note in notes:
            print_text(note)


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
    shown = [
        key
        for key in _DETAILS
        if figures[key] and (figures[key].estimate or not _DETAILS[key].startswith(" "))
    ]
    rows = [[_DETAILS[key], _cell(figures, key)] for key in shown]
    for key, label in (("size_quantiles", "Size"), ("duration_quantiles", "Duration")):
        if quantiles := figures[key]:
            rows.append(
                [
                    f"{label}: 5%, 50%, 95%",
                    " / ".join(number(quantiles[q][0]) for q in ("0.05", "0.5", "0.95")),
                ]
            )
    print_table([f"Scenario {name}", ""], rows)
    arms = {f"{arm} ({number(row['truth'])})": row for arm, row in figures["arms"].items()}
    _print_rows("Arm (truth)", arms, _BY_ARM)
    if 1 < len(looks := figures["looks"]) <= _MOST_LOOKS_SHOWN:
        print_table(
            ["Look", *(str(row["look"]) for row in looks)],
            [["Ends here", *(percent(r["prob_stop"][0]) for r in looks)]],
        )


def _print_rows(
    what: str, rows: Mapping[str, Mapping[str, Any]], columns: Mapping[str, str], title: str | None = None
) -> None:
    shown = [key for key in columns if any(row[key] for row in rows.values())]
    cells = [[name, *(_cell(row, key) for key in shown)] for name, row in rows.items()]
    print_table([what, *(columns[key] for key in shown)], cells, title)


def _cell(figures: Mapping[str, Any], key: str) -> str:
    return estimated(figures[key], as_percent=key not in _NOT_CHANCES)
