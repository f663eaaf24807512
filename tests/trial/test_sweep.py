import numpy as np
import pytest

import bayesbandit as bb

DESIGN = bb.Design(
    name="Base",
    arms=["c", "0.5 mg", "t"],
    control="c",
    outcome={"kind": "binary", "better": "higher"},
    looks={"every": 100, "max": 300},
    scenarios={"hoped": {"mean": {"c": 0.3, "0.5 mg": 0.3, "t": 0.5}}},
)


def sweep(designs, vary=None, **options):
    return bb.sweep(designs, vary, replicates=600, seed=2, workers=1, **options)


def test_a_cell_is_what_simulate_gives():
    table = sweep(DESIGN, {"mean.0.5 mg": np.array([0.3, 0.45]), "allocation.power": [0.5, 1]}).summary()
    assert list(table.columns[:4]) == ["design", "scenario", "allocation.power", "mean.0.5 mg"]
    changed = DESIGN.replace(
        allocation={"power": 1}, scenarios={"hoped": {"mean": {"c": 0.3, "0.5 mg": 0.45, "t": 0.5}}}
    )
    alone = bb.simulate(changed, 600, 2, scenario="hoped", workers=1)["hoped"]
    assert tuple(table.iloc[3][["power", "power_mcse"]]) == alone["power"]
    assert table.power_difference[3] == pytest.approx(table.power[3] - table.power[2])


def test_by_default_the_nulls_are_added():
    assert [row["scenario"] for row in sweep(DESIGN).rows] == ["hoped", "null", "null_drift"]


def test_designs_share_their_luck_whatever_their_looks_and_order_of_arms():
    equal = DESIGN.replace(allocation={"rule": "equal"})
    rivals = {
        "base": equal,
        "turned": equal.replace(arms=DESIGN.arms[::-1]),
        "other": equal.replace(looks={"every": 75}),
    }
    base, turned, other = sweep(rivals, scenario="hoped").rows
    assert turned["power_difference"] == (0, 0)
    assert other["power_difference"].mcse < 0.5 * np.hypot(base["power"].mcse, other["power"].mcse)


def test_sizes_are_swept_and_plotted():
    results = sweep(DESIGN, {"size": [150, 600], "mean.t": [0.5, 0.4]})
    assert [row["design"] for row in results.rows[:2]] == ["size = 150", "size = 600"]
    assert results.rows[1]["power_difference"].estimate > 0.3
    [panel] = bb.plot_sweep(results, "power").axes
    assert list(panel.lines[0].get_xdata()) == [0.4, 0.5]
    assert list(panel.lines[0].get_ydata()) == [results.rows[row]["power"].estimate for row in (2, 0)]


@pytest.mark.parametrize(
    ("designs", "vary", "message"),
    [
        (DESIGN, {"meen.t": [0.4]}, "Did you mean 'mean'"),
        (DESIGN, {"mean.x": [0.4]}, "there is no arm 'x'"),
        (DESIGN, {"mean.t": [0.4, 40]}, "mean.t = 40.*between 0 and 1"),
        (DESIGN, {"allocation.powr": [1]}, "Did you mean 'power'"),
        (DESIGN, {"mean.t": 0.4}, "list of values"),
        (DESIGN, {"mean.t": range(100), "dropout": range(100)}, "limit for one sweep"),
        ([DESIGN, DESIGN.replace(outcome={"better": "lower"})], None, "same outcome"),
        ([], None, "at least one design"),
    ],
)
def test_mistakes_are_refused(designs, vary, message):
    with pytest.raises(bb.InputError, match=message):
        sweep(designs, vary)


def test_a_size_too_small_for_the_looks_is_not_quietly_raised(design):
    with pytest.raises(bb.DesignError, match=r"size = 4: .*at least 6"):
        bb.sweep(design(scenarios={"s": {"mean": 0.3}}), {"size": [4]}, replicates=1, workers=1)


def test_models_that_print_alike_are_not_shared(design, monkeypatch):
    monkeypatch.setattr(bb.BetaBernoulli, "__repr__", lambda self: "a model")
    designs = [
        design(model={"source": bb.BetaBernoulli(a, 1)}, scenarios={"s": {"mean": 0.3}}) for a in (1, 500)
    ]
    runs = bb.sweep(designs, scenario="s", replicates=200, seed=1, workers=1)
    assert runs.rows[1]["mean_size_difference"].estimate != 0
