"""Logged decisions, from an agent or from any table."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd

from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.core.errors import DataError
from bayesbandit.core.learner import Inputs
from bayesbandit.core.support import Support
from bayesbandit.core.table import Table, label_key, read_table
from bayesbandit.core.table_files import fold_header

AGENT_COLUMNS = ("id", "arm", "probability", "reward")
# Smaller propensities give weights whose squares overflow.
_LEAST_PROPENSITY = 1e-30
_ROUNDING = 1e-6
_MOST_LEVELS = 100
_WORDS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}


@dataclass(frozen=True, eq=False)
class Log:
    """Columns by name. A data frame's numbers are taken as they are; all else goes through the table reader."""

    source: Table | pd.DataFrame
    rows: Ints
    """The positions in use."""
    _parsed: dict[str, Floats] = field(default_factory=dict)

    @classmethod
    def read(cls, source: Any, wanted: Sequence[str]) -> Self:
        if isinstance(source, Mapping):
            try:
                source = pd.DataFrame(source)
            except (TypeError, ValueError) as error:
                raise DataError(f"The log's columns must be equally long: {error}") from None
        if not isinstance(source, pd.DataFrame | Table | str | os.PathLike):
            raise DataError(f"The log must be an agent, a DataFrame or a file's path, not {source!r:.60}.")
        source = source if isinstance(source, pd.DataFrame) else read_table(source, wanted)
        return cls(source, np.arange(len(source)))

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, name: str) -> bool:
        return fold_header(name) in map(fold_header, self.names)

    @property
    def names(self) -> tuple[str, ...]:
        return self.source.names if isinstance(self.source, Table) else tuple(map(str, self.source.columns))

    @property
    def is_an_agents(self) -> bool:
        return self.names[: len(AGENT_COLUMNS)] == AGENT_COLUMNS

    def rewarded(self, reward: str, pending: bool | None) -> tuple[Self, list[str]]:
        """The rows with rewards, and a note on any others. Blanks are `pending` by default in an agent's log."""
        known, notes = ~np.isnan(self.numbers(reward)), []
        if not (self.is_an_agents if pending is None else pending):
            mend = "Write 0 if there was none, or say that blank rewards are pending to leave their rows out."
            self.require(known, reward, f"the reward is missing. {mend}")
        elif not known.all():
            notes.append(
                f"{(~known).sum():,} decisions still wait for a reward and are left out, which is fair only if "
                "the wait does not depend on the reward."
            )
        if known.sum() < 2:
            raise DataError(f"The log needs at least two decisions with rewards, and has {known.sum()}.")
        return replace(self, rows=self.rows[known]), notes

    def numbers(self, name: str) -> Floats:
        """NaN where blank. Yes and no, or true and false, are 1 and 0."""
        if name not in self._parsed:
            self._parsed[name] = self._whole_column(name)
        return self._parsed[name][self.rows]

    def _whole_column(self, name: str) -> Floats:
        if (column := self._numeric(name)) is not None:
            return column
        table = self._table(name)
        if any(text.lower() in _WORDS for text in table.text(name)[:100]):
            codes, labels = table.labels(name)
            if all(label.lower() in _WORDS for label in labels):
                return np.array([*(_WORDS[label.lower()] for label in labels), np.nan])[codes]
        return table.numbers(name)

    def finite(self, name: str) -> Floats:
        values = self.numbers(name)
        self.require(~np.isnan(values), name, "the value is missing.")
        self.require(Support.REAL.holds(values), name, "the value must be a finite number.")
        return values

    def chances(self, name: str) -> Floats:
        values = self.finite(name)
        self.require((values >= 0) & (values <= 1 + _ROUNDING), name, "a probability must be from 0 to 1.")
        return np.minimum(values, 1)

    def propensities(self, name: str) -> Floats:
        values = self.numbers(name)
        unknown = "Without the chance that each logged arm had, the log cannot speak for another policy."
        self.require(~np.isnan(values), name, f"the propensity is missing. {unknown}")
        self.require((values >= 0) & (values <= 1 + _ROUNDING), name, "a propensity must be from 0 to 1.")
        self.require(
            values >= _LEAST_PROPENSITY, name, f"the propensity is zero, yet the arm was played. {unknown}"
        )
        return np.minimum(values, 1)

    def labels(self, name: str) -> tuple[Ints, tuple[str, ...]]:
        """Codes, and the labels that occur in the rows in use."""
        codes, labels = self._table(name).labels(name)
        self.require(codes[self.rows] >= 0, name, "the value is missing.")
        codes, used = pd.factorize(codes[self.rows])
        return codes, tuple(labels[code] for code in used)

    def slots(self, name: str, arms: Sequence[Any]) -> tuple[Ints, list[Any]]:
        """Each row's arm as a position among `arms`, to which any others in the log are added."""
        known = {label_key(arm): slot for slot, arm in enumerate(arms)}
        if len(known) < len(arms):
            raise DataError("The arms' names must differ in more than letter case and spaces.")
        # An arm may be named "none" or "NA", so only a blank is missing.
        codes, texts = pd.factorize(np.array(self._table(name).text(name), object)[self.rows])
        self.require(np.asarray(texts != "")[codes], name, "the arm is missing.")
        everyone = list(arms)
        for text in texts:
            if known.setdefault(label_key(text), len(everyone)) == len(everyone):
                everyone.append(text)
        return np.array([known[label_key(text)] for text in texts], np.int64)[codes], everyone

    def frame(self, names: Sequence[str], labels: Sequence[str] = ()) -> pd.DataFrame:
        """Columns for a policy to read: a data frame's own, or a file's as numbers and text."""
        if isinstance(self.source, pd.DataFrame):
            picked = self.source.iloc[self.rows, [self._place(name) for name in names]]
            return picked.set_axis(list(names), axis=1)
        columns = {
            name: self.numbers(name)
            if name not in labels and self.source.is_numeric(name)
            else np.array(self.source.text(name), object)[self.rows]
            for name in names
        }
        return pd.DataFrame(columns, index=range(len(self)))

    def encoded(self, names: Sequence[str], labels: Sequence[str]) -> Floats:
        """Numbers, and an indicator for each of a column's commonest labels."""
        parts = [np.empty((len(self), 0))]
        for name in names:
            if name not in labels and (self._numeric(name) is not None or self._table(name).is_numeric(name)):
                parts.append(self.finite(name)[:, None])
            else:
                codes = self.labels(name)[0]
                parts.append(codes[:, None] == np.argsort(-np.bincount(codes), kind="stable")[:_MOST_LEVELS])
        return np.hstack(parts)

    def require(self, holds: Mask, name: str, problem: str) -> None:
        if not holds.all():
            others = int((~holds).sum()) - 1
            self._refuse(
                int(holds.argmin()), name, problem + f" The same goes for {others:,} more." * (others > 0)
            )

    def _refuse(self, row: int, name: str, problem: str) -> NoReturn:
        self._table(name).refuse(int(self.rows[row]), name, problem)

    def _place(self, name: str) -> int:
        """Finds the column as the table reader would, by asking it about a row of positions."""
        places = Table("The log", self.names, tuple([str(place)] for place in range(len(self.names))), [1])
        return int(places.text(name)[0])

    def _numeric(self, name: str) -> Floats | None:
        if (
            isinstance(self.source, Table)
            or (column := self.source.iloc[:, self._place(name)]).dtype.kind not in "biuf"
        ):
            return None
        return np.asarray(column.to_numpy(np.float64, na_value=np.nan))

    def _table(self, name: str) -> Table:
        if isinstance(self.source, Table):
            return self.source
        return read_table(self.source.iloc[:, [self._place(name)]])


def context_columns(inputs: Inputs) -> list[str]:
    """The names under which an agent logs its inputs."""
    return [f"context_{name}" if name in AGENT_COLUMNS else name for name in inputs.names]
