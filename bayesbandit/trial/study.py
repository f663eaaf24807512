"""The scenarios that a simulation runs: the design's own, and the checks that are added unasked."""

from collections.abc import Sequence
from typing import NamedTuple

from bayesbandit.core.errors import DesignError, InputError, suggest
from bayesbandit.trial.design import Design
from bayesbandit.trial.scenario import Scenario

EQUAL_SUFFIX = "_equal_allocation"


class Case(NamedTuple):
    design: Design
    scenario: Scenario
    role: str
    """"stated", "null", "null_drift", "null_margin" or "null_margin_drift"."""
    benchmark_of: str | None = None
    """For a case under equal allocation, the name of the one that it is compared with."""


def with_equal_allocation(design: Design) -> Design:
    blocks = {
        key: value
        for key, value in design.to_dict().get("allocation", {}).items()
        if key in ("blocks", "strata")
    }
    return design.replace(allocation=None).replace(allocation={"rule": "equal", **blocks})


def cases_of(design: Design, wanted: str | Sequence[str] | None = None) -> dict[str, Case]:
    if not design.scenarios:
        example = ", ".join(f'"{arm}" = …' for arm in design.arms[:2])
        raise DesignError(
            f"scenarios: there is nothing to simulate. Add [scenarios.expected] with mean = {{ {example} }}."
        )
    cases = {name: Case(design, scenario, "stated") for name, scenario in design.scenarios.items()}
    first = next(iter(design.scenarios.values()))
    nulls = {"null": True} | ({"null_margin": "margin"} if design.stopping.noninferiority else {})
    for name, null in nulls.items():
        for role, drift in ((name, None), (f"{name}_drift", "automatic")):
            cases[_unused(role, cases)] = Case(
                design, first.model_copy(update={"null": null, "drift": drift}), role
            )
    if not _is_equal(design):
        equal = with_equal_allocation(design)
        for name, case in list(cases.items()):
            cases[_unused(name + EQUAL_SUFFIX, cases)] = Case(equal, case.scenario, case.role, name)
    if wanted is None:
        return cases
    for name in (names := [wanted] if isinstance(wanted, str) else list(wanted)):
        if name not in cases:
            raise InputError(f"There is no scenario {name!r}. {suggest(name, cases)}")
    return {name: cases[name] for name in names}


def _is_equal(design: Design) -> bool:
    limited = design.allocation.min is not None or design.allocation.max != 1
    return (
        not design.adapts
        and design.rule != "fixed"
        and design.control_rule in ("match", "none")
        and not limited
    )


def _unused(name: str, cases: dict[str, Case]) -> str:
    return name if name not in cases else _unused(f"automatic_{name}", cases)
