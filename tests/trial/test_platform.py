"""Arms that open late and leave early, under drift."""

import pytest

NORMAL = {"kind": "normal", "better": "higher"}


@pytest.mark.parametrize("model", [{}, {"adjust": "period"}])
def test_a_late_arm_is_not_flattered_by_drift(run, model):
    figures = run(
        {"mean": 0.2, "drift": 0.4},
        looks={"observed": [300, 600]},
        control="A",
        allocation={"rule": "equal"},
        stopping={"superiority": [1, 0.975], "inferiority": 0, "winner": "graduate"},
        platform={"opens_after_look": {"C": 1}},
        model=model,
    )["s"]["arms"]["C"]
    assert figures["mean_size"].estimate == pytest.approx(100, abs=4 * figures["mean_size"].mcse)
    assert figures["prob_superior"].estimate == pytest.approx(0.025, abs=0.01)


@pytest.mark.parametrize("adjust", ["none", "period"])
@pytest.mark.parametrize(("kind", "extra"), [("binary", {}), ("normal", {"sd": 0.3})])
def test_a_platform_selects_the_better_of_winners_that_never_met(run, kind, extra, adjust):
    figures = run(
        {"mean": {"A": 0.2, "B": 0.95, "C": 0.7}, **extra},
        200,
        control="A",
        outcome={"kind": kind, "better": "higher"},
        model={"adjust": adjust},
        looks={"observed": [200, 400, 600]},
        platform={"opens_after_look": {"C": 1}},
        stopping={"winner": "graduate"},
    )["s"]
    assert figures["arms"]["C"]["prob_superior"].estimate == 1
    assert figures["arms"]["B"]["prob_selected"].estimate > 0.95


@pytest.mark.parametrize("lag", [0, 50])
def test_drift_does_not_choose_among_a_platforms_winners(run, lag):
    """C comes later, so drift gives it the higher mean and takes B below the later controls."""
    figures = run(
        {"mean": {"A": 0, "B": 1, "C": 0.5}, "sd": 0.3, "drift": {"shape": "step", "size": 4}},
        200,
        control="A",
        outcome=NORMAL,
        looks={"observed": [100, 400, 800], "lag": lag},
        platform={"opens_after_look": {"C": 2}},
        stopping={"winner": "graduate"},
    )["s"]
    assert figures["arms"]["C"]["prob_superior"].estimate == 1
    assert figures["arms"]["B"]["prob_selected"].estimate == 1
    assert figures["prob_superiority_holds"].estimate == 1


def test_a_platforms_winners_are_ranked_by_their_ratios(run):
    """Drift multiplies all counts by 20 before C opens, which widens C's difference but not its ratio."""
    figures = run(
        {"mean": {"A": 1, "B": 4, "C": 2}, "drift": {"shape": "step", "size": 3, "scale": "link"}},
        100,
        control="A",
        outcome={"kind": "count", "better": "higher"},
        model={"source": "poisson"},
        looks={"observed": [200, 400, 800]},
        platform={"opens_after_look": {"C": 2}},
        stopping={"winner": "graduate"},
    )["s"]
    assert (
        figures["arms"]["C"]["prob_superior"].estimate,
        figures["arms"]["B"]["prob_selected"].estimate,
    ) == (1, 1)
