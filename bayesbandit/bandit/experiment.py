"""One agent's replicates in one environment, as a job for the runner."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bayesbandit.bandit.contexts import ContextReader
from bayesbandit.bandit.environments import Environment, World
from bayesbandit.bandit.learners import RowsLearner
from bayesbandit.bandit.player import Player
from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.core.errors import InputError, listed
from bayesbandit.core.jit import leaf
from bayesbandit.core.learner import Inputs
from bayesbandit.core.runner import Arrays
from bayesbandit.core.streams import Streams

REGRET, BEST_PULLS, EARNED = range(3)
_SPAN, _CHECKPOINTS = 1024, 200
_STEPS_A_CHUNK, _CELLS_A_SPAN, _STATE_BYTES = 200_000, 2_000_000, 200_000_000


@dataclass(frozen=True, eq=False)
class Experiment:
    label: str
    player: Player
    environment: Environment
    horizon: int
    batch: int
    seed: int
    inputs: Inputs

    @classmethod
    def of(
        cls,
        label: str,
        player: Player,
        reader: ContextReader,
        environment: Environment,
        horizon: int,
        batch: int,
        seed: int,
    ) -> "Experiment":
        """Checks that the agent and the environment have the same arms and features."""
        arms = player.roster.arms
        if {arm for arm, on in zip(arms, player.roster.active, strict=True) if on} != set(environment.arms):
            raise InputError(
                f"The agent {label!r} has the arms {listed(arms)}, but the environment has {listed(environment.arms)}."
            )
        wanted, offered = reader.inputs, environment.inputs
        if isinstance(player.learner, RowsLearner) and offered.named:
            sample = {
                name: np.resize(
                    offered.levels.get(name, 0), max(map(len, offered.levels.values()), default=1)
                )
                for name in offered.names
            }
            wanted = reader.many(sample)[1].inputs if wanted.names else wanted
        _translated(np.zeros((1, 1, len(offered.names))), offered, wanted)
        frozen = player.reading(wanted).copies(Streams.of(seed))
        return cls(label, frozen, environment, horizon, batch, seed, wanted)

    @property
    def checkpoints(self) -> Ints:
        return np.unique(np.ceil(np.linspace(0, self.horizon, _CHECKPOINTS + 1)[1:]).astype(np.int64))

    @property
    def compiles(self) -> bool:
        return self.player.learner.compiles

    @property
    def chunk_size(self) -> int:
        player = self.player
        width = len(player.roster.arms) + len(self.environment.inputs.one_hot_names)
        fitting = _CELLS_A_SPAN // (min(self.horizon, self._span) * width)
        held = _STATE_BYTES // (1 + sum(array.nbytes for array in player.state.values()))
        wanted = (
            player.learner.chunk_size
            if player.compiled is None
            else 5 * _STEPS_A_CHUNK // (self.horizon * max(width, 5))
        )
        return max(min(wanted, fitting, held), 1)

    def run(self, first: int, count: int) -> Arrays:
        """Totals by replicate, and curves summed over the chunk."""
        player, marks = self.player.copies(Streams.of(self.seed, count, first)), self.checkpoints
        benchmark = self.environment.benchmark(self.horizon, player.sign)
        against = -1 if benchmark is None else player.roster.arms.index(self.environment.arms[benchmark])
        totals, pulls = np.zeros((count, 3)), np.zeros((count, len(player.roster.arms)))
        curves = np.zeros((3, len(marks)))
        for start, mean, reward, context in self.spans(player):
            arms = player.play(reward, context, start, self.batch)
            _score(mean, reward, arms, player.sign, against, start, marks, totals, pulls, curves)
        return {
            "totals": totals,
            "pulls": pulls.sum(axis=0)[None],
            "curves": curves[None],
            "failed_fits": np.array([player.failed_fits]),
        }

    def spans(self, player: Player) -> Iterator[tuple[int, Floats, Floats, Floats]]:
        """The first step, means, rewards and contexts of each span, with arms and inputs as the agent has them."""
        environment, world = self.environment, World(player.streams, self.horizon)
        slots = {arm: slot for slot, arm in enumerate(environment.arms)}
        # A retired arm is never played, so any column will do for it.
        order = (
            slice(None)
            if player.roster.arms == environment.arms
            else [slots.get(arm, 0) for arm in player.roster.arms]
        )
        for start in range(0, self.horizon, self._span):
            shape = len(player.streams), min(self._span, self.horizon - start)
            rounds = environment.rounds(world, start, shape[1])
            mean, reward = (np.asarray(part, np.float64)[..., order] for part in rounds[:2])
            full = *shape, len(player.roster.arms)
            mean, reward = (
                np.broadcast_to(mean, full),
                reward if reward.shape == full else np.broadcast_to(reward, full),
            )
            context = (
                np.empty((*shape, 0))
                if rounds.context is None
                else np.broadcast_to(rounds.context, (*shape, len(environment.inputs.names)))
            )
            yield start, mean, reward, _translated(context, environment.inputs, self.inputs)

    @property
    def _span(self) -> int:
        return self.batch * -(-_SPAN // self.batch)


def _translated(context: Floats, offered: Inputs, wanted: Inputs) -> Floats:
    """An environment's contexts as an agent's. Names are matched where both have them, and otherwise counts."""
    if not wanted.names or wanted == offered:
        return context[..., : len(wanted.names)]
    if wanted.named and offered.named:
        if missing := [name for name in wanted.names if name not in offered.names]:
            raise InputError(
                f"The agent needs {listed(missing)}, but the environment gives {listed(offered.names) or 'none'}."
            )
        picked = context[..., [offered.names.index(name) for name in wanted.names]]
        for place, name in enumerate(wanted.names):
            if name in offered.levels or name in wanted.levels:
                if name not in offered.levels:
                    raise InputError(
                        f"The agent takes {name!r} as labels, but the environment gives numbers."
                    )
                reader = ContextReader(Inputs.of({name: wanted.levels.get(name)}))
                codes = reader.many({name: offered.levels[name]})[0][:, 0]
                picked[..., place] = codes[picked[..., place].astype(np.int64)]
        return picked
    if wanted.levels or len(wanted.names) != len(offered.one_hot_names):
        raise InputError(
            f"The agent needs {len(wanted.names)} features, but the environment has {len(offered.one_hot_names)}."
        )
    return offered.one_hot(context)


@leaf
def _score(
    mean: Floats,
    reward: Floats,
    arms: Ints,
    sign: int,
    against: int,
    start: int,
    marks: Ints,
    totals: Floats,
    pulls: Floats,
    curves: Floats,
) -> None:
    """Regret is the benchmark's mean less the played arm's. Curves sum it, its square, and the best pulls."""
    first_mark = 0
    while marks[first_mark] <= start:
        first_mark += 1
    for r in range(len(arms)):
        mark, regret, best_pulls, earned = (
            first_mark,
            totals[r, REGRET],
            totals[r, BEST_PULLS],
            totals[r, EARNED],
        )
        for n in range(arms.shape[1]):
            best, arm = sign * mean[r, n, max(against, 0)], arms[r, n]
            for other in range(mean.shape[2] if against < 0 else 0):
                best = max(best, sign * mean[r, n, other])
            gap = best - sign * mean[r, n, arm]
            regret, earned = regret + gap, earned + reward[r, n, arm]
            best_pulls += gap == 0 if against < 0 else arm == against
            pulls[r, arm] += 1
            if start + n + 1 == marks[mark]:
                curves[0, mark] += regret
                curves[1, mark] += regret**2
                curves[2, mark] += best_pulls
                mark += 1
        totals[r, REGRET], totals[r, BEST_PULLS], totals[r, EARNED] = regret, best_pulls, earned
