"""Where a trial stands between looks, and what one look decided."""

from dataclasses import dataclass
from enum import IntEnum

from bayesbandit.core.arrays import Floats, Ints, Mask, Replicated


class Fate(IntEnum):
    """What a rule declared about an arm. Ledgers store these values."""

    NONE = 0
    SUPERIOR = 1
    INFERIOR = 2
    EQUIVALENT = 3
    FUTILE = 4
    NONINFERIOR = 5


class Stop(IntEnum):
    """Why a trial ended. Where a fate ends it, the two have the same value."""

    RUNNING = 0
    SUPERIORITY = 1
    INFERIORITY = 2
    EQUIVALENCE = 3
    FUTILITY = 4
    NONINFERIORITY = 5
    MAX_SIZE = 6


@dataclass(frozen=True, eq=False)
class TrialState(Replicated):
    """Arrays are by (replicate, arm) or by replicate."""

    looks_taken: int
    active: Mask
    fate: Ints
    """The first fate that each arm met."""
    dropped: Mask
    """Arms that a rule removed, other than by graduating."""
    control: Ints
    """−1 without one."""
    shares: Floats
    """The probabilities with which the next participants are assigned; all 0 once the trial has ended."""
    stop: Ints
    selected: Ints
    """−1 until the trial ends, and where no arm can be selected."""


@dataclass(frozen=True, eq=False)
class Decision(Replicated):
    """What one look found, by (replicate, arm)."""

    ready: Mask
    """By replicate: whether rules were applied. They are not on a posterior that is improper or failed."""
    verdict: Ints
    """The fate met at this look."""
    rule: Ints
    """The position in `RULES` of the rule that gave the verdict."""
    evidence: Floats
    """The probability that it rests on."""
    threshold: Floats
    probabilities: dict[str, Floats]
    """Each probability that the rules asked for, as first computed; NaN for arms that it was not asked of."""


RULES = {
    "none": "",
    "prob_best": "P(best)",
    "prob_better": "P(better than the control)",
    "prob_beats_bar": "P(better than the bar)",
    "prob_equivalent": "P(equivalent)",
    "prob_futile": "P(benefit below the margin)",
    "prob_noninferior": "P(non-inferior)",
    "predictive": "P(superior at the last look)",
    "last": "it is the only arm left",
    "beaten": "another arm is superior",
    "custom": "the design's own stopping rule",
}
