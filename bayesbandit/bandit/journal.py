"""An agent's decisions, kept in pages so that the oldest can be let go."""

import math
import secrets
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesbandit.conjugate.beliefs import CORRELATED, unpack
from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.core.errors import InputError
from bayesbandit.policies.base import Choices
from bayesbandit.policies.thompson import UNRESOLVED, independent_shares

ARM, PROBABILITY, REWARD = range(3)
_FIRST_PAGE, _LARGEST_PAGE = 16, 4096
_USUAL_HISTORY, _USUAL_BYTES = 1_000_000, 500_000_000


@dataclass(slots=True, eq=False)
class Page:
    """Consecutive decisions. Where a probability is NaN, it follows from that row's beliefs when asked for."""

    owner: str
    sign: int
    family: int
    first: int
    facts: Floats
    contexts: Floats
    beliefs: Floats
    """One row of working space, unless the policy leaves probabilities for later."""
    used: int = 0
    quick: int = 0
    """Rows that the agent's compiled step may write without asking for room."""

    def slots(self, ids: Ints) -> Ints:
        return np.asarray(self.facts[ids - self.first, ARM], np.int64)

    def probabilities(self, places: Ints) -> Floats:
        if len(later := places[np.isnan(self.facts[places, PROBABILITY])]):
            beliefs, chosen = self.beliefs[later], self.facts[later, ARM].astype(np.int64)
            # A batch without contexts has one set of beliefs throughout.
            fresh = np.append(
                True, (beliefs[1:].view(np.int64) != beliefs[:-1].view(np.int64)).any(axis=(1, 2))
            )
            chances = self._chances(beliefs[fresh])[np.cumsum(fresh) - 1, chosen]
            self.facts[later, PROBABILITY] = np.maximum(chances, UNRESOLVED)
        return np.asarray(self.facts[places, PROBABILITY])

    def probability(self, place: int) -> float:
        facts = self.facts[place]
        if math.isnan(facts[PROBABILITY]) and self.family != CORRELATED:
            beliefs = self.beliefs[place]
            shares = independent_shares(
                self.family, beliefs, ~np.isnan(beliefs[0]), float(self.sign), 1.0, 0.0
            )
            facts[PROBABILITY] = max(shares[0, int(facts[ARM])], UNRESOLVED)
        return float(
            self.probabilities(np.array([place]))[0] if math.isnan(facts[PROBABILITY]) else facts[PROBABILITY]
        )

    def _chances(self, beliefs: Floats) -> Floats:
        """P(best), of what the arms without a posterior left over."""
        posterior, offered = unpack(self.family, beliefs), ~np.isnan(beliefs[:, 0])
        if (proper := posterior.proper).all():
            return posterior.prob_best(offered, self.sign)
        left_over = np.mean(proper, axis=1, where=offered, keepdims=True)
        return np.asarray(left_over * posterior.prob_best(offered & proper, self.sign))


class Decision:
    """One choice. Hand it, or its `id`, to `Agent.update` when its reward is known."""

    __slots__ = ("_page", "arm", "id")

    def __init__(self, arm: Any, id: int, page: Page) -> None:
        self.arm, self.id, self._page = arm, id, page

    @property
    def probability(self) -> float:
        """The chance that this arm had when it was chosen, whatever has been learned since."""
        return self._page.probability(self.id - self._page.first)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Decision) and (self.id, self.arm) == (other.id, other.arm)

    def __hash__(self) -> int:
        return hash((self.id, self.arm))

    def __repr__(self) -> str:
        return f"Decision(arm={self.arm!r}, id={self.id})"


class Decisions(Sequence[Decision]):
    """Many choices, as arrays or one by one."""

    def __init__(self, names: Sequence[Any], page: Page, ids: Ints) -> None:
        self._names, self._page, self.ids = names, page, ids

    @property
    def arms(self) -> np.ndarray[Any, Any]:
        return np.take(np.array(self._names, object), self._page.slots(self.ids))

    @property
    def probabilities(self) -> Floats:
        return self._page.probabilities(self.ids - self._page.first)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, position: Any) -> Any:
        ids = self.ids[position]
        if ids.ndim:
            return Decisions(self._names, self._page, ids)
        return Decision(self._names[int(self._page.facts[ids - self._page.first, ARM])], int(ids), self._page)

    def __iter__(self) -> Iterator[Decision]:
        return (Decision(arm, id, self._page) for arm, id in zip(self.arms, self.ids.tolist(), strict=True))

    def __repr__(self) -> str:
        return f"<{len(self):,} decisions>"


