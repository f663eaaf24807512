"""From contexts as users give them to checked arrays by (row, input)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesbandit.core.arrays import Floats
from bayesbandit.core.errors import DataError, listed, suggest
from bayesbandit.core.learner import Inputs
from bayesbandit.core.support import LARGEST_OUTCOME, Support
from bayesbandit.core.table import MISSING, label_key

_PLAIN_NUMBERS = frozenset({float, int, bool, np.float64, np.int64})


@dataclass(frozen=True)
class ContextReader:
    """Reading gives the reader to use from then on, which may know more names or labels.

    A model that was given only a count takes its names from the first context that has some, so that a later
    table with its columns in another order is still read rightly.
    """

    inputs: Inputs
    grows: bool = False
    """Whether labels are taken as they come, without being declared."""

    def plain(self, context: Any) -> list[Any] | None:
        """A short cut to one context's values, among which there may be NaN. None if it needs a closer look."""
        try:
            if type(context) is not list:
                if type(context) is not dict:
                    # A row of a DataFrame, as a Series or as a table.
                    keys, (row,) = context.keys().tolist(), np.atleast_2d(context.to_numpy(object)).tolist()
                    if len(context := dict(zip(keys, row, strict=True))) < len(keys):
                        return None
                context = [context[name] for name in self.inputs.names]
            values = list(context)
            for place, codes in self._label_codes:
                values[place] = codes[str(values[place])]
        except (LookupError, AttributeError, TypeError, ValueError):
            return None
        sound = len(values) == len(self.inputs.names) > 0 and _PLAIN_NUMBERS.issuperset(map(type, values))
        return values if sound and -LARGEST_OUTCOME <= min(values) <= max(values) <= LARGEST_OUTCOME else None

    def one(self, context: Any) -> tuple[Floats, Self]:
        if context is None:
            return self.many(None, 1)
        if (values := self.plain(context)) is not None and not math.isnan(sum(values)):
            return np.array([values], np.float64), self
        if _is_named_row(type(context)):
            return self.many([context], 1)
        context = _unmasked(context)
        if hasattr(context, "columns") or np.ndim(np.asarray(context, object)) > 1:
            return self.many(context, 1)
        return self.many([context if np.ndim(np.asarray(context, object)) else [context]], 1)

    def any(self, contexts: Any, count: int | None = None) -> tuple[Floats, Self]:
        """A table of contexts, or a single one."""
        if contexts is None:
            return self.many(None, 1 if count is None else count)
        if isinstance(contexts, Mapping):
            single = not any(np.ndim(np.asarray(value, object)) for value in contexts.values())
        elif isinstance(contexts, list | tuple):
            flat = len(contexts) > 0 and np.isscalar(contexts[0]) and len(self.inputs.names) > 1
            single = flat or _is_named_row(type(contexts))
        else:
            single = np.ndim(contexts) == 0 or (np.ndim(contexts) == 1 and len(self.inputs.names) > 1)
        return self.one(contexts) if single and count in (None, 1) else self.many(contexts, count)

    def many(self, contexts: Any, count: int | None = None) -> tuple[Floats, Self]:
        names = self.inputs.names
        if contexts is None:
            if names:
                raise DataError(f"This agent's model needs a context with {self._wanted}.")
            return np.empty((count or 0, 0)), self
        if not names:
            raise DataError("This agent's model takes no context. Use one that does, such as GaussianLinear.")
        if isinstance(contexts, list | tuple) and any(map(_is_named_row, kinds := set(map(type, contexts)))):
            if not all(map(_is_named_row, kinds)):
                raise DataError("Give all the contexts with names, or all without.")
            rows = [row._asdict() if hasattr(row, "_asdict") else row for row in contexts]
            contexts = {name: [row.get(name) for row in rows] for name in rows[0].keys()}  # noqa: SIM118 - a Series
        if hasattr(contexts, "columns") or isinstance(contexts, Mapping):
            values, reader = self._by_name(contexts)
        else:
            values, reader = self._by_position(contexts)
        if count is not None and len(values) != count:
            raise DataError(
                f"There are {len(values):,} contexts where {count:,} {'is' if count == 1 else 'are'} needed."
            )
        if len(values) and not (values.max() <= LARGEST_OUTCOME and values.min() >= -LARGEST_OUTCOME):
            row, column = np.argwhere(~Support.REAL.holds(values))[0]
            where = f" in row {row}" if len(values) > 1 else ""
            name = reader.inputs.names[column]
            raise DataError(
                f"The context's {name!r}{where} must be a finite number, not {values[row, column]}."
            )
        return values, reader

    def table(self, values: Floats) -> dict[str, Any]:
        """Columns as the user gave them."""
        levels = self.inputs.levels
        return {
            name: np.array(levels[name], object)[column.astype(np.int64)] if name in levels else column
            for name, column in self.inputs.columns(values).items()
        }

    @cached_property
    def _label_codes(self) -> list[tuple[int, dict[str, int]]]:
        return [
            (self.inputs.names.index(name), {label: code for code, label in enumerate(labels)})
            for name, labels in self.inputs.levels.items()
        ]

    @property
    def _wanted(self) -> str:
        return listed(self.inputs.names) if self.inputs.named else f"{len(self.inputs.names)} numbers"

    def _by_position(self, contexts: Any) -> tuple[Floats, Self]:
        width, labelled = len(self.inputs.names), bool(self.inputs.levels or self.grows)
        values = np.asarray(contexts, object) if labelled else as_numbers(contexts, "A context")
        values = values.reshape(-1, width) if values.ndim == 1 and (width == 1 or not len(values)) else values
        if values.ndim != 2 or values.shape[1] != width:
            raise DataError(
                f"Each context needs {self._wanted}, in a row of its own, but the shape is {values.shape}."
            )
        return self._from_columns(list(values.T)) if labelled else (values, self)

    def _by_name(self, table: Any) -> tuple[Floats, Self]:
        keys = {str(key): key for key in table}
        reader = self
        if not self.inputs.named and not keys.keys() >= set(self.inputs.names):
            if len(keys) != len(self.inputs.names):
                raise DataError(f"Each context needs {self._wanted}, not {len(keys)}.")
            reader = replace(self, inputs=Inputs(tuple(keys)))
        for name in reader.inputs.names:
            if name not in keys:
                raise DataError(
                    f"The context has no {name!r}. It needs {reader._wanted}, and has {listed(keys)}."
                )
        return reader._from_columns(
            [
                np.asarray(table[keys[name]], object)
                if isinstance(table[keys[name]], list | tuple)
                else np.asarray(table[keys[name]])
                for name in reader.inputs.names
            ]
        )

    def _from_columns(self, columns: list[Any]) -> tuple[Floats, Self]:
        levels = dict(self.inputs.levels)
        values = np.empty((len(columns[0]) if columns[0].ndim else 0, len(columns)))
        for place, (name, column) in enumerate(zip(self.inputs.names, columns, strict=True)):
            if column.shape != (len(values),):
                raise DataError(f"The contexts need one value of {name!r} in each row.")
            if name in levels or (self.grows and len(column) and isinstance(column[0], str)):
                values[:, place], levels[name] = self._codes(name, column.tolist(), levels.get(name, ()))
            elif len(column) and isinstance(column[0], str):
                raise DataError(
                    f"The context's {name!r} must be given as numbers, not as {str(column[0])!r:.40}. "
                    f"If it holds labels, list them in the model: features={{{name!r}: [...]}}."
                )
            else:
                values[:, place] = as_numbers(column, f"The context's {name!r}")
        return values, self if levels == self.inputs.levels else replace(
            self, inputs=replace(self.inputs, levels=levels)
        )

    def _codes(
        self, name: str, labels: list[Any], levels: tuple[str, ...]
    ) -> tuple[list[int], tuple[str, ...]]:
        texts, exact = list(map(str, labels)), {label: code for code, label in enumerate(levels)}
        if unknown := [text for text in dict.fromkeys(texts) if text not in exact]:
            known = {label_key(label): code for label, code in exact.items()}
            for text in unknown:
                if (key := label_key(text)) not in known:
                    if key in MISSING or text in ("None", "<NA>"):
                        raise DataError(f"The context's {name!r} is missing in row {texts.index(text)}.")
                    if not self.grows:
                        raise DataError(f"{text!r} is not a known label of {name}. {suggest(text, levels)}")
                    known[key], levels = len(levels), (*levels, text)
                exact[text] = known[key]
        return [exact[text] for text in texts], levels


def _is_named_row(kind: type) -> bool:
    """A dict, a Series or a named tuple, which must not be read by position."""
    return hasattr(kind, "_asdict") or (hasattr(kind, "keys") and not hasattr(kind, "columns"))


def _unmasked(values: Any) -> Any:
    """None where a masked array has a gap. NumPy would read the number that lies under the mask."""
    return values.tolist() if hasattr(values, "filled") else values


def as_numbers(values: Any, what: str) -> Floats:
    """Numbers, with NaN for None. Text is refused even where it spells a number."""
    try:
        array = np.asarray(_unmasked(values))
        if array.dtype.kind in "biuf" or (
            array.dtype.kind == "O"
            and not any(issubclass(kind, str | bytes) for kind in set(map(type, array.flat)))
        ):
            return np.asarray(array, np.float64)
    except (TypeError, ValueError, OverflowError):
        pass
    raise DataError(f"{what} must be given as numbers, not as {f'{values!r:.60}'}.")
