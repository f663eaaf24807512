"""Do the inferences for adaptive data hold their error rates where the naive ones do not?

python benchmarks/conduct_validity.py [level] [stopping] [coverage] [agents] [--trials N]
"""

import argparse

import numpy as np

import bayesbandit as bb
from bayesbandit.core.data import Rows
from bayesbandit.evaluation import adaptive_weights
from bayesbandit.evaluation.rerandomisation import Course, Stage, rerandomise
from bayesbandit.evaluation.stratified import stratified_difference
from bayesbandit.trial.engine import TrialJob
from bayesbandit.trial.modelling import model_for
from bayesbandit.trial.world_building import build_world

NO_STOPPING = {"superiority": 1, "inferiority": 0}


def simulated(design, trials, seed=1):
    """Each trial as (course, outcomes, shares by participant, periods)."""
    model, scenario = model_for(design), design.scenarios["truth"]
    job = TrialJob(design, model, build_world(design, model, "truth", scenario), seed, one_by_one=True)
    steps = [[] for _ in range(trials)]
    for step in job.steps(0, trials):
        for row, trial in enumerate(step.trials):
            steps[trial].append((step.before.shares[row], step.after.take(np.array([row]))))
    for trial, looks in enumerate(steps):
        ends = design.looks.enrolled[: len(looks)]
        arm, outcome = step.cohort.arm[trial, : ends[-1]], step.cohort.outcome[trial, : ends[-1]]
        period = np.searchsorted(ends, np.arange(ends[-1]), side="right")
        stages = []
        for end, count, (_, after) in zip(ends, design.looks.counts, looks, strict=False):
            seen = Rows(arm[None, :count], outcome[None, :count], levels={"arm": design.arms})
            stages.append(Stage(design, model, end, lambda seen=seen: seen, after))
        none = np.zeros(len(arm), int)
        yield (
            Course(design, stages, arm, outcome, none, none),
            np.array([s for s, _ in looks])[period],
            period,
        )


def excludes(estimate, value):
    return estimate.low > value or estimate.high < value


def by_period(course, period):
    levels = {"arm": course.first.arms, "period": ("",) * (period[-1] + 1)}
    return Rows(course.arm[None], course.score[None], {"period": period[None]}, levels).summaries_by("period")


def show(title, rows):
    print(f"\n{title} ({len(rows):,} runs)")
    for name in rows[0]:
        share = np.mean([row[name] for row in rows])
        print(f"  {name:<44}{100 * share:5.1f}% ± {100 * np.sqrt(share * (1 - share) / len(rows)):.1f}")


