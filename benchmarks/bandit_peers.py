"""Times the peer libraries, and prints JSON. `bandit_speed.py` runs this under the peers' own interpreter."""

import json
import time

import bayesianbandits as bayesian
import numpy as np
import pymab
from mabwiser.mab import MAB, LearningPolicy
from pymab import policies
from pymab.distributions import BernoulliReward
from river import bandit, proba
from timing import cpu_seconds

RATES = np.array([0.2, 0.5, 0.7, 0.3, 0.4])
rng = np.random.default_rng(0)


def microseconds(step):
    """For one call of step(i), from runs of about a fifth of a second."""
    start, calls = time.process_time(), 0
    while time.process_time() - start < 0.2:
        step(calls)
        calls += 1
    return cpu_seconds(lambda: [step(i) for i in range(calls)]) / calls * 1e6


def pymab_step(policy, contexts=None):
    def step(i):
        context = None if contexts is None else contexts[i % len(contexts)]
        policy.update(action=policy.select_action(rng=rng, context=context), reward=i & 1, context=context)

    return step


def beta_steps(arms):
    names = list(range(arms))
    stream = bandit.ThompsonSampling(reward_obj=proba.Beta(), seed=1)
    wiser = MAB(names, LearningPolicy.ThompsonSampling())
    wiser.fit(names, [0] * arms)
    learners = [
        bayesian.Arm(n, lambda p: p[..., 1], bayesian.DirichletClassifier({0: 1.0, 1: 1.0})) for n in names
    ]
    agent = bayesian.Agent(learners, bayesian.ThompsonSampling())
    return {
        "pymab": pymab_step(policies.BernoulliThompsonSamplingPolicy(n_arms=arms)),
        "river": lambda i: stream.update(stream.pull(names), i & 1),
        "mabwiser": lambda i: wiser.partial_fit([wiser.predict()], [i & 1]),
        "bayesianbandits": lambda i: (agent.pull(), agent.update(np.array([i & 1]))),
    }


def linear_figures(features):
    names, x = list(range(10)), rng.normal(size=(10_000, features))
    wiser = MAB(names, LearningPolicy.LinTS())
    wiser.fit(names * 100, rng.normal(size=1000), x[:1000])
    learners = [bayesian.Arm(n, learner=bayesian.NormalInverseGammaRegressor()) for n in names]
    agent = bayesian.ContextualAgent(learners, bayesian.ThompsonSampling())
    rows, by_arm = x[:500, None], x[:500, None].repeat(10, axis=1)
    steps = {
        "pymab": pymab_step(policies.LinearThompsonSamplingPolicy(n_arms=10, n_features=features), by_arm),
        "mabwiser": lambda i: wiser.partial_fit([wiser.predict(rows[i % 500])], [i & 1], rows[i % 500]),
        "bayesianbandits": lambda i: (
            agent.pull(rows[i % 500]),
            agent.update(rows[i % 500], np.array([i & 1])),
        ),
    }
    # bayesianbandits is left out of the batch: it serves all rows from one draw.
    return {
        f"linear {features}": {name: microseconds(step) for name, step in steps.items()},
        f"batch {features}": {"mabwiser": cpu_seconds(lambda: wiser.predict(x)) * 1e6},
    }


def pymab_experiment():
    environment = pymab.BanditEnvironment(means=RATES, reward_model=BernoulliReward())
    config = pymab.ExperimentConfig(horizon=1000, n_replicates=100, seed=1)
    thompson = {"thompson": policies.BernoulliThompsonSamplingPolicy(n_arms=5)}
    pymab.Experiment(environment=environment, policies=thompson, config=config).run()


figures = {
    f"beta {arms}": {name: microseconds(step) for name, step in beta_steps(arms).items()} for arms in (5, 100)
}
figures |= linear_figures(20) | linear_figures(100)
figures["simulation"] = figures["beta 5"] | {
    "pymab's Experiment": cpu_seconds(pymab_experiment) / 100_000 * 1e6
}
print(json.dumps(figures))
