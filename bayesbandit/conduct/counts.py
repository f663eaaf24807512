"""Counts of participants over all arms. Each entry that changes them holds the new ones, so none needs a search."""

from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

if TYPE_CHECKING:
    from bayesbandit.conduct.ledger import Pages
    from bayesbandit.core.arrays import Mask

NEWS_KINDS = ("outcome", "correction", "withdrawal")
"""The kinds of entry that hold counts."""


class Counts(NamedTuple):
    observed: int = 0
    events: int = 0
    """Outcomes of 1 or, for survival, statuses of 1."""
    withdrawn: int = 0
    withdrawn_unobserved: int = 0
    withdrawn_without_event: int = 0

    @classmethod
    def of(cls, known: "Mask | bool", event: "Mask | bool", withdrawn: "Mask | bool") -> Self:
        """Of many participants, or of one."""
        parts = known, event, withdrawn, withdrawn > known, withdrawn > event
        return cls(*(int(part if isinstance(part, bool) else np.count_nonzero(part)) for part in parts))

    @classmethod
    def latest(cls, pages: "Pages") -> Self:
        return cls(*entry.body["counts"]) if (entry := pages.latest(*NEWS_KINDS)) else cls()

    def replacing(self, old: "Counts", new: "Counts") -> Self:
        """With one participant's part changed."""
        return type(self)(
            *(total - before + after for total, before, after in zip(self, old, new, strict=True))
        )
