"""Mixtures of features, against a slow simulator that follows the manual one participant at a time.

It shares no code with the package, and reads designs as plain dicts. Pass the number of trials; 1,500 by default.
"""

import sys

import numpy as np
from scipy import special

import bayesbandit as bb


def cdf(outcomes, kind, x):
    n = len(outcomes)
    if kind == "binary":
        return special.betainc(1 + outcomes.sum(), 1 + n - outcomes.sum(), np.clip(x, 0, 1))
    return special.stdtr(n - 1, (x - outcomes.mean()) / (outcomes.std(ddof=1) / n**0.5))


class Trial:
    def __init__(self, design, rng):
        self.design, self.rng, self.scenario = design, rng, design["scenarios"]["s"]
        self.kind, self.sign = design["outcome"]["kind"], 1 if design["outcome"]["better"] == "higher" else -1
        self.edges = np.linspace(*((0, 1) if self.kind == "binary" else (-3, 3)), 301)
        self.opens = dict.fromkeys(design["arms"], 0) | design.get("platform", {}).get("opens_after_look", {})
        self.active = [arm for arm in design["arms"] if not self.opens[arm]]
        self.control, self.fate, self.wrongly_equivalent = design.get("control"), {}, False
        self.people, self.clock = [], 0.0

    def outcomes(self, arm, among):
        since = max(self.opens[other] for other in among)
        return np.array([p["y"] for p in self.known if p["arm"] == arm and p["period"] >= since], float)

    def better(self, arm, margin=0.0):
        pair, middles = (arm, self.control), (self.edges[1:] + self.edges[:-1]) / 2
        mass = np.diff(cdf(self.outcomes(self.control, pair), self.kind, self.edges))
        below = mass @ cdf(self.outcomes(arm, pair), self.kind, middles + self.sign * margin)
        return 1 - below if self.sign > 0 else below

    def best(self):
        cdfs = np.array([cdf(self.outcomes(arm, self.active), self.kind, self.edges) for arm in self.active])
        behind = (cdfs[:, 1:] + cdfs[:, :-1]) / 2
        behind = behind if self.sign > 0 else 1 - behind
        chances = np.array([np.diff(c) @ np.delete(behind, i, 0).prod(axis=0) for i, c in enumerate(cdfs)])
        return dict(zip(self.active, chances / chances.sum(), strict=True))

    def shares(self, weights):
        allocation, count = self.design.get("allocation", {}), len(self.active)
        rule = allocation.get("control", "match") if self.control else "none"
        low, high = (
            np.full(count, allocation.get("min", 0.4 / count)),
            np.full(count, allocation.get("max", 1.0)),
        )
        if count == 1:
            return [1.0]
        if rule == "match":
            weights[self.control] = max(weight for arm, weight in weights.items() if arm != self.control)
        elif rule == "sqrt":
            place = self.active.index(self.control)
            low[place] = high[place] = 1 / (1 + (count - 1) ** 0.5)
        weight, small, large = np.array([weights[arm] for arm in self.active]) + 1e-12, -5.0, 35.0
        for _ in range(30):
            shares = np.clip(np.exp((small + large) / 2) * weight, low, high)
            small, large = ((small + large) / 2, large) if shares.sum() < 1 else (small, (small + large) / 2)
        return shares / shares.sum()

    def enrol(self, look, shares):
        """Until the look is due, and say whether it ever is."""
        looks, scenario, rng = self.design["looks"], self.scenario, self.rng
        size, bounds = looks.get("max") or looks["observed"][-1], np.cumsum(shares)
        target = (looks.get("observed") or looks.get("events") or looks["times"])[look]
        counted = [p["ready"] for p in self.people if p["counts"]]
        while True:
            due = sorted(counted)[target - 1] if len(counted) >= target else np.inf
            due = target if "times" in looks else due
            arrival = self.clock + (rng.exponential(1 / scenario["accrual"]) if "accrual" in scenario else 1)
            if len(self.people) == size or arrival > due + looks.get("lag", 0):
                break
            arm = self.active[np.searchsorted(bounds, rng.random() * bounds[-1])]
            mean = scenario["mean"][arm] + scenario.get("drift", 0) * (len(self.people) + 0.5) / size
            y = rng.random() < mean if self.kind == "binary" else rng.normal(mean, scenario["sd"])
            delay = scenario.get("delay", {"mean": 0, "sd": 0})
            variance = np.log1p((delay["sd"] / (delay["mean"] or 1)) ** 2)
            ready = arrival + delay["mean"] * rng.lognormal(-variance / 2, variance**0.5)
            lost = rng.random() < scenario.get("dropout", 0)
            counts = not lost and (y or "events" not in looks)
            self.people.append(
                {"arm": arm, "y": y, "period": look, "ready": ready, "lost": lost, "counts": counts}
            )
            self.clock, counted = arrival, counted + [ready] * bool(counts)
        self.time = due if due < np.inf else max(p["ready"] for p in self.people)
        self.clock = max(self.clock, self.time)  # A Poisson process has no memory.
        self.known = [p for p in self.people if p["ready"] <= self.time and not p["lost"]]
        return due < np.inf

    def meet(self, arm, fate, leaves=True):
        self.fate.setdefault(arm, fate)
        self.active = [other for other in self.active if other != arm or not leaves]

    def among_all(self, superiority, inferiority):
        while losers := [arm for arm, chance in self.best().items() if chance < inferiority]:
            for arm in losers:
                self.meet(arm, "inferior")
        leader = max(best := self.best(), key=best.get)
        if won := best[leader] > superiority:
            self.meet(leader, "superior")
        return won

    def against_control(self, superiority, inferiority):
        rules, truth = self.design["stopping"], self.scenario["mean"]
        while True:
            better = {arm: self.better(arm) for arm in self.active if arm != self.control}
            winners = {arm: "superior" for arm in better if better[arm] > superiority}
            for arm in sorted(better.keys() - winners.keys()):
                if (rule := rules.get("noninferiority")) and self.better(arm, -rule["margin"]) > rule[
                    "probability"
                ]:
                    winners[arm] = "noninferior"
                elif better[arm] < inferiority:
                    self.meet(arm, "inferior")
            for arm, fate in winners.items():
                self.meet(arm, fate, leaves=rules.get("winner") == "graduate")
            if winners and rules.get("winner", "stop") == "stop":
                return True
            if not winners or rules["winner"] != "promote":
                break
            self.meet(self.control, "inferior")
            self.control = max(winners, key=better.get)
        for arm in [arm for arm in self.active if arm != self.control]:
            rule = rules.get("equivalence")
            if (
                rule
                and self.better(arm, -rule["margin"]) - self.better(arm, rule["margin"]) > rule["probability"]
            ):
                self.meet(arm, "equivalent")
                self.wrongly_equivalent |= abs(truth[arm] - truth[self.control]) >= rule["margin"]
            elif (rule := rules.get("futility")) and 1 - self.better(arm, rule["margin"]) > rule[
                "probability"
            ]:
                self.meet(arm, "futile")
        return False

    def run(self):
        looks, rules = self.design["looks"], self.design["stopping"]
        count = len(looks.get("observed") or looks.get("events") or looks["times"])
        shares, stopped = self.shares(dict.fromkeys(self.active, 1)), False
        for look in range(count):
            held = self.enrol(look, shares) or look == count - 1
            held &= self.kind == "binary" or all(len(self.outcomes(a, self.active)) > 1 for a in self.active)
            if held:
                superiority = np.broadcast_to(rules["superiority"], count)[look]
                inferiority = (1 - superiority) / (1 if self.control else len(self.opens) - 1)
                decide = self.against_control if self.control else self.among_all
                stopped = decide(superiority, rules.get("inferiority", inferiority))
                if stopped := stopped or (len(self.active) == 1 and max(self.opens.values()) <= look):
                    break
            if opening := [arm for arm, after in self.opens.items() if after == look + 1]:
                self.active += opening
                shares = self.shares(dict.fromkeys(self.active, 1))
            elif held:
                power = self.design.get("allocation", {}).get("power", 0.5)
                shares = self.shares({arm: chance**power for arm, chance in self.best().items()})
        figures = {"mean_size": len(self.people), "prob_conclusive": stopped}
        figures |= {"mean_outcome": np.mean([p["y"] for p in self.people]), "mean_duration": self.time}
        figures["false_equivalence"] = self.wrongly_equivalent
        for arm in self.opens:
            figures[arm, "mean_size"] = sum(p["arm"] == arm for p in self.people)
            for fate in ("superior", "equivalent", "futile", "noninferior"):
                figures[arm, f"prob_{fate}"] = self.fate.get(arm) == fate
        return figures


