"""The adjustment for covariates that the ready models share."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt


def adjustment(covariates: dict[str, Any], unit: Any = 1.0) -> Any:
    """The covariates' part of a linear predictor, in which an effect of one `unit` is large.

    A number enters in standard deviations from its mean, so its units do not matter; `NAME_effect` is the
    slope for each of its own units. A label's effects average zero over the participants.
    """
    labels = pm.modelcontext(None).coords
    total = pt.zeros(())
    for name, values in covariates.items():
        if name not in labels:
            spread = pt.switch(values.max() > values.min(), values.std(), 1.0)
            slope = unit * pm.Normal(f"{name}_standardised", 0, 2) / spread
            total += pm.Deterministic(f"{name}_effect", slope) * (values - values.mean())
        elif len(labels[name]) > 1:
            effect = unit * pm.ZeroSumNormal(f"{name}_standardised", 2, dims=name)
            shares = pt.eq(values[:, None], np.arange(len(labels[name]))).mean(axis=0, dtype="float64")
            total += pm.Deterministic(f"{name}_effect", effect - (shares * effect).sum(), dims=name)[values]
    return total
