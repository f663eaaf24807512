"""Regret experiments."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesbandit.bandit.agent import Agent
from bayesbandit.bandit.environments import Environment
from bayesbandit.bandit.experiment import BEST_PULLS, EARNED, REGRET, Experiment
from bayesbandit.core.arrays import Floats
from bayesbandit.core.checks import check_count
from bayesbandit.core.errors import InputError, suggest
from bayesbandit.core.runner import MOST_REPLICATES, Arrays, Runner
from bayesbandit.core.seeds import resolve_seed
from bayesbandit.core.streams import Streams

if TYPE_CHECKING:
    import pandas as pd


def compare(
    agents: Mapping[str, Agent],
    environment: Environment,
    horizon: int,
    replicates: int = 100,
    *,
    seed: int | None = None,
    batch: int = 1,
    workers: int | None = None,
    runner: Runner | None = None,
) -> "Runs":
    """Play copies of each agent for `horizon` steps, learning after each `batch` of choices.

    Copies start from what the agent has learned so far, and the agent itself is left as it is. The figures
    depend on `seed`, and neither on the agents' own seeds nor on the workers.
    """
    if (
        not isinstance(agents, Mapping)
        or not agents
        or not all(isinstance(a, Agent) for a in agents.values())
    ):
        raise InputError('Give the agents by name, such as {"thompson": agent}.')
    if not isinstance(environment, Environment):
        raise InputError(f"The environment must be one such as BernoulliArms, not {environment!r}.")
    horizon, replicates = (
        check_count("horizon", horizon, 10**10),
        check_count("replicates", replicates, MOST_REPLICATES),
    )
    batch, seed, experiments = check_count("batch", batch, 10**6), resolve_seed(seed), {}
    for name, agent in agents.items():
        with agent._lock:
            experiments[name] = Experiment.of(
                str(name), agent._player, agent._reader, environment, horizon, batch, seed
            )
    if len({experiment.player.sign for experiment in experiments.values()}) > 1:
        raise InputError("The agents must agree on whether higher or lower rewards are better.")
    runner = runner or Runner()
    runner = runner if workers is None else replace(runner, workers=workers)
    results = runner.run(list(experiments.values()), replicates)
    return Runs(experiments, dict(zip(experiments, results, strict=True)), horizon, replicates, seed)


@dataclass(frozen=True, eq=False, repr=False)
class Runs:
    """What `compare` found. Curves have a row for each of up to 200 steps, and a column for each agent."""

    experiments: dict[str, Experiment]
    results: dict[str, Arrays]
    horizon: int
    replicates: int
    seed: int

    def summary(self) -> "pd.DataFrame":
        """By agent: mean regret and its Monte Carlo standard error, mean total reward, and share of best pulls."""
        import pandas as pd

        regret = self.final_regret()
        columns = {
            "regret": regret.mean(),
            "mcse": regret.sem(),
            "reward": self._totals(EARNED).mean(),
            "best_share": self._totals(BEST_PULLS).mean() / self.horizon,
        }
        failed = pd.Series({name: result["failed_fits"].sum() for name, result in self.results.items()})
        return pd.DataFrame(columns | ({"failed_fits": failed} if failed.any() else {})).rename_axis("agent")

    def final_regret(self) -> "pd.DataFrame":
        """By replicate. A row's agents met the same luck, so their differences are paired."""
        return self._totals(REGRET)

    def regret(self) -> "pd.DataFrame":
        return self._curve(0)

    def mcse(self) -> "pd.DataFrame":
        """The Monte Carlo standard error of `regret`."""
        return ((self._curve(1) - self._curve(0) ** 2).clip(lower=0) / (self.replicates - 1 or np.nan)) ** 0.5

    def best_share(self) -> "pd.DataFrame":
        """The share of the pulls so far that went to a best arm."""
        pulls = self._curve(2)
        return pulls.div(pulls.index.to_numpy(), axis=0)

    def pulls(self) -> "pd.DataFrame":
        """Mean pulls by (agent, arm)."""
        import pandas as pd

        rows = {
            name: pd.Series(
                self.results[name]["pulls"].sum(axis=0) / self.replicates, experiment.player.roster.arms
            )
            for name, experiment in self.experiments.items()
        }
        return pd.DataFrame(rows).T.rename_axis(index="agent", columns="arm")

    def lai_robbins(self) -> "pd.Series[float] | None":
        """The asymptotic lower bound on regret by step, where the environment has one. Short runs can beat it."""
        import pandas as pd

        first = next(iter(self.experiments.values()))
        constant, steps = (
            first.environment.lai_robbins(first.player.sign),
            pd.Index(first.checkpoints, name="step"),
        )
        return (
            None
            if constant is None
            else pd.Series(constant * np.log(first.checkpoints), steps, name="Lai-Robbins")
        )

    def posteriors(self, name: str, replicate: int = 0) -> "pd.DataFrame":
        """One replicate played again: by step and arm, the posterior median, its 95% interval and the true mean.

        With contexts, all are taken at that step's context.
        """
        import pandas as pd

        if name not in self.experiments:
            raise InputError(f"There is no agent {name!r}. {suggest(name, self.experiments)}")
        experiment, tables = self.experiments[name], []
        replicate = check_count("replicate", replicate, self.replicates - 1, 0)
        player, batch = experiment.player.copies(Streams.of(self.seed, 1, replicate)), experiment.batch
        marks = np.minimum(-(-experiment.checkpoints // batch) * batch, self.horizon)
        for start, mean, reward, context in experiment.spans(player):
            done, end = 0, reward.shape[1]
            for stop in np.unique([*(marks[(marks > start) & (marks < start + end)] - start), end]).tolist():
                player.play(reward[:, done:stop], context[:, done:stop], start + done, batch)
                done, posterior = stop, player.describe(context[:, stop - 1] if context.shape[2] else None)
                if start + stop in marks:
                    columns: dict[str, Any] = {"step": start + stop, "arm": player.roster.arms}
                    columns |= {
                        key: posterior.quantile(p)[0]
                        for key, p in (("low", 0.025), ("median", 0.5), ("high", 0.975))
                    }
                    tables.append(pd.DataFrame(columns | {"truth": mean[0, stop - 1]})[player.roster.active])
        return pd.concat(tables, ignore_index=True)

    def __repr__(self) -> str:
        return f"{self.replicates:,} replicates of {self.horizon:,} steps, seed {self.seed}\n{self.summary()}"

    def _totals(self, column: int) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(
            {name: result["totals"][:, column] for name, result in self.results.items()}
        ).rename_axis("replicate")

    def _curve(self, row: int) -> "pd.DataFrame":
        import pandas as pd

        sums: dict[str, Floats] = {
            name: result["curves"][:, row].sum(axis=0) for name, result in self.results.items()
        }
        steps = pd.Index(next(iter(self.experiments.values())).checkpoints, name="step")
        return pd.DataFrame(sums, steps) / self.replicates