def level(trials):
    """Two equal arms, 200 participants, plain Thompson every 20, and rates that drift from 0.25 to 0.5."""
    for title, truth in (
        ("False positives at 5%, with drift", {"mean": 0.25, "drift": 0.25}),
        ("Power at 5%, rates 0.25 and 0.5", {"mean": {"a": 0.25, "b": 0.5}}),
    ):
        design = bb.Design(
            arms=["a", "b"],
            outcome={"kind": "binary", "better": "higher"},
            looks={"every": 20, "max": 200},
            allocation={"power": 1, "min": 0},
            stopping=NO_STOPPING,
            scenarios={"truth": truth},
        )
        rows = []
        for trial, (course, shares, period) in enumerate(
            simulated(design, trials if "drift" in truth else trials // 4)
        ):
            arm, outcome, periods = course.arm, course.score, by_period(course, period)
            n, rate = np.maximum(np.bincount(arm, minlength=2), 1), outcome.mean()
            gap = np.diff(np.bincount(arm, outcome, 2) / n)[0]
            rows.append(
                {
                    "naive z test": abs(gap) > 1.96 * np.sqrt(rate * (1 - rate) * (1 / n).sum()),
                    "re-randomisation": rerandomise(course, 99, trial).p_value <= 0.05,
                    "weighted difference": excludes(
                        adaptive_weights.difference(arm, outcome, shares, 1, 0), 0
                    ),
                    "within periods": excludes(stratified_difference(periods, 1, 0), 0),
                    "within periods, Mantel-Haenszel weights": excludes(
                        stratified_difference(periods, 1, 0, "mantel-haenszel"), 0
                    ),
                }
            )
        show(title, rows)


def stopping(trials):
    """Four equal arms, an unprotected control, lag, early stopping, dropping and drift."""
    design = bb.Design(
        arms=["control", "a", "b", "c"],
        control="control",
        outcome={"kind": "binary", "better": "higher"},
        looks={"every": 200, "max": 1200, "lag": 50},
        allocation={"control": "none"},
        scenarios={"truth": {"mean": 0.3, "drift": 0.25}},
    )
    rows = []
    for trial, (course, _, _) in enumerate(simulated(design, trials)):
        p_value = rerandomise(course, 39, trial).p_value
        rows.append(
            {
                "the design declares a winner": (course.stages[-1].after.fate == 1).any(),
                **{f"re-randomisation, p ≤ {alpha}": p_value <= alpha for alpha in (0.025, 0.05, 0.25, 0.5)},
            }
        )
    show("False positives with early stopping and drift", rows)


def coverage(trials):
    normal, binary = {"kind": "normal", "better": "higher"}, {"kind": "binary", "better": "higher"}
    for title, outcome, truth, floor in (
        ("normal, equal arms", normal, {"mean": {"a": 0, "b": 0, "c": 0}, "sd": 1}, 0.02),
        ("normal, close arms", normal, {"mean": {"a": -0.1, "b": 0, "c": 0.1}, "sd": 1}, 0.02),
        ("normal, distant arms", normal, {"mean": {"a": -0.5, "b": 0, "c": 0.5}, "sd": 1}, 0.02),
        ("binary, equal arms", binary, {"mean": {"a": 0.3, "b": 0.3, "c": 0.3}}, 0.02),
        ("binary, rare events", binary, {"mean": {"a": 0.05, "b": 0.05, "c": 0.05}}, 0.02),
        ("normal, equal arms, no floor", normal, {"mean": {"a": 0, "b": 0, "c": 0}, "sd": 1}, 0),
        (
            "normal, equal arms that drift",
            normal,
            {"mean": {"a": 0, "b": 0, "c": 0}, "sd": 1, "drift": 0.5},
            0.02,
        ),
    ):
        design = bb.Design(
            arms=["a", "b", "c"],
            outcome=outcome,
            looks={"first": 60, "every": 20, "max": 1000},
            allocation={"power": 1, "min": floor},
            stopping=NO_STOPPING,
            scenarios={"truth": truth},
        )
        rows, own, gap = [], truth["mean"]["a"], truth["mean"]["c"] - truth["mean"]["a"]
        for course, shares, period in simulated(design, 2 * trials):
            arm, y = course.arm, course.score
            (first, first_variance), (last, last_variance) = (plain(y[arm == index]) for index in (0, 2))
            means = {"naive mean": abs(first - own) <= 1.96 * np.sqrt(first_variance)}
            for weighting in ("constant", "two-point"):
                means[f"weighted mean, {weighting}"] = covers(
                    adaptive_weights.arm_mean(arm, y, shares[:, 0], 0, weighting), own
                )
            rows.append(
                ({} if "drift" in truth else means)
                | {
                    "naive difference": abs(last - first - gap)
                    <= 1.96 * np.sqrt(first_variance + last_variance),
                    "weighted difference": covers(adaptive_weights.difference(arm, y, shares, 2, 0), gap),
                    "difference within periods": covers(
                        stratified_difference(by_period(course, period), 2, 0), gap
                    ),
                }
            )
        show(f"Coverage of 95% intervals, Thompson on 1,000: {title}", rows)


def plain(values):
    return values.mean(), values.var(ddof=1) / len(values)


def covers(estimate, value):
    return estimate.low <= value <= estimate.high


def agents(trials):
    """A live agent's own log, with no floor, which has only the chosen arm's probability."""
    rng = np.random.default_rng(1)

    def agent(arms, seed=0):
        return bb.Agent(list(arms), bb.BetaBernoulli(), seed=seed)

    for title, arms, drift in (
        ("Coverage from an agent's log, two arms", "ab", 0),
        ("Coverage from an agent's log, three arms", "abc", 0),
        ("False positives at 5% from a log, with drift", "ab", 0.25),
    ):
        rows = []
        for trial in range(trials // 2):
            live = agent(arms, trial)
            for rewards in (rng.random(500) < 0.3 + np.linspace(0, drift, 500)).reshape(-1, 20):
                live.update_many(live.choose_many(20), rewards)
            log = live.log
            (a, a_variance), (b, b_variance) = (
                plain(log.reward[log.arm == name].to_numpy()) for name in "ab"
            )
            naive = abs(a - b) > 1.96 * np.sqrt(a_variance + b_variance)
            found = bb.adaptive_estimates(log, control="a").loc["b"]
            if drift:
                within = bb.stratified_estimates(log, control="a").loc["b"]
                test = bb.rerandomisation_test(
                    log.drop(columns="probability"), agent(arms), batch=20, replicates=39, seed=trial
                )
                rows.append(
                    {
                        "naive z test": naive,
                        "weighted difference": found.difference_low > 0 or found.difference_high < 0,
                        "within periods": within.difference_low > 0 or within.difference_high < 0,
                        "re-randomisation": test.p_value <= 0.05,
                    }
                )
            else:
                rows.append(
                    {
                        "naive mean": abs(b - 0.3) <= 1.96 * np.sqrt(b_variance),
                        "weighted mean": found.mean_low <= 0.3 <= found.mean_high,
                        "naive difference": not naive,
                        "weighted difference": found.difference_low <= 0 <= found.difference_high,
                    }
                )
        show(title, rows)


if __name__ == "__main__":
    checks = {check.__name__: check for check in (level, stopping, coverage, agents)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", choices=checks)
    parser.add_argument("--trials", type=int, default=2000)
    given = parser.parse_args()
    for name in given.checks or checks:
        checks[name](given.trials)
