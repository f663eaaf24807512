"""A PyMC model that takes a closed form by itself, where it has one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from scipy.special import logit

from bayesbandit.conjugate.base import ConjugateModel
from bayesbandit.core.data import Data, Rows
from bayesbandit.core.errors import ModelError
from bayesbandit.core.export import CHAINS
from bayesbandit.core.model import Effort
from bayesbandit.core.posterior import Posterior
from bayesbandit.core.streams import Streams
from bayesbandit.core.support import Support
from bayesbandit.sampled.model import SampledModel

if TYPE_CHECKING:
    from xarray import DataTree

    from bayesbandit.fitting.linear_form import LinearForm


@dataclass(frozen=True, eq=False)
class RecognisedModel(SampledModel):
    closed_form: ConjugateModel | None = None
    """The model of independent arms that it amounts to, once the arms are known."""

    @property
    def needs(self) -> Literal["summaries", "periods", "rows"]:
        return "summaries" if self.closed_form and self.method == "auto" else "rows"

    @property
    def support(self) -> Support:
        return self.closed_form.support if self.closed_form else super().support

    def for_arms(self, arms: Sequence[str]) -> Self:
        model = replace(super().for_arms(arms), closed_form=None)
        if model.columns or model.labels or model.support not in (Support.BINARY, Support.COUNT):
            return model
        nobody = Rows(np.zeros((1, 0), np.int64), np.zeros((1, 0)), levels={"arm": tuple(arms)})
        return replace(model, closed_form=model._independent(nobody))

    def posterior(
        self, data: Data, streams: Streams, effort: Effort = "decision", previous: Posterior | None = None
    ) -> Posterior:
        if not isinstance(data, Rows):
            assert self.closed_form is not None
            return self.closed_form.update(data)
        if self.method == "auto" and (independent := self._independent(data)):
            self.check_outcomes(data)
            return independent.update(data.summaries())
        if self.method == "auto" and (linear := self._linear(data)):
            self.check_outcomes(data)
            return linear.posterior(data, effort)
        return super().posterior(data, streams, effort, previous)

    def to_arviz(self, posterior: Posterior, rows: Rows, streams: Streams, draws: int) -> "DataTree":
        from bayesbandit.fitting.linear_form import LinearFormPosterior
        from bayesbandit.sampled.export import tree_of

        engine, independent = self.engine(rows), self._independent(rows)
        if posterior.method != "conjugate" or not (independent or isinstance(posterior, LinearFormPosterior)):
            return super().to_arviz(posterior, rows, streams, draws)
        if not posterior.proper.all():
            raise ModelError("There are too few outcomes for a posterior yet, so there is nothing to export.")
        if isinstance(posterior, LinearFormPosterior):
            thetas, rewards = posterior.form.draw_parameters(posterior, rows, streams, CHAINS * draws)
        else:
            rewards = posterior.draw(streams, CHAINS * draws)[0]
            inside = np.maximum(engine.in_model_order(rewards), 1e-300)
            thetas = (
                logit(np.minimum(inside, 1 - 1e-16)) if self.support is Support.BINARY else np.log(inside)
            )
        thetas, rewards = (values.reshape(CHAINS, draws, -1) for values in (thetas, rewards))
        statistics = {"diverging": np.zeros((CHAINS, draws), bool)}
        return tree_of(engine, rows, streams, thetas, rewards, "conjugate", statistics)

    def _independent(self, rows: Rows) -> ConjugateModel | None:
        from bayesbandit.fitting.recognition import independent_arms

        engine = self.engine(rows)

        def recognise() -> ConjugateModel | None:
            found = independent_arms(engine.bound) if set(engine.arms) == set(engine.levels["arm"]) else None
            return found and found.for_arms(engine.arms)

        return self.once(("independent", engine), recognise)

    def _linear(self, rows: Rows) -> "LinearForm | None":
        from bayesbandit.fitting.linear_form import LinearForm
        from bayesbandit.fitting.recognition import gaussian_linear

        engine = self.engine(rows)

        def recognise() -> LinearForm | None:
            found = gaussian_linear(engine.bound)
            return found and LinearForm(engine, *found)

        return self.once(("linear", engine), recognise)
