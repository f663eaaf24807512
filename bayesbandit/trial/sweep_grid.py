"""The designs and scenarios that a sweep crosses."""

import itertools
import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from bayesbandit.core.errors import DesignError, InputError, listed, suggest
from bayesbandit.core.functions import source_file
from bayesbandit.core.table import label_key
from bayesbandit.trial.design import Design, DesignSource, as_design
from bayesbandit.trial.sample_size import resized, smallest_size
from bayesbandit.trial.scenario import Scenario
from bayesbandit.trial.study import cases_of

MOST_CELLS = 5000
SIZE_KEY = "size"
_TABLES = ("model", "looks", "allocation", "stopping", "platform")

type Designs = DesignSource | Sequence[DesignSource] | Mapping[str, DesignSource]


class Variant[T](NamedTuple):
    name: str
    settings: dict[str, Any]
    """The values of the keys that were varied."""
    value: T


def grid(
    designs: Designs, scenarios: str | Sequence[str] | None, vary: Mapping[str, Iterable[Any]]
) -> tuple[list[Variant[Design]], list[Variant[Scenario]]]:
    """Scenarios are those of the first design, so that every design meets the same truths."""
    named, choices = _named(designs), {key: _values(key, values) for key, values in vary.items()}
    first = next(iter(named.values()))
    of_design = {key: values for key, values in choices.items() if key.split(".")[0] in (*_TABLES, SIZE_KEY)}
    of_scenario = {key: values for key, values in choices.items() if key not in of_design}
    for key in of_scenario:
        if (head := key.split(".")[0]) not in Scenario.model_fields:
            known = [*Scenario.model_fields, *_TABLES, SIZE_KEY]
            raise InputError(
                f"Cannot vary {key!r}: no scenario or design has {head!r}. {suggest(head, known)}"
            )
    cases = cases_of(first, scenarios)
    if scenarios is None:
        cases = {name: case for name, case in cases.items() if case.benchmark_of is None}
        cases = dict([next(iter(cases.items()))]) if of_scenario else cases
    if (cells := len(named) * len(cases) * math.prod(map(len, choices.values()))) > MOST_CELLS:
        raise InputError(f"That is {cells:,} simulations, and the limit for one sweep is {MOST_CELLS:,}.")
    for name, design in named.items():
        if (
            set(map(label_key, design.arms)) != set(map(label_key, first.arms))
            or design.outcome != first.outcome
        ):
            raise DesignError(
                f"{name}: designs in a sweep need the same outcome, and the arms {listed(first.arms)}."
            )
    return (
        [
            Variant(
                _title(name, settings, len(named) > 1), settings, _changed_design(design, first, settings)
            )
            for name, design in named.items()
            for settings in _combinations(of_design)
        ],
        [
            Variant(name, settings, _changed_scenario(first, case.scenario, settings))
            for name, case in cases.items()
            for settings in _combinations(of_scenario)
        ],
    )


def shown(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key} = {value}" for key, value in settings.items())


def _named(designs: Designs) -> dict[str, Design]:
    if isinstance(designs, Mapping):
        named = {str(name): as_design(source) for name, source in designs.items()}
    else:
        sources = [designs] if isinstance(designs, Design | str | os.PathLike) else list(designs)
        loaded = [as_design(source) for source in sources]
        names = [design.name for design in loaded]
        if len(set(names)) < len(names):
            names = [s.name if isinstance(s, Design) else Path(s).stem for s in sources]
        counts = Counter(names)
        names = [name if counts[name] == 1 else f"{name} ({place + 1})" for place, name in enumerate(names)]
        named = dict(zip(names, loaded, strict=True))
    if not named:
        raise InputError("A sweep needs at least one design.")
    return named


def _values(key: str, values: Iterable[Any]) -> list[Any]:
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise InputError(f"Give a list of values for {key!r}, not {values!r}.")
    plain = [v.item() if hasattr(v, "item") else v for v in itertools.islice(values, MOST_CELLS + 1)]
    if not plain or len(set(map(repr, plain))) < len(plain):
        raise InputError(f"Give at least one value for {key!r}, and none twice.")
    return plain


def _combinations(choices: Mapping[str, list[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values()))


def _title(name: str, settings: dict[str, Any], several: bool) -> str:
    return name if not settings else f"{name}: {shown(settings)}" if several else shown(settings)


def _changed_design(design: Design, first: Design, settings: dict[str, Any]) -> Design:
    # The same order of arms makes the same random number mean the same arm.
    values: dict[str, Any] = design.to_dict() | {"arms": first.arms, "scenarios": {}}
    for key, value in settings.items():
        if key != SIZE_KEY:
            _put(values, key.split("."), value)
    try:
        changed = Design(**values, directory=design.directory)
        if SIZE_KEY not in settings:
            return changed
        if not isinstance(size := settings[SIZE_KEY], int) or size < smallest_size(changed):
            raise DesignError(f"the size must be a whole number, and at least {smallest_size(changed)}.")
        return resized(changed, size)
    except DesignError as error:
        raise DesignError(f"With {shown(settings)}: {error}") from None


def _changed_scenario(first: Design, scenario: Scenario, settings: dict[str, Any]) -> Scenario:
    values = first.replace(scenarios=None).replace(scenarios={"it": scenario}).to_dict()["scenarios"]["it"]
    for key, value in settings.items():
        head, _, rest = key.partition(".")
        if rest and head in ("mean", "sd", "dispersion", "odds_ratio"):
            # An arm's name may hold a dot, and one value may stand for all arms.
            default = 1.0 if head == "odds_ratio" else None
            values[head] = dict(zip(first.arms, first.by_arm(values.get(head), key, default), strict=True))
            values[head][first.arms[first.index(rest, key)]] = value
        else:
            _put(values, key.split("."), value)
    if "data" in values:
        values["data"] = first.directory / values["data"]
    if file := source_file(values.get("source"), first.directory):
        values["source"] = f"{file}:{values['source'].rpartition(':')[2]}"
    try:
        return Scenario(**values)
    except DesignError as error:
        raise DesignError(f"With {shown(settings)}: {error}") from None


def _put(table: dict[str, Any], keys: list[str], value: Any) -> None:
    for key in keys[:-1]:
        if not isinstance(table.get(key), dict):
            table[key] = {}
        table = table[key]
    table[keys[-1]] = value
