import subprocess
import sys

import pymc as pm
import pytest

import bayesbandit as bb
from bayesbandit.fitting.resolve import READY_MODELS, resolve_model

TABLE = {"rx": ["old"] * 18 + ["new"] * 11, "remission": ["R"] * 10 + ["none"] * 8 + ["R"] * 5 + ["none"] * 6}


def test_a_conjugate_model_is_fitted_in_the_tables_own_spelling():
    options = {"arm": "rx", "outcome": "remission", "event": "R"}
    assert bb.fit(bb.BetaBernoulli(), TABLE, **options).prob_best()["old"] == pytest.approx(0.6953, abs=1e-4)
    lower = bb.fit(bb.BetaBernoulli(), TABLE, better="lower", arms=["old", "new"], **options)
    assert lower.prob_best().tolist() == pytest.approx([0.3047, 0.6953], abs=1e-4)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("logistc", {}, "Did you mean 'logistic'"),
        ("absent.py:model", {}, "no file"),
        (3, {}, "not int"),
        (bb.BetaBernoulli, {}, "instance"),
        ("emax", {}, "needs 'dose'"),
        ("emax", {"arguments": {"dose": {"old": 0, "nwe": 1}}}, "names no arm: 'nwe'"),
        ("proportional_odds", {}, "`levels` from lowest to highest"),
        ("logistic", {"method": "fast"}, "no method 'fast'"),
        ("logistic", {"evnt": "R"}, "event"),
        (bb.BetaBernoulli(), {"covariates": ["age"]}, "takes no covariate 'age'"),
        (bb.BetaBernoulli(), {"better": "less"}, "higher"),
    ],
)
def test_what_cannot_be_right_is_refused(model, options, message):
    with pytest.raises(bb.InputError, match=message):
        bb.fit(model, TABLE, arm="rx", outcome="remission", **options)


def test_the_prior_predictive_needs_no_outcomes():
    def model(arm, outcome, age):
        pm.Normal("y", pm.Normal("mean", [0, 10], 3, dims="arm")[arm] + age, 4, observed=outcome)

    planned = {"arm": ["a", "b"], "age": [1, 2]}
    drawn = bb.prior_predictive(model, planned, seed=1)["prior_predictive"]["y"]
    assert drawn.mean(("chain", "draw")).to_numpy() == pytest.approx([1, 12], abs=0.5)
    assert drawn.std(("chain", "draw")).to_numpy() == pytest.approx([5, 5], abs=0.4)
    tree = bb.prior_predictive(bb.BetaBernoulli(1, 3), planned, seed=1)
    assert "posterior" not in tree.children
    assert tree["prior_predictive"]["outcome"].mean() == pytest.approx(0.25, abs=0.04)
    with pytest.raises(bb.ModelError, match="takes its scale from the outcomes"):
        bb.prior_predictive("linear", planned)


@pytest.mark.parametrize("name", READY_MODELS)
def test_the_columns_listed_for_a_ready_model_are_its_parameters(name):
    arguments = {
        "emax": {"dose": {"a": 1}},
        "historical_controls": {"control": "a", "events": 1, "participants": 2},
    }
    ready = resolve_model(name, covariates=["age"], arguments=arguments.get(name))
    same = resolve_model(
        f"bayesbandit.models.{name}:{name}", covariates=["age"], arguments=arguments.get(name)
    )
    assert ready.columns == same.columns


def test_naming_a_ready_model_imports_neither_pymc_nor_jax():
    script = (
        "import sys; from bayesbandit.fitting.resolve import resolve_model\n"
        "model = resolve_model('weibull').for_arms('ab'); model.columns, model.needs\n"
        "sys.exit('pymc' in sys.modules or 'jax' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
