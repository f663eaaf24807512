from dataclasses import replace

import arviz as az
import jax.numpy as jnp
import numpy as np
import pytest
from jax.nn import log_sigmoid, sigmoid
from scipy import stats

import bayesbandit as bb

# A standard logistic prior on the log odds is a uniform prior on the rate.
UNIFORM_RATES = bb.JaxModel(
    initial=lambda arms: {"log_odds": jnp.zeros(arms)},
    log_prior=lambda p: (log_sigmoid(p["log_odds"]) + log_sigmoid(-p["log_odds"])).sum(),
    log_likelihood=lambda p, arm, outcome: log_sigmoid((2 * outcome - 1) * p["log_odds"][arm]),
    mean=lambda p, arm: sigmoid(p["log_odds"][arm]),
    outcome="binary",
)
TABLE = {"arm": ["a"] * 18 + ["b"] * 11, "outcome": [1] * 10 + [0] * 8 + [1] * 5 + [0] * 6}


def test_it_gives_the_published_chances_and_exports():
    posterior = bb.fit(UNIFORM_RATES, TABLE, seed=1)
    # Giles et al. 2003, with uniform priors.
    assert posterior.prob_best()["a"] == pytest.approx(0.6953, abs=0.003)
    assert posterior.prob_better("a", 0.2)["b"] == pytest.approx(0.0486, abs=0.002)
    tree = posterior.to_arviz(500)
    assert list(tree["posterior"]["log_odds"].arm) == ["a", "b"]
    assert stats.kstest(np.ravel(tree["prior"]["log_odds"]), "logistic").pvalue > 0.01
    assert tree["posterior_predictive"]["outcome"][..., 0].mean() == pytest.approx(11 / 20, abs=0.04)
    left_out = 10 * np.log(10 / 19) + 8 * np.log(8 / 19) + 5 * np.log(5 / 12) + 6 * np.log(6 / 12)
    assert az.loo(tree).elpd == pytest.approx(left_out, abs=0.2)


def test_an_array_too_short_for_the_arms_is_not_clamped():
    with pytest.raises(bb.ModelError, match="too short"):
        bb.fit(replace(UNIFORM_RATES, initial={"log_odds": np.zeros(1)}), TABLE)
