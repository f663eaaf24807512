"""An agent's posterior and log, with its arms' names."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, cast

import numpy as np

from bayesbandit.bandit.contexts import ContextReader
from bayesbandit.bandit.journal import ARM, PROBABILITY, REWARD, Journal
from bayesbandit.bandit.learners import RowsLearner
from bayesbandit.bandit.player import Player
from bayesbandit.bandit.roster import Arm
from bayesbandit.conjugate.online import TallyLearner
from bayesbandit.core.arrays import Floats, Mask
from bayesbandit.core.data import Rows
from bayesbandit.core.learner import Learner, State
from bayesbandit.core.model import Model
from bayesbandit.core.posterior import Posterior
from bayesbandit.core.seeds import Purpose
from bayesbandit.core.streams import Streams
from bayesbandit.fitting.labelled import ArmPosterior

if TYPE_CHECKING:
    import pandas as pd
    from xarray import DataTree


@dataclass(frozen=True, eq=False, repr=False)
class AgentPosterior(ArmPosterior):
    """Retired arms keep their posterior, but take no part in comparisons."""

    active: Mask = field(kw_only=True)

    @property
    def _everyone(self) -> Mask:
        return self.active[None].copy()

    def _once_proper(self, chance: Floats) -> Floats:
        return np.where(self.arrays.proper[0, self.active].all(), chance, np.nan)


@dataclass(frozen=True)
class _Exporter:
    """Stands in for the model, of which a labelled posterior asks only this."""

    learner: Learner
    state: State

    def to_arviz(self, posterior: Posterior, rows: Rows, streams: Streams, draws: int) -> "DataTree":
        rows = Rows(rows.arm, rows.outcome, rows.columns, rows.levels | {"arm": tuple(map(str, rows.arms))})
        return self.learner.export(self.state, posterior, rows, streams, draws)


def labelled(player: Player, context: Floats | None) -> AgentPosterior:
    """The posterior as it stands, which later rewards leave alone."""
    learner, state = player.learner, player.state
    rows = learner.rows(state) if isinstance(learner, RowsLearner) else None
    arrays = player.describe(context)
    # Those learners' posteriors hold all that an export needs.
    if not isinstance(learner, TallyLearner | RowsLearner):
        state = {name: array.copy() for name, array in state.items()}
    streams = player.streams.at(Purpose.INFERENCE, player.learned).part(3)
    arms, model = cast(tuple[str, ...], player.roster.arms), cast(Model, _Exporter(learner, state))
    return AgentPosterior(arms, model, arrays, rows, streams, player.sign, active=player.roster.active)


def log_table(journal: Journal, arms: tuple[Arm, ...], reader: ContextReader) -> "pd.DataFrame":
    import pandas as pd

    ids = np.arange(journal.oldest, journal.made)
    facts, contexts = journal.read(ids, resolved=True)
    chosen = pd.Index(arms)[facts[:, ARM].astype(np.int64)]
    columns = {"id": ids, "arm": chosen, "probability": facts[:, PROBABILITY], "reward": facts[:, REWARD]}
    for name, values in reader.table(contexts).items():
        columns[f"context_{name}" if name in columns else name] = values
    return pd.DataFrame(columns)