class Journal:
    """The last `history` decisions. Ids count from 0."""

    def __init__(self, history: int | None, sign: int, inputs: int) -> None:
        self.given, self.history = history is not None, history or _USUAL_HISTORY
        self.last = Page(
            secrets.token_hex(8), sign, 0, 0, np.empty((0, 3)), np.empty((0, inputs)), np.empty((1, 0, 0))
        )
        self.pages = [self.last]

    @property
    def made(self) -> int:
        return self.last.first + self.last.used

    @property
    def oldest(self) -> int:
        return max(self.made - self.history, 0)

    def fit(self, bytes_a_decision: int) -> None:
        """Shorten a history that was not given, as far as the usual memory requires."""
        if not self.given:
            self.history = min(self.history, max(_USUAL_BYTES // bytes_a_decision, 1))

    def room(self, count: int, family: int, shape: tuple[int, ...], keep: bool) -> Page:
        """A page with room for this many decisions whose beliefs have this shape, and are to be kept or not."""
        last = self.last
        suits = (last.family, last.beliefs.shape[1:]) == (family, shape) and (
            not keep or len(last.beliefs) == len(last.facts)
        )
        if not suits or last.used + count > len(last.facts):
            size = max(count, min(max(2 * last.used, _FIRST_PAGE), _LARGEST_PAGE, 1 + self.history // 8))
            facts, contexts = np.full((size, 3), np.nan), np.empty((size, last.contexts.shape[1]))
            beliefs = np.zeros((size if keep else 1, *shape))
            self.last = Page(last.owner, last.sign, family, self.made, facts, contexts, beliefs)
            oldest = self.oldest
            self.pages = [
                *(page for page in self.pages if page.used and page.first + page.used > oldest),
                self.last,
            ]
        return self.last

    def extend(self, parts: Sequence[Choices], contexts: Floats) -> Ints:
        """Log one replicate's choices on one page, and give their ids."""
        if parts:
            keep = any(np.isnan(part.probability).any() for part in parts)
            page = self.room(len(contexts), parts[0].family, parts[0].beliefs.shape[2:], keep)
            page.contexts[page.used : page.used + len(contexts)] = contexts
            for part in parts:
                rows = slice(page.used, page.used + part.arm.shape[1])
                page.facts[rows, ARM], page.facts[rows, PROBABILITY] = part.arm[0], part.probability[0]
                if keep:
                    page.beliefs[rows] = part.beliefs[0]
                page.used = rows.stop
        return np.arange(self.made - len(contexts), self.made)

    def id_of(self, decision: object) -> int:
        if isinstance(decision, Decision):
            self._check_own(decision._page, [decision.id])
            return decision.id
        if (
            isinstance(decision, bool)
            or not isinstance(decision, int | np.integer)
            or not 0 <= decision < 2**63
        ):
            raise InputError(
                f"Give the decision that choose returned, or its id, not {decision!r}. "
                "For an outcome that this agent did not choose, use observe."
            )
        return int(decision)

    def ids_of(self, decisions: Any) -> Ints:
        if isinstance(decisions, Decisions):
            self._check_own(decisions._page, decisions.ids)
            return decisions.ids
        if getattr(getattr(decisions, "dtype", None), "kind", "") == "i" and decisions.ndim == 1:
            return np.asarray(decisions, np.int64)
        if isinstance(decisions, str) or not hasattr(decisions, "__iter__"):
            raise InputError(f"Give a list of decisions or of their ids, not {decisions!r}.")
        return np.array([self.id_of(decision) for decision in decisions], np.int64)

    def find(self, id: int) -> Page:
        if not 0 <= id < self.made:
            raise InputError(f"This agent has made no decision {id}.")
        if id < self.oldest:
            raise InputError(
                f"Decision {id} is older than the last {self.history:,}, which are all that this agent remembers. "
                "Give it a longer history, or use observe."
            )
        return self.pages[bisect_right(self.pages, id, key=lambda page: page.first) - 1]

    def by_page(self, ids: Ints) -> Iterator[tuple[Page, Ints, Ints]]:
        """Each page that holds some of these ids, their positions among the ids, and their places on the page."""
        if len(ids):
            if (page := self.find(int(ids.min()))) is self.find(int(ids.max())):
                yield page, np.arange(len(ids)), ids - page.first
                return
            order = np.argsort(ids, kind="stable")
            starts = np.searchsorted(ids[order], [page.first for page in self.pages[1:]])
            for page, positions in zip(self.pages, np.split(order, starts), strict=True):
                if len(positions):
                    yield page, positions, ids[positions] - page.first

    def read(self, ids: Ints, resolved: bool = False) -> tuple[Floats, Floats]:
        """Facts and contexts. Probabilities that were left for later stay NaN unless `resolved`."""
        facts, contexts = np.empty((len(ids), 3)), np.empty((len(ids), self.last.contexts.shape[1]))
        for page, positions, places in self.by_page(ids):
            if resolved:
                page.probabilities(places)
            facts[positions], contexts[positions] = page.facts[places], page.contexts[places]
        return facts, contexts

    def _check_own(self, page: Page, ids: Any) -> None:
        if page.owner != self.last.owner:
            raise InputError("That decision was made by another agent.")
        # Two agents that were restored from one file go on to give the same ids to different decisions.
        if len(ids) and page is not self.find(int(ids[0])):
            ids = np.asarray(ids)
            facts, contexts = self.read(ids)
            if (facts[:, ARM] != page.slots(ids)).any() or (
                contexts != page.contexts[ids - page.first]
            ).any():
                raise InputError("That decision was made by another copy of this agent, after they parted.")
