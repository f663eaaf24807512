import io

import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb
from bayesbandit.report.bandit_plots import plot_best_share, plot_posteriors, plot_regret

FIVE = bb.BernoulliArms([0.2, 0.5, 0.7, 0.3, 0.4])


def agents(arms, model=None, **policies):
    return {name: bb.Agent(arms, model or bb.BetaBernoulli(), policy) for name, policy in policies.items()}


@pytest.mark.parametrize(
    ("environment", "policy", "regret", "error"),
    [
        (FIVE, bb.Uniform(), 280, 0),
        (FIVE, bb.UCB1(), 82.65, 0.12),
        (FIVE, bb.Thompson(), 22.99, 0.10),
        (bb.BernoulliArms(10), bb.Thompson(), 27.8, 0.3),
        (bb.BernoulliArms(10), bb.BayesUCB(), 22.8, 0.8),
        (bb.BernoulliArms(10), bb.UCB1(), 129.9, 0.4),
    ],
)
def test_regrets_simulated_in_plain_numpy(environment, policy, regret, error):
    found = (
        bb.compare(agents(environment.arms, it=policy), environment, 1000, 1000, seed=1).summary().loc["it"]
    )
    assert found.regret == pytest.approx(regret, abs=3 * np.hypot(found.mcse, error))


def test_the_textbook_regret_of_fixed_pulls():
    class Schedule(bb.Policy):
        def weights(self, posterior, active, step, sign):
            return np.digitize(step, [26, 76]) == np.arange(3)

    runs = bb.compare(agents(3, it=Schedule()), bb.BernoulliArms([0.3, 0.5, 0.4]), 100, 2)
    assert runs.pulls().values.tolist() == [[25, 50, 25]]
    assert runs.summary().loc["it", ["regret", "mcse", "best_share"]].tolist() == pytest.approx([7.5, 0, 0.5])
    assert runs.regret().loc[[25, 75], "it"].tolist() == pytest.approx([5, 5])


def test_lai_robbins_constants():
    assert FIVE.lai_robbins() == pytest.approx(5.9727, abs=5e-5)
    assert bb.GaussianArms([0, 1, 3], sd=2).lai_robbins(-1) == pytest.approx(2 * 4 / 1 + 2 * 4 / 3)


def test_figures_depend_on_neither_workers_nor_other_agents_and_agents_are_untouched():
    contenders = agents(5, thompson=bb.Thompson(), exp3=bb.Exp3())
    one = bb.compare(contenders, FIVE, 1500, 600, seed=3, workers=1)
    two = bb.compare({"exp3": contenders["exp3"]}, FIVE, 1500, 600, seed=3, runner=bb.Runner(workers=2))
    assert one.regret()[["exp3"]].equals(two.regret())
    assert one.final_regret().exp3.equals(two.final_regret().exp3)
    assert one.mcse().iloc[-1].tolist() == pytest.approx(one.summary().mcse.tolist())
    assert contenders["thompson"].posterior.mean().eq(0.5).all()


def test_arms_match_by_name_and_copies_start_from_what_was_learned():
    agent = bb.Agent(["dear", "gone", "cheap"], bb.Normal(), bb.Greedy(), better="lower")
    agent.observe(["dear", "dear", "cheap", "cheap"], [9, 10, 1, 2])
    agent.retire_arm("gone")
    runs = bb.compare({"": agent}, bb.GaussianArms({"cheap": 1, "dear": 9}), 50, 3)
    assert runs.summary().regret.item() == 0
    assert runs.pulls().cheap.item() == 50


def ucb1_trap(steps):
    """Pays next to nothing on whichever arm UCB1, written out here, is about to play."""
    table, crumbs = np.ones((steps, 2)), np.random.default_rng(0).uniform(0, 0.01, steps)
    table[:2] = total = np.array([0, 0.01])
    count = np.ones(2)
    for t in range(2, steps):
        arm = np.argmax(total / count + np.sqrt(2 * np.log(t + 1) / count))
        table[t, arm] = crumbs[t]
        total[arm] += crumbs[t]
        count[arm] += 1
    return table


@pytest.mark.parametrize("name", ["trap", "late bloomer", "close"])
def test_exp3_stays_under_its_bound(name):
    n, step = 4000, np.arange(4000)[:, None]
    table = {
        "trap": lambda: ucb1_trap(n),
        "late bloomer": lambda: np.where(step < n / 4, [1, 0, 0.5], [0, 1, 0.5]),
        "close": lambda: np.random.default_rng(0).random((n, 8)) < [0.55] + [0.5] * 7,
    }[name]()
    k = table.shape[1]
    players = agents(k, bb.Normal(), known=bb.Exp3(n), ix=bb.Exp3IX(n), anytime=bb.Exp3(), ucb1=bb.UCB1())
    runs = bb.compare(players, bb.RewardTable(table), n, 50, seed=1)
    regret, bound = runs.summary().regret, np.sqrt(2 * n * k * np.log(k))
    assert regret.tolist() == pytest.approx((table.sum(axis=0).max() - runs.summary().reward).tolist())
    assert max(regret.known, regret.ix, regret.anytime / np.sqrt(2)) < bound
    assert name != "trap" or regret.ucb1 > 0.45 * n


