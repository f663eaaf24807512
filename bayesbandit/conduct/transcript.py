"""A look's questions to the posterior and to users' rules, with their answers.

`take_look` is a pure function of these, so an audit replays it exactly, with no model and no user's code.
"""

import functools
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.core.functions import load_function
from bayesbandit.core.posterior import Context, Posterior
from bayesbandit.core.streams import Streams
from bayesbandit.trial.design import Design

type Answers = dict[str, Any]
"""By question: a JSON list of a method's name and its arguments."""

RULES = ("allocation", "stopping")
_YES_OR_NO = ("proper", "failed", "comparable")
_PROBABILITIES = ("prob_best", "prob_benefit", "prob_range_below", "cdf")


class Unanswered(Exception):
    """A replay asked what the look did not."""


@dataclass(frozen=True, eq=False)
class Transcript(Posterior):
    """With a source, it notes that posterior's answers. Without one, it answers from the notes."""

    source: Posterior | None
    answers: Answers = field(default_factory=dict)

    def ask(self, name: str, *arguments: Any) -> Any:
        question = json.dumps([name, *(np.asarray(argument).tolist() for argument in arguments)])
        if question not in self.answers:
            if self.source is None:
                raise Unanswered(question)
            member = getattr(self.source, name)
            self.answers[question] = stored(member(*arguments) if callable(member) else member)
        return np.array(self.answers[question], bool if name in _YES_OR_NO else float)

    @property
    def method(self) -> str:
        return self._live.method

    @property
    def proper(self) -> Mask:
        return np.asarray(self.ask("proper"))

    @property
    def failed(self) -> Mask:
        return np.asarray(self.ask("failed"))

    def comparable(self, active: Mask) -> Mask:
        return np.asarray(self.ask("comparable", active))

    def mean(self) -> Floats:
        return np.asarray(self.ask("mean"))

    def sd(self) -> Floats:
        return np.asarray(self.ask("sd"))

    def quantile(self, level: float | Floats) -> Floats:
        return np.asarray(self.ask("quantile", level))

    def cdf(self, value: float | Floats) -> Floats:
        return np.asarray(self.ask("cdf", value))

    def prob_best(self, active: Mask, sign: int = 1) -> Floats:
        return np.asarray(self.ask("prob_best", active, sign))

    def prob_benefit(self, active: Mask, control: Ints, margin: float = 0.0, sign: int = 1) -> Floats:
        return np.asarray(self.ask("prob_benefit", active, control, margin, sign))

    def prob_range_below(self, active: Mask, margin: float) -> Floats:
        return np.asarray(self.ask("prob_range_below", active, margin))

    # Only a user's rule asks for these, and its own answer is noted.
    def draw(self, streams: Streams, count: int = 1) -> Floats:
        return self._live.draw(streams, count)

    def variable(self, name: str) -> Posterior | None:
        return self._live.variable(name)

    def at(self, context: Context) -> Posterior:
        return self._live.at(context)

    def listening_to(self, design: Design) -> Design:
        """The design with its users' rules noted as they answer or, without a source, answered from the notes."""
        tables = {
            name: table.model_copy(update={"source": self._rule(design, name)})
            for name in RULES
            if (table := getattr(design, name)).source
        }
        return design.model_copy(update=tables)

    def _rule(self, design: Design, name: str) -> Callable[..., Any]:
        question = json.dumps([name])
        if self.source is None:
            return lambda: np.array(self.answers[question], float)
        function = load_function(getattr(design, name).source, design.directory, f"{name}.source")

        @functools.wraps(function)
        def noted(**arguments: Any) -> Any:
            answer = function(**arguments)
            if np.asarray(answer).dtype.kind in "biuf":
                self.answers[question] = stored(np.asarray(answer, float))
            return answer

        return noted

    @property
    def _live(self) -> Posterior:
        assert self.source is not None
        return self.source


def stored(values: Any) -> Any:
    """An array as JSON holds it. "nan" and "inf" are text, which NumPy reads back."""
    array = np.asarray(values)
    if array.dtype.kind != "f":
        return array.tolist()
    return np.where(np.isfinite(array), array.astype(object), array.astype(str).astype(object)).tolist()


def largest_gap(answers: Answers, posterior: Posterior) -> float:
    """How far a refit is from the notes: in probability, and for the means in tens of standard deviations."""
    again, gaps = Transcript(posterior), [0.0]
    for question, answer in answers.items():
        name, *arguments = json.loads(question)
        if name in (*_YES_OR_NO, *_PROBABILITIES, "mean"):
            fresh = again.ask(name, *(np.array(a) if isinstance(a, list) else a for a in arguments))
            gap = np.abs(fresh - np.array(answer, float)) / (10 * posterior.sd() if name == "mean" else 1)
            gaps.append(float(np.nan_to_num(gap).max()))
    return max(gaps)
