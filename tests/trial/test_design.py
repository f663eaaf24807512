import pickle
from types import SimpleNamespace

import pytest

import bayesbandit as bb
from bayesbandit.trial.design_writing import design_text
from bayesbandit.trial.modelling import _check_labels

BINARY = {"kind": "binary", "better": "higher"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"alocation": {}}, "alocation: unknown key. Did you mean 'allocation'"),
        (
            {"stopping": {"futility": {"probability": 0.9, "margn": 1}}},
            "stopping.futility.margn: unknown key. Did you mean 'margin'",
        ),
        ({"outcome": {"kind": "binary"}}, "outcome.better: is required.*worst arm"),
        ({"arms": ["A", "a "]}, "'A' is there twice"),
        ({"arms": [str(n) for n in range(201)]}, "at most 200"),
        ({"stopping": {"bar": 30}}, "stopping.bar: .*between 0 and 1"),
        ({"stopping": {"bar": 0}, "outcome": {"kind": "count", "better": "lower"}}, "stopping.bar: .*mean"),
        ({"stopping": {"bar": 0.3, "winner": "stop"}}, "stopping.winner: with a bar"),
        ({"stopping": {"min_per_arm": 500}}, "more than the trial's 180"),
        ({"control": "X"}, "control: there is no arm 'X'"),
        ({"looks": {"observed": [100, 50]}}, "must rise"),
        ({"looks": {"observed": [100, 200], "randomised": [90, 200]}}, "look 1 has 100 outcomes but only 90"),
        ({"looks": {"every": 1, "max": 5000}}, "limit of 1,000 looks"),
        ({"looks": {"observed": [10, True]}}, r"looks.observed\[2\]: should be a number"),
        ({"stopping": {"superiority": 99}}, "stopping.superiority: should be less than or equal to 1"),
        ({"stopping": {"superiority": [0.99, 0.98]}}, "2 values for 3 looks"),
        ({"stopping": {"superiority": float("nan")}}, "stopping.superiority"),
        ({"stopping": {"inferiority": 0.4}}, "level with the rest"),
        ({"stopping": {"winner": "promote"}}, "needs a control"),
        ({"stopping": {"equivalence": {"probability": 0.9, "margin": 5}}}, "5 percentage points"),
        ({"allocation": {"min": 0.4}}, "floors.*more than 1"),
        ({"allocation": {"min": {"A": 2}}}, "allocation.min.A: should be less"),
        ({"allocation": {"max": 0.4}}, "once only 'A', 'B' are active.*caps"),
        ({"allocation": {"rule": "bayes-ucb", "min": 0}}, "known in advance"),
        ({"allocation": {"rule": "fixed", "shares": {"A": 1, "B": 1}}}, "arm 'C' has no value"),
        ({"control": "A", "allocation": {"control": 0.2, "max": 0.6}}, "once only"),
        ({"scenarios": {"s": {"mean": {"A": 30, "B": 0.3, "C": 0.3}}}}, "write 30% as 0.3"),
        ({"scenarios": {"s": {"mean": [0.3, 0.3, 0.3]}}}, "scenarios.s.mean"),
        ({"scenarios": {"s": {"mean": 0.3, "sd": 1}}}, "scenarios.s.sd: it is not used"),
        (
            {"scenarios": {"s": {"mean": 0.3, "drift": {"sise": 1}}}},
            "scenarios.s.drift.sise: unknown key. Did you mean 'size'",
        ),
        (
            {"scenarios": {"s": {"mean": {"A": {"distribution": "beta", "a": 1}, "B": 0.1, "C": 0.1}}}},
            "scenarios.s.mean.A: a beta distribution takes a and b",
        ),
        ({"outcome": {"kind": "count", "better": "lower"}, "scenarios": {"s": {"mean": 3}}}, "dispersion"),
        ({"looks": {"times": [6], "max": 50}, "scenarios": {"s": {"mean": 0.3}}}, "accrual rate"),
    ],
)
def test_mistakes_are_refused_with_their_place(design, changes, message):
    with pytest.raises(bb.DesignError, match=message):
        design(**changes)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"prior": {"alpha": 1}}, "model.prior.alpha"),
        ({"prior": {"a": 0}}, "from 0.001"),
        ({"source": "poisson"}, "count outcome"),
    ],
)
def test_mistakes_in_the_model_are_refused(run, model, message):
    with pytest.raises(bb.InputError, match=message):
        run({"mean": 0.3}, 1, model=model)


def test_caps_need_not_hold_for_sets_that_cannot_arise(design):
    assert (
        design(allocation={"max": 0.4}, stopping={"superiority": 1, "inferiority": 0}).allocation.max == 0.4
    )