def design(kind, better, scenario, **tables):
    outcome = {"kind": kind, "better": better}
    return {"arms": list(scenario["mean"]), "outcome": outcome, "scenarios": {"s": scenario}, **tables}


CALENDAR = {"accrual": 12, "delay": {"mean": 3, "sd": 2}, "dropout": 0.15}
DESIGNS = {
    "platform, promote, calendar, dropout, drift": design(
        "binary",
        "lower",
        {"mean": {"A": 0.5, "B": 0.3, "C": 0.17, "D": 0.22}, "drift": 0.1, **CALENDAR},
        control="A",
        looks={"observed": [80, 160, 240, 320, 360]},
        platform={"opens_after_look": {"D": 2}},
        stopping={
            "superiority": 0.95,
            "winner": "promote",
            "equivalence": {"probability": 0.6, "margin": 0.12},
        },
    ),
    "non-inferiority, lower is better, graduate, lag": design(
        "normal",
        "lower",
        {"mean": {"A": 0, "B": 0.1, "C": 0.4}, "sd": 1},
        control="A",
        looks={"observed": [90, 180, 270], "lag": 110},
        allocation={"control": "sqrt", "power": 1},
        stopping={
            "superiority": 0.99,
            "winner": "graduate",
            "noninferiority": {"probability": 0.95, "margin": 0.4},
        },
    ),
    "events, thresholds by look, futility, dropout": design(
        "binary",
        "lower",
        {"mean": {"A": 0.35, "B": 0.3, "C": 0.2}, **CALENDAR},
        control="A",
        looks={"events": [25, 50, 70, 90], "max": 300},
        allocation={"control": "none", "min": 0.1, "max": 0.6},
        stopping={"superiority": [0.999, 0.99, 0.98, 0.97], "futility": {"probability": 0.8, "margin": 0.05}},
    ),
    "platform by date, graduate": design(
        "normal",
        "higher",
        {"mean": {"A": 0, "B": 0.7, "C": 0, "D": 0.5}, "sd": 1, "drift": -0.5, **CALENDAR},
        control="A",
        looks={"times": [8, 16, 24, 32], "max": 320},
        platform={"opens_after_look": {"C": 1, "D": 2}},
        stopping={"superiority": 0.97, "winner": "graduate"},
    ),
    "no control, drift, lag": design(
        "normal",
        "higher",
        {"mean": {"A": 0, "B": 0.2, "C": 0.3}, "sd": 1, "drift": 0.8},
        looks={"observed": [60, 120, 180, 240], "lag": 25},
        allocation={"power": 1, "min": 0.05},
        stopping={"superiority": 0.96},
    ),
}

if __name__ == "__main__":
    count, rng = int(sys.argv[1]) if len(sys.argv) > 1 else 1500, np.random.default_rng(1)
    for name, settings in DESIGNS.items():
        plain = [Trial(settings, rng).run() for _ in range(count)]
        ours, gaps = bb.simulate(bb.Design(**settings), 40_000, 1, scenario="s", workers=1)["s"], []
        for key in plain[0]:
            figure = ours["arms"][key[0]][key[1]] if isinstance(key, tuple) else ours[key]
            values = np.array([trial[key] for trial in plain], float)
            if figure and (error := np.hypot(figure.mcse, max(values.std(), 200 * figure.mcse) / count**0.5)):
                gaps.append(
                    (abs(figure.estimate - values.mean()) / error, key, figure.estimate, values.mean())
                )
        gap, key, estimate, expected = max(gaps, key=lambda row: row[0])
        print(
            f"{name}: at most {gap:.1f} standard errors apart ({key}: {estimate:.4g}, plain {expected:.4g})"
        )
