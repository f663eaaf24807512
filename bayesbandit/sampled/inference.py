"""The fastest method that passes its check, for each data set: Laplace, Laplace in slices, then NUTS."""

from collections.abc import Callable, Iterator
from itertools import compress
from typing import Literal

import numpy as np

from bayesbandit.core.arrays import Floats, Ints, Mask
from bayesbandit.core.model import Effort
from bayesbandit.core.streams import Streams
from bayesbandit.sampled.batch import Batch
from bayesbandit.sampled.chains import nuts
from bayesbandit.sampled.fits import STANDARDS, Fit, Standard
from bayesbandit.sampled.importance import corrected, moment_matched
from bayesbandit.sampled.kernels import LANES
from bayesbandit.sampled.modes import Modes, find_modes, holding
from bayesbandit.sampled.nuts_chains import MOST_DENSE
from bayesbandit.sampled.program import Pivot
from bayesbandit.sampled.slices import Slices, bends, slice_along

type Method = Literal["auto", "laplace", "nuts"]
type Earlier = Callable[[int], tuple[Floats, Floats]]
"""Gives a data set's draws and weights at the last look."""

MOST_FOR_LAPLACE = 200
_BENT = 0.35
_OTHER_STARTS = 8


class Inference:
    """Fits a batch. Afterwards `invalid` and `improper` mark data sets that have no posterior to find."""

    def __init__(self, batch: Batch, start: Floats, streams: Streams, effort: Effort, method: Method) -> None:
        self.batch, self.start, self.streams, self.effort, self.method = batch, start, streams, effort, method
        self.standard = STANDARDS[effort]
        self.invalid, self.improper = np.zeros(len(start), bool), np.zeros(len(start), bool)
        self.left = np.ones(len(start), bool)
        """The data sets that no method has fitted yet."""
        self.centres = start.copy()
        # The search for a mode would only run down a funnel's neck, so its spread is held where it starts.
        self._held = [pivot.position for pivot in batch.program.pivots if pivot.parent]

    def fits(self, warm: Floats | None, earlier: Earlier | None) -> Iterator[Fit]:
        """`warm` holds the last look's modes."""
        modes = self._modes(warm)
        self.invalid = ~np.isfinite(modes.height)
        self.improper = ~self.invalid & ~modes.settled & self.batch.program.flat
        self.centres[modes.settled] = modes.centre[modes.settled]
        self.left = ~self.invalid & ~self.improper
        rivals = self._rival_modes(modes) if self.effort == "decision" else {}
        if self.method != "nuts" and self.batch.program.size <= MOST_FOR_LAPLACE:
            yield from self._laplace(modes, list(rivals))
        for position in np.flatnonzero(self.left & (self.method != "laplace")):
            starts, scale, is_warm = self._first_guess(int(position), modes, earlier)
            starts = np.vstack([starts[:1], *rivals.get(int(position), ()), starts[1:]])
            yield nuts(self.batch, int(position), starts, scale, is_warm, self.streams.part(3), self.standard)

    def _climb(self, which: Ints, starts: Floats) -> Modes:
        starts = np.where(holding(self._held, starts.shape[1]), self.start[which], starts)
        return find_modes(self.batch, which, starts, self._held)

    def _modes(self, warm: Floats | None) -> Modes:
        everyone, size = np.arange(len(self.start)), self.batch.program.size
        if size > MOST_FOR_LAPLACE:
            heights = self.batch.density(everyone, np.repeat(self.start[:, None], LANES, axis=1))[:, 0]
            roots = np.empty((len(everyone), 0, 0))
            return Modes(self.start, roots, heights, *np.zeros((2, len(everyone)), bool))
        modes = self._climb(everyone, self.start if warm is None else warm)
        if warm is not None:
            lost = np.flatnonzero(~modes.settled & (warm != self.start).any(axis=1))
            if len(lost):
                modes.put(lost, self._climb(lost, self.start[lost]))
        return modes

    def _laplace(self, modes: Modes, excluded: list[int]) -> Iterator[Fit]:
        pivots, allowed = self.batch.program.pivots, self.left.copy()
        # Slices along a mixture prior cross its modes; other second modes are beyond this method.
        allowed[excluded] &= any(pivot.mixture for pivot in pivots)
        likely = [pivot for pivot in pivots if pivot.parent or not pivot.element]
        bend = self._bends(modes, allowed, likely)
        # The long rounds of importance sampling are kept for the last way that there is to try.
        brief, elements = self.standard._replace(rounds=self.standard.rounds[:2]), len(likely) < len(pivots)
        if len(which := np.flatnonzero(allowed & modes.settled & (bend <= _BENT).all(axis=1))):
            plain = Slices.begun(modes.take(which), [])
            yield from self._corrected(which, plain, 0, brief if pivots else self.standard)
        yield from self._in_slices(
            modes, allowed & self.left, likely, bend, 1, brief if elements else self.standard
        )
        if elements and (allowed & self.left).any():
            bend = self._bends(modes, allowed & self.left, list(pivots))
            yield from self._in_slices(modes, allowed & self.left, list(pivots), bend, 6, self.standard)
        # With no mode there was no search for its rivals either, which a real decision must not go without.
        if self.effort == "simulation" and len(which := np.flatnonzero(self.left & modes.stuck)):
            matched = moment_matched(self.batch, which, modes.take(which), self.streams.part(7))
            yield from self._corrected(which, Slices.begun(matched, []), 8, self.standard)

    def _bends(self, modes: Modes, among: Mask, pivots: list[Pivot]) -> Floats:
        which, bend = np.flatnonzero(among), np.zeros((len(among), len(pivots)))
        bend[which] = bends(self.batch, which, modes.take(which), self.start[which], pivots, self._held)
        return bend

    def _in_slices(
        self, modes: Modes, among: Mask, pivots: list[Pivot], bend: Floats, part: int, standard: Standard
    ) -> Iterator[Fit]:
        """Along the pivots that bend each data set's posterior, or else the one that comes nearest to it."""
        chosen = (bend > _BENT) | (bend == bend.max(axis=1, keepdims=True, initial=0))
        for choice in np.unique(chosen[among], axis=0) if pivots else ():
            which = np.flatnonzero(among & (chosen == choice).all(axis=1))
            along = list(compress(pivots, choice))
            slices, whole = slice_along(
                self.batch, which, modes.take(which), self.start[which], along, standard.depth
            )
            if whole.any():
                yield from self._corrected(which[whole], slices.take(np.flatnonzero(whole)), part, standard)

    def _corrected(self, which: Ints, slices: Slices, part: int, standard: Standard) -> Iterator[Fit]:
        for fit in corrected(self.batch, which, slices, self.streams.part(part), standard):
            self.left[fit.which] = False
            yield fit

    def _rival_modes(self, modes: Modes) -> dict[int, list[Floats]]:
        """Importance weights cannot see a mode that no draw comes near, so search from scattered starts."""
        size, rivals = self.batch.program.size, {}
        for position in np.flatnonzero(modes.settled):
            centre, root = modes.centre[position], modes.root[position]
            noise = self.streams.part(2).generator(int(position)).normal(size=(_OTHER_STARTS, size))
            starts = self.start[position] + noise * np.maximum(np.abs(centre - self.start[position]), 1)
            starts[0] = 2 * self.start[position] - centre
            found = self._climb(np.full(_OTHER_STARTS, position), starts)
            found = found.take(np.flatnonzero(found.settled))
            distance = np.linalg.norm(np.linalg.solve(root, (found.centre - centre).T), axis=0)
            rival = (distance > 4) & (found.log_mass > modes.take(np.array([position])).log_mass - 8)
            if rival.any():
                rivals[int(position)] = list(found.centre[rival][:2])
        return rivals

    def _first_guess(
        self, position: int, modes: Modes, earlier: Earlier | None
    ) -> tuple[Floats, Floats, bool]:
        """Where four chains begin, their scale, and whether these come from the last look."""
        size, rng = self.batch.program.size, self.streams.part(4).generator(position)
        draws, weights = earlier(position) if earlier else (np.zeros((0, size)), np.zeros(0))
        if (used := weights > 0).sum() > 10 * min(size, MOST_DENSE):
            draws, weights = draws[used], weights[used] / weights.sum()
            centred = draws - weights @ draws
            if np.isfinite(scale := np.sqrt(weights @ centred**2)).all() and (scale > 0).all():
                if size <= MOST_DENSE:
                    scale = np.linalg.cholesky((centred.T * weights) @ centred + 1e-3 * np.diag(scale**2))
                return self._possible(position, draws[rng.choice(len(draws), LANES, p=weights)]), scale, True
        noise, root = rng.normal(size=(LANES, size)), modes.root[position]
        if modes.settled[position]:
            starts = self.centres[position] + noise @ root.T
            # A normal posterior would fall by size / 2. Much more, and its scale would mislead the chains.
            if np.median(self._heights(position, starts)) > modes.height[position] - size - 5:
                scale = root if size <= MOST_DENSE else np.linalg.norm(root, axis=1)
                return self._possible(position, starts), scale, False
        scale = np.eye(size) / 2 if size <= MOST_DENSE else np.full(size, 0.5)
        return self._possible(position, self.centres[position] + noise / 2), scale, False

    def _possible(self, position: int, starts: Floats) -> Floats:
        """Four of the likelier half, since a chain may never find its way back from far out."""
        heights = self._heights(position, starts)
        likelier = np.isfinite(heights) & (heights >= np.median(heights))
        return np.vstack([starts[likelier], self.centres[position]])[:4]

    def _heights(self, position: int, points: Floats) -> Floats:
        heights = self.batch.density(np.array([position]), points[None])[0]
        return np.where(np.isfinite(heights), heights, -np.inf)
