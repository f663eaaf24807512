"""A design with every default written out, so that it means the same to a release whose defaults differ."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from bayesbandit.conduct.ledger import Body
from bayesbandit.conjugate.base import ConjugateModel
from bayesbandit.conjugate.periods import PeriodAdjusted
from bayesbandit.core.errors import DesignError
from bayesbandit.core.model import Model
from bayesbandit.trial.design import Design


def written_out(design: Design, model: Model) -> Body:
    """All keys but the scenarios, as JSON holds them. None is left only where it means "there is none"."""
    _check_plain({key: value for key, value in design.to_dict().items() if key != "scenarios"})
    settings = design.model_dump(mode="json", exclude={"scenarios", "directory"})
    choice, allocation, stopping = (settings[table] for table in ("model", "allocation", "stopping"))
    family = model.model if isinstance(model, PeriodAdjusted) else model
    choice["source"] = choice["source"] or design.model_name
    if isinstance(family, ConjugateModel) and ":" not in choice["source"]:
        choice["prior"] = asdict(family)
    allocation["control"], allocation["power"] = design.control_rule, allocation["power"] or design.power
    if not allocation["source"]:
        allocation["rule"] = design.rule
    inferiority = [design.inferiority(look) for look in range(len(design.looks))]
    stopping["inferiority"] = inferiority if len(set(inferiority)) > 1 else inferiority[0]
    if stopping["bar"] is not None:
        stopping["winner"] = "graduate"
    return settings


def without_prior(design: Design) -> Design:
    return design.model_copy(update={"model": design.model.model_copy(update={"prior": {}})})


def _check_plain(settings: Body) -> None:
    for place, value in _leaves(settings, ""):
        if not (math.isfinite(value) if isinstance(value, float) else isinstance(value, str | int | None)):
            raise DesignError(
                f"{place}: a ledger holds text and finite numbers, not {value!r:.40}. Name a model or rule "
                'as "file.py:function", and give a conjugate model by its `prior`.'
            )


def _leaves(value: Any, place: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _leaves(item, f"{place}.{key}".lstrip("."))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _leaves(item, place)
    else:
        yield place, value
