"""A commented design to start from, calibrated before it is written."""

import math
import string
from collections.abc import Sequence
from typing import Any, get_args

import jinja2
import tomlkit

from bayesbandit.core.checks import check_count
from bayesbandit.core.errors import InputError, suggest
from bayesbandit.core.runner import Runner
from bayesbandit.core.settings import parse_toml
from bayesbandit.trial.calibration import calibrate
from bayesbandit.trial.calibration_thresholds import usual_level
from bayesbandit.trial.design import Design
from bayesbandit.trial.sections import MOST_ARMS, MOST_LOOKS, MOST_PARTICIPANTS, Kind

_SEED = 1
# The first arm's truth, and a better one about a third of a standard deviation away.
_TRUTHS: dict[tuple[str, str], tuple[float, float]] = {
    ("binary", "higher"): (0.3, 0.45),
    ("binary", "lower"): (0.4, 0.25),
    ("normal", "higher"): (10.0, 11.3),
    ("normal", "lower"): (10.0, 8.7),
    ("count", "higher"): (3.0, 4.0),
    ("count", "lower"): (4.0, 3.0),
    ("ordinal", "higher"): (1.0, 1.8),
    ("ordinal", "lower"): (1.0, 0.55),
    ("survival", "higher"): (12.0, 18.0),
    ("survival", "lower"): (18.0, 12.0),
}
_EVENTS_FOR_EACH_PARTICIPANT = 0.7
# A quick calibration is rough, so it leaves some of the level unused.
_SHARE_OF_LEVEL = 0.93
# It leaves more where a normal outcome stands in for a kind that needs a sampled model.
_SHARE_FOR_STAND_IN = 0.85
# Outcomes or events an arm, below which a normal outcome is no stand-in.
_LARGE_SAMPLE = 100


def starter_design(
    kind: str = "binary",
    arms: Sequence[str] | int = 3,
    control: str | bool = True,
    *,
    better: str = "higher",
    name: str = "My trial",
    size: int | None = None,
    looks: int = 5,
    runner: Runner | None = None,
) -> str:
    """The text of a design file that holds its type I error, also under the automatic drift.

    `arms` are names or a count. `control` is an arm's name, True for the first arm or False for none.
    """
    kind, better, kinds = kind.strip().lower(), better.strip().lower(), get_args(Kind.__value__)
    if kind not in kinds:
        raise InputError(f"There is no outcome of kind {kind!r}. {suggest(kind, kinds)}")
    check_count("looks", looks, MOST_LOOKS)
    if isinstance(arms, int):
        others = check_count("arms", arms, MOST_ARMS, least=2) - bool(control)
        names = (
            list(string.ascii_uppercase[:others]) if others <= 26 else [f"T{n + 1}" for n in range(others)]
        )
        arms = [control if isinstance(control, str) else "control", *names] if control else names
    control_name = next(iter(arms), None) if control is True else control or None
    settings: dict[str, Any] = {"outcome": {"kind": "binary", "better": better}, "looks": {"observed": 1}}
    outline = Design(name=name, arms=tuple(arms), control=control_name, **settings)
    count = len(outline.arms)
    size = check_count(
        "size", 250 * count if size is None else size, MOST_PARTICIPANTS, least=max(5 * count, 2) * looks
    )
    draft = Design(**parse_toml(_text(outline, kind, size, looks, 0.99), "The design"))
    level, information = usual_level(draft), int(draft.looks.triggers[-1])
    if kind in ("binary", "normal"):
        superiority = _threshold(draft, level * _SHARE_OF_LEVEL, 0.1, runner)
        return _text(outline, kind, size, looks, superiority)
    # With the variance unknown, Student's t would be cautious at early looks, where the real model is not.
    stand_in = Design(**parse_toml(_text(outline, "normal", information, looks, 0.99), "The design"))
    stand_in = stand_in.replace(model={"prior": {"sd": stand_in.scenarios["expected"].sd, "df": 1e6}})
    superiority = _threshold(stand_in, level * _SHARE_FOR_STAND_IN, 0.1, runner)
    if information >= count * _LARGE_SAMPLE:
        return _text(outline, kind, size, looks, superiority, by_stand_in=True)
    superiority = _threshold(draft.replace(stopping={"superiority": superiority}), level, 0.2, runner)
    return _text(outline, kind, size, looks, superiority)


def _threshold(draft: Design, level: float, relative_precision: float, runner: Runner | None) -> Any:
    first = _TRUTHS[draft.outcome.kind, draft.outcome.better][0]
    rates = [first] if draft.outcome.kind == "binary" else None
    precision = level * relative_precision
    result = calibrate(
        draft, level, null_rates=rates, drift=True, precision=precision, seed=_SEED, runner=runner
    )
    return result.superiority


def _text(
    outline: Design, kind: str, size: int, looks: int, superiority: Any, by_stand_in: bool = False
) -> str:
    arms, control = outline.arms, outline.control_index
    usual, improved = _TRUTHS[kind, outline.outcome.better]
    best = max(arm for arm in range(len(arms)) if arm != control)
    last = math.floor(size * _EVENTS_FOR_EACH_PARTICIPANT) if kind == "survival" else size
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bayesbandit.trial"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["toml"] = _toml
    return environment.get_template("starter.toml.jinja").render(
        name=outline.name,
        arms=arms,
        control=arms[control] if control >= 0 else None,
        kind=kind,
        better=outline.outcome.better,
        size=size,
        looks=[round(last * look / looks) for look in range(1, looks + 1)],
        accrual=math.ceil(size / 30),
        superiority=superiority,
        by_stand_in=by_stand_in,
        level=f"{100 * usual_level(outline):g}%",
        truth={arm: improved if index == best else usual for index, arm in enumerate(arms)},
    )


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        pairs = (f"{_key(key)} = {_toml(item)}" for key, item in value.items())
        return f"{{ {', '.join(pairs)} }}"
    return str(tomlkit.item(list(value) if isinstance(value, tuple) else value).as_string())


def _key(name: str) -> str:
    return tomlkit.key(name).as_string()
