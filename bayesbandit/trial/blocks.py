"""Stratified permuted blocks over many trials."""

import numpy as np

from bayesbandit.core.arrays import Floats, Ints
from bayesbandit.core.assignment import block_chances
from bayesbandit.core.jit import inlined, kernel

_block_chances = inlined(block_chances)


@kernel
def assign_in_blocks(
    shares: Floats,
    uniform: Floats,
    stratum: Ints,
    first: Ints,
    last: Ints,
    size: int,
    owed: Floats,
    placed: Ints,
) -> Ints:
    """Arms for each trial's participants `first` to `last`. Updates `owed` and `placed`, by (trial, stratum)."""
    arm, chances = np.zeros(uniform.shape, np.int16), np.empty(shares.shape[1])
    for trial in range(len(shares)):
        share, debts = shares[trial], owed[trial]
        for participant in range(first[trial], last[trial]):
            group = stratum[trial, participant]
            _block_chances(share, debts[group], size - placed[trial, group], chances)
            chosen, below = 0, 0.0
            for index in range(len(chances)):
                if chances[index] > 0 and uniform[trial, participant] >= below:
                    chosen = index
                below += chances[index]
                debts[group, index] += share[index]
            debts[group, chosen] -= 1
            placed[trial, group] = placed[trial, group] + 1 if placed[trial, group] + 1 < size else 0
            arm[trial, participant] = chosen
    return arm
