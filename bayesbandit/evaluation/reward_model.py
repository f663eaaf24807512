"""Cross-fitted predictions of every arm's reward: no row is predicted by a model that saw it.

The built-in model is ridge regression on the context and on random bends of it, fitted to all arms together
and then to each arm's residuals, with penalties chosen by generalised cross-validation.
"""

import copy
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.core.errors import ModelError
from bayesbandit.neural.scales import input_scales, scaled, spaced

FOLDS = 5
_BENDS = 32
_BLOCK = 8192
_MOST_PRODUCTS = 100_000_000
_PENALTIES = np.logspace(-2, 7, 28)
# An arm's own level is shrunk less than its slopes.
_INTERCEPT = 5.0


class Regressor(Protocol):
    """As in scikit-learn."""

    def fit(self, x: Any, y: Any, /) -> Any: ...

    def predict(self, x: Any, /) -> Any: ...


def cross_fit(
    x: NDArray[Any],
    arm: Ints,
    reward: Floats,
    arms: int,
    regressor: Regressor | None,
    rng: np.random.Generator,
) -> Floats:
    """Predictions by (row, arm)."""
    fold = rng.integers(FOLDS, size=len(arm))
    if regressor is None:
        predicted = _ridge(x, arm, reward, arms, fold, rng)
    else:
        predicted = _refitted(regressor, x, arm, reward, arms, fold)
    if not np.isfinite(predicted).all():
        raise ModelError("The reward model predicted values that are not finite numbers.")
    return predicted


def fit_propensities(x: Floats, arm: Ints, rng: np.random.Generator) -> Floats:
    """Each logged arm's chance, cross-fitted in the same way, for when the stated ones prove wrong."""
    fold, together = rng.integers(FOLDS, size=len(arm)), np.zeros(len(arm), np.int64)
    own, total = np.empty(len(arm)), np.zeros(len(arm))
    for played in (arm == each for each in np.unique(arm)):
        chance = np.maximum(_ridge(x, together, played.astype(float), 1, fold, rng)[:, 0], played.mean() / 10)
        own[played], total = chance[played], total + chance
    return own / total


def _refitted(regressor: Regressor, x: Floats, arm: Ints, reward: Floats, arms: int, fold: Ints) -> Floats:
    """The user's regressor sees the context, then an indicator for each arm."""
    predicted, indicator = np.empty((len(arm), arms)), np.eye(arms)
    for held_out in (fold == k for k in np.unique(fold)):
        try:
            model = copy.deepcopy(regressor)
            model.fit(np.hstack([x[~held_out], indicator[arm[~held_out]]]), reward[~held_out])
            for each, row in enumerate(indicator):
                rows = np.hstack([x[held_out], np.tile(row, (held_out.sum(), 1))])
                if hasattr(model, "predict_proba"):
                    predicted[held_out, each] = model.predict_proba(rows) @ model.classes_  # type: ignore[attr-defined]
                else:
                    predicted[held_out, each] = model.predict(rows)
        except Exception as error:
            raise ModelError(f"The reward model raised {type(error).__name__}: {error}") from error
    return predicted


def _ridge(x: Floats, arm: Ints, reward: Floats, arms: int, fold: Ints, rng: np.random.Generator) -> Floats:
    inputs = x.shape[1]
    width = 1 + inputs + _BENDS * (inputs > 0)
    if FOLDS * arms * width**2 > _MOST_PRODUCTS:
        raise ModelError(
            f"{arms:,} arms by {inputs:,} context columns is too much for the built-in reward model."
        )
    scales = input_scales(x[spaced(len(x))].astype(float))
    directions = rng.normal(0, 1 / np.sqrt(max(inputs, 1)), (inputs, width - 1 - inputs)).astype(np.float32)
    shifts = rng.normal(0, 0.7, width - 1 - inputs).astype(np.float32)

    def design(rows: Ints) -> Floats:
        scores = scaled(x[rows], scales)
        return np.hstack(
            [np.full((len(rows), 1), _INTERCEPT), scores, np.abs(scores @ directions + shifts) - 1]
        )

    centre, cell = reward.mean(), fold * arms + arm
    products = np.zeros((FOLDS * arms, width + 1, width + 1))
    order = np.argsort(cell.astype(np.min_scalar_type(FOLDS * arms)), kind="stable")
    for index, members in enumerate(np.split(order, np.cumsum(np.bincount(cell))[:-1])):
        for rows in _blocks(members):
            both = np.column_stack([design(rows), reward[rows] - centre])
            products[index] += both.T @ both
    by_fold = products.reshape(FOLDS, arms, width + 1, width + 1)
    predicted = np.empty((len(arm), arms))
    for k in range(FOLDS):
        slopes = _pooled_then_by_arm(np.delete(by_fold, k, axis=0).sum(axis=0))
        for rows in _blocks(np.flatnonzero(fold == k)):
            predicted[rows] = centre + design(rows) @ slopes.T
    return np.clip(predicted, reward.min(), reward.max(), out=predicted)


def _blocks(rows: Ints) -> list[Ints]:
    return [rows[start : start + _BLOCK] for start in range(0, len(rows), _BLOCK)]


def _pooled_then_by_arm(products: Floats) -> Floats:
    """Coefficients by arm, from each arm's [X y]ᵀ[X y]."""
    gram, moment, squares = products[:, :-1, :-1], products[:, :-1, -1], products[:, -1, -1].sum()
    rows = gram[:, 0, 0].sum() / _INTERCEPT**2
    # The rewards were centred with the held-out rows, which an unshrunk mean takes out again.
    pooled = np.zeros(gram.shape[1])
    pooled[0] = moment[:, 0].sum() / max(gram[:, 0, 0].sum(), 1)

    def unexplained() -> tuple[Floats, float]:
        left = moment - gram @ pooled
        return left, float(squares - (moment + left).sum(axis=0) @ pooled)

    left, residual = unexplained()
    pooled += _best_ridge(gram.sum(axis=0)[None], left.sum(axis=0)[None], residual, rows)[0]
    return pooled + _best_ridge(gram, *unexplained(), rows)


def _best_ridge(gram: Floats, moment: Floats, squares: float, rows: float) -> Floats:
    spectrum, basis = np.linalg.eigh(gram)
    turned = np.vecmat(moment, basis)
    shrunk = 1 / (np.maximum(spectrum, 0) + _PENALTIES[:, None, None])
    error = squares - (turned**2 * shrunk * (2 - spectrum * shrunk)).sum(axis=(1, 2))
    # Counting each degree of freedom 1.4 times curbs the criterion's habit of overfitting (Kim & Gu 2004).
    free = rows - 1.4 * (spectrum * shrunk).sum(axis=(1, 2))
    score = np.where(free > 0, error / np.maximum(free, 1e-9) ** 2, np.inf)
    return np.asarray(np.matvec(basis, turned * shrunk[score.argmin() if (free > 0).any() else -1]))