def test_defaults(design):
    assert design().inferiority(0) == pytest.approx(0.005)
    assert design(control="A").inferiority(0) == pytest.approx(0.01)
    assert design(looks={"first": 50, "every": 100, "max": 300, "lag": 80}).looks.enrolled == (
        130,
        230,
        300,
        300,
    )
    assert "equal allocation" in design(arms=["A", "B"], control="A").notes()[0]


def test_a_file_as_people_type_it(tmp_path):
    text = 'Arms = ["Placébo", 10]\r\ncontrol = "PLACÉBO"\r\n[Outcome]\r\nkind = "Binary"\r\nbetter = "Lower"\r\n'
    text += "[looks]\r\nobserved = 100\r\nrandomized = 120\r\n"
    for encoding in ("utf-8-sig", "cp1252", "utf-16"):
        (tmp_path / "d.toml").write_bytes(text.encode(encoding))
        plan = bb.Design.from_file(tmp_path / "d.toml")
        assert (plan.arms, plan.control_index, plan.sign, plan.looks.size) == (("Placébo", "10"), 0, -1, 120)


def test_replace_checks_and_keeps_the_rest(design):
    plan = design(
        stopping={"superiority": 0.98, "inferiority": 0.02}, scenarios={"s": {"mean": 0.3, "drift": 0.1}}
    )
    changed = plan.replace(stopping={"inferiority": None}, scenarios={"s": {"mean": 0.5}})
    assert (changed.stopping.superiority, changed.stopping.inferiority) == (0.98, None)
    assert (changed.scenarios["s"].mean, changed.scenarios["s"].drift.size) == (0.5, 0.1)
    assert pickle.loads(pickle.dumps(plan)) == plan.replace()
    with pytest.raises(bb.DesignError):
        plan.replace(allocation={"min": 0.9})


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("[stopping]\nsuperiority = 0,99", "line 8.*no comma"),
        ("[stopping]\nsuperiority = 99%", "no comma or % sign"),
        ("[stopping]\nwinner = stop  # it’s the default", "Words need quotation marks"),
        ("[stopping]\nwinner = “stop”", "straight quotation marks"),
        ('[scenarios.s]\ndata = "C:\\data\\x.csv"', "path with /"),
        ('control = "A"', "looks.control: unknown key. It belongs at the top"),
        ("superiority = 0.99", r"It belongs under \[stopping\]"),
        ("[stopping]\nfutility = 0.1", "stopping.futility: should be a table, not 0.1"),
        ("[scenarios.s]\nmean = [0.3, 0.2]", "mean: should be a number, or a table by name"),
    ],
)
def test_slips_in_a_file_are_named(tmp_path, line, message):
    head = 'arms = ["A", "B"]\n[outcome]\nkind = "binary"\nbetter = "lower"\n[looks]\nobserved = 100\n'
    (tmp_path / "d.toml").write_text(head + line, encoding="utf-8")
    with pytest.raises(bb.DesignError, match=message):
        bb.Design.from_file(tmp_path / "d.toml")


@pytest.mark.parametrize("label", ["Centre", "center", "CTR_NO"])
def test_a_misspelt_label_is_not_left_to_be_a_slope(design, label):
    plan = design(columns={"labels": label, "covariates": {"centre": "CTR_NO"}})
    with pytest.raises(bb.DesignError, match="Did you mean 'centre'"):
        _check_labels(plan, SimpleNamespace(columns=("age", "centre")))


def test_a_bar_cannot_be_reached_from_a_rate_of_zero(design):
    with pytest.raises(bb.DesignError, match="a mean at which outcomes vary"):
        bb.simulate(design(stopping={"bar": 0.2}, scenarios={"s": {"mean": 0}}), 1, workers=1)


def test_a_file_is_rewritten_in_its_own_spelling(tmp_path):
    text = (
        'arms = ["A", "B"]\ncontrol\u00a0= "A"\n[outcome]\nkind = "binary"\nbetter = "lower"\n'
        "[looks]\nobserved = [100]\nrandomized = [120]\n"
        "[Stopping]\nSuperiority = 0.99\nnon-inferiority = { probability = 0.9, margin = 0.1 }\n"
    )
    (tmp_path / "d.toml").write_text(text, encoding="utf-8")
    changed = bb.Design.from_file(tmp_path / "d.toml").replace(
        looks={"randomised": None},
        stopping={"superiority": 0.995, "noninferiority": {"probability": 0.98, "margin": 0.1}},
    )
    written = design_text(changed, tmp_path, text)
    assert "Superiority = 0.995\nnon-inferiority = { probability = 0.98," in written
    assert "randomized" not in written