@pytest.mark.parametrize(
    "environment", [bb.LinearArms(4, 3), bb.LogisticArms([[2, 0, 0], [-2, 0, 0], [0, 2, 0], [0, -2, 0]])]
)
def test_contexts_pay(environment):
    players = agents(
        4, bb.GaussianLinear(environment.features), thompson=bb.LinearThompson(), ucb=bb.LinUCB()
    )
    regret = (
        bb.compare(players | agents(4, bb.Normal(), blind=bb.Thompson()), environment, 1500, 10, seed=1)
        .summary()
        .regret
    )
    assert max(regret.thompson, regret.ucb) < 0.2 * regret.blind


def test_drift_moves_the_truth_as_asked():
    line = bb.compare(agents(2, it=bb.Uniform()), bb.DriftingArms([0, 0.5], to=[1, 0.5]), 2001, 40, seed=1)
    assert line.summary().regret.item() == pytest.approx(2001 * 0.125, rel=0.02)
    walk = bb.compare(
        agents(40, bb.Normal(), it=bb.Uniform()),
        bb.DriftingArms([0] * 40, volatility=0.1, sd=1),
        2400,
        1,
        seed=1,
    )
    truth = walk.posteriors("it").pivot(index="step", columns="arm", values="truth")
    assert truth.diff().stack().std() == pytest.approx(0.1 * np.sqrt(12), rel=0.03)


def test_labelled_data_with_labels_among_the_features_and_chancy_rewards(tmp_path):
    table = pd.DataFrame({"smell": ["foul", "none", "almond", "foul"] * 50, "size": np.arange(200) % 7})
    table.assign(kind=np.where(table.smell == "foul", "p", "e")).to_csv(tmp_path / "caps.csv", index=False)
    data = bb.LabelledData(
        tmp_path / "caps.csv", "kind", {"leave": {"e": 0, "p": 0}, "eat": {"e": 5, "p": [5, -35]}}
    )
    models = {"named": {"smell": ["almond", "none", "foul"]}, "all": data.features, "counted": 4}
    players = {name: bb.Agent(data.arms, bb.GaussianLinear(features)) for name, features in models.items()}
    summary = bb.compare(
        players | agents(data.arms, bb.Normal(), uniform=bb.Uniform()), data, 600, 30, seed=1
    ).summary()
    assert summary.loc["uniform", ["regret", "reward"]].tolist() == pytest.approx([3000, -1500], rel=0.1)
    assert (summary.best_share.drop("uniform") > 0.75).all()


def test_labelled_arrays_reward_the_right_class():
    x = np.random.default_rng(0).normal(size=(300, 2))
    data = bb.LabelledData(x, (x[:, 0] > 0).astype(int))
    summary = (
        bb.compare(agents(data.arms, bb.GaussianLinear(2), it=bb.LinUCB()), data, 300, 3, seed=1)
        .summary()
        .loc["it"]
    )
    assert summary.reward + summary.regret == pytest.approx(300)
    assert summary.reward > 260


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bb.compare(agents(4, it=bb.UCB1()), FIVE, 10), "the environment has"),
        (lambda: bb.compare(agents(2, it=bb.UCB1()), bb.GaussianArms(2), 10), "must be 0 or 1"),
        (lambda: bb.compare(agents(2, bb.Normal(), it=bb.Exp3()), bb.GaussianArms(2), 10), "wider bounds"),
        (lambda: bb.compare(agents(5, bb.GaussianLinear(2), it=bb.LinUCB()), FIVE, 10), "needs 2 features"),
        (lambda: bb.compare(agents(2, it=bb.UCB1()), bb.RewardTable([[0, 1]]), 10), "fewer than the horizon"),
        (lambda: bb.compare(agents(5, it=bb.UCB1()), FIVE, 0), "horizon"),
        (lambda: bb.BernoulliArms([0.5, 1.5]), "from 0 to 1"),
        (lambda: bb.RewardTable([[0, np.nan]]), "finite"),
        (lambda: bb.SwitchingArms({0: [0.1, 0.2], 5: [0.1]}), "same arms"),
    ],
)
def test_mismatches_are_refused(call, message):
    with pytest.raises(bb.InputError, match=message):
        call()


def test_plots_show_the_figures_and_keep_names_as_text():
    name = r"_$\bad$"
    runs = bb.compare(agents(5, **{name: bb.Thompson()}), FIVE, 1500, 4, seed=1)
    ax = plot_regret(runs)
    ax.figure.savefig(io.BytesIO(), dpi=30)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [name, "Lai-Robbins (asymptotic)"]
    assert [line.get_ydata()[-1] for line in ax.lines] == pytest.approx(
        [runs.summary().regret.item(), 5.9727 * np.log(1500)], rel=1e-4
    )
    assert plot_best_share(runs).lines[0].get_ydata()[-1] == pytest.approx(runs.summary().best_share.item())
    assert plot_posteriors(runs, name, 2).lines[4].get_ydata()[-1] == pytest.approx(0.7, abs=0.04)
