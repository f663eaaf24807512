"""Pricing rides with a neural agent: simulate it, judge it on a log, cap it by zone, and roll it out.

All riders here are generated. A rider sees a multiple of the base fare and accepts or not; the reward is the
multiple if they accept, and 0 otherwise.
"""

import copy

import numpy as np
import pandas as pd
from scipy.special import expit

import bayesbandit as bb

PRICES = np.array([0.8, 1.0, 1.2, 1.5, 2.0])
USUAL_LIMIT = {"centre": 1.25, "airport": 1.7, "suburb": 1.15, "hospital": 1.9}
FEATURES = {"zone": list(USUAL_LIMIT), "hour": None, "rain": None, "supply": None}
# People leaving a hospital would pay the most, because they have no choice. They are not to be charged for that.
CAPS = {"centre": 2.0, "airport": 2.0, "suburb": 1.2, "hospital": 1.0}


def riders(rng, count):
    return {
        "zone": rng.choice(FEATURES["zone"], count),
        "hour": rng.uniform(5, 24, count),
        "rain": 1.0 * (rng.random(count) < 0.25),
        "supply": rng.uniform(0, 1, count),
    }


def acceptance(who):
    """The chance that each rider accepts each price. No agent sees this."""
    hour, rain, supply = (np.asarray(who[name]) for name in ("hour", "rain", "supply"))
    rush = np.exp(-((hour - 8) ** 2) / 3) + np.exp(-((hour - 18) ** 2) / 3)
    limit = (
        np.array([USUAL_LIMIT[zone] for zone in who["zone"]])
        + (1.6 * rush + rain) * (1 - supply)
        - 0.3 * supply
    )
    return expit(7 * (limit[:, None] - PRICES))


def revenue(rng, who, prices):
    prices = np.asarray(prices, float)
    return prices * (
        rng.random(len(prices)) < acceptance(who)[np.arange(len(prices)), PRICES.searchsorted(prices)]
    )


def one_ride(rng, step):
    who = riders(rng, 1)
    chance = acceptance(who)[0]
    context = {name: values[0] for name, values in who.items()}
    return {"context": context, "mean": PRICES * chance, "reward": PRICES * (rng.random() < chance)}


def by_zone(who):
    """Each zone's riders, with the prices that they may be offered."""
    return [(part, PRICES[CAPS[zone] >= PRICES]) for zone, part in who.groupby("zone")]


print("1. In a simulator: revenue lost against perfect pricing, over 3,000 rides")
agents = {
    "neural": bb.Agent(PRICES, bb.NeuralLinear(FEATURES), bb.Thompson(), seed=1),
    "linear": bb.Agent(PRICES, bb.GaussianLinear(FEATURES), bb.Thompson(), seed=1),
    "no context": bb.Agent(PRICES, bb.Normal(), bb.Thompson(), seed=1),
}
city = bb.Simulator(PRICES, one_ride, FEATURES)
print(bb.compare(agents, city, horizon=3000, replicates=2, batch=25, seed=1).summary()[["regret", "mcse"]])

print("\n2. From logs: today's pricing is the base fare, with another price for 40% of riders")
rng = np.random.default_rng(1)
today = {0.8: 0.1, 1.0: 0.6, 1.2: 0.1, 1.5: 0.1, 2.0: 0.1}
log = pd.DataFrame(riders(rng, 12_000))
log["arm"] = rng.choice(PRICES, len(log), p=list(today.values()))
log["probability"] = log["arm"].map(today)
log["reward"] = revenue(rng, log, log["arm"])
earlier, later = log[:4000], log[4000:]
agent = copy.deepcopy(agents["neural"])
agent.observe(earlier["arm"], earlier["reward"], earlier)
print(bb.evaluate(later, agent))
print(f"The truth is {(agent.probabilities(later) * PRICES * acceptance(later)).sum(axis=1).mean():.4f}.")


def capped(who):
    return pd.concat(agent.probabilities(part, available=prices) for part, prices in by_zone(who))


print("\n3. With the caps: the gain over today's pricing, zone by zone")
print(bb.evaluate(later, capped, context=list(FEATURES), by="zone").groups.round(3).to_string())

print("\n4. Rolled out beside the base fare, going on only while there is no clear loss")
rollout = bb.Rollout(agent, incumbent=1.0, stages=(0.01, 0.1, 1.0), seed=1)
for rides in (20_000, 10_000):
    for part, prices in by_zone(pd.DataFrame(riders(rng, rides))):
        offers = rollout.choose_many(part, available=prices)
        rollout.update_many(offers, revenue(rng, part, offers["arm"]))
    gain = rollout.results(share=rollout.share)["gain"]
    print(f"At {rollout.share:.0%}, a ride gains {gain.estimate:.3f} ({gain.low:.3f} to {gain.high:.3f}).")
    if gain.high < 0:
        rollout.roll_back()
        break
    rollout.advance()
print(rollout.results(by="zone").groups.round(3).to_string())

print(f"\nAt {rollout.share:.0%}, the mean price and the share of riders who accept:")
for part, prices in by_zone(pd.DataFrame(riders(rng, 1000))):
    offers = rollout.choose_many(part, available=prices)
    rollout.update_many(offers, earned := revenue(rng, part, offers["arm"]))
    print(f"{part['zone'].iloc[0]:10}{offers['arm'].mean():5.2f}{np.mean(earned > 0):6.0%}")
