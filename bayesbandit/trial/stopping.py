"""The stopping rules, in the order in which a look applies them. Comparisons are strict."""

import numpy as np

from bayesbandit.core.arrays import Floats, Mask
from bayesbandit.core.posterior import Posterior
from bayesbandit.trial.design import Design
from bayesbandit.trial.look_in_progress import LookInProgress, any_arm, count_arms
from bayesbandit.trial.predictive import predictive_probability
from bayesbandit.trial.sections import MarginRule, at_look
from bayesbandit.trial.state import Fate, Stop
from bayesbandit.trial.user_rules import custom_verdicts


def among_all(look: LookInProgress) -> None:
    """Without a control: drop unlikely arms, then stop for superiority or equivalence."""
    stopping, inferiority = look.design.stopping, look.design.inferiority(look.index)
    superiority, rows = at_look(stopping.superiority, look.index), look.open
    while rows.any():
        best = look.prob_best(rows)
        rows = look.drop(
            look.active & rows[:, None] & (best < inferiority), Fate.INFERIOR, "prob_best", best, inferiority
        )
    # A winner ends the other arms too, so it waits until they may be dropped.
    decidable = look.open & ~any_arm(look.active & ~look.droppable)
    _crown(look, look.active & (look.open & (count_arms(look.active) == 1))[:, None], "last")
    best = look.prob_best(look.open)
    _crown(
        look,
        look.active & (decidable & look.open)[:, None] & (best > superiority),
        "prob_best",
        best,
        superiority,
    )
    if (rule := stopping.equivalence) and (threshold := at_look(rule.probability, look.index)) < 1:
        asked = look.active & (decidable & look.open)[:, None]
        close = np.repeat(
            look.posterior.prob_range_below(asked, rule.margin)[:, None], asked.shape[1], axis=1
        )
        equivalent = asked & (look.note("prob_equivalent", close, asked) > threshold)
        look.declare(equivalent, Fate.EQUIVALENT, "prob_equivalent", close, threshold)
        look.stop[any_arm(equivalent)] = Stop.EQUIVALENCE
    if stopping.source:
        winners, losers = custom_verdicts(look)
        _crown(look, _strongest(look, winners, best), "custom")
        look.drop(losers & look.open[:, None], Fate.INFERIOR, "custom")
        _crown(look, look.active & (look.open & (count_arms(look.active) == 1))[:, None], "last")


def against_reference(look: LookInProgress) -> None:
    """Compare each arm with the control or, in a basket trial, with the fixed bar."""
    stopping, inferiority = look.design.stopping, look.design.inferiority(look.index)
    superiority, rows = at_look(stopping.superiority, look.index), look.open
    rule = "prob_better" if stopping.bar is None else "prob_beats_bar"
    better = np.zeros(look.active.shape)
    while rows.any():
        asked = look.others & rows[:, None]
        chance = (
            look.prob_benefit(asked, 0.0)
            if stopping.bar is None
            else prob_beats_bar(look.design, look.posterior)
        )
        better = np.where(asked, look.note(rule, chance, asked), better)
        superior = asked & (better > superiority)
        noninferior = _noninferior(look, asked & ~superior)
        look.drop(asked & ~noninferior & (better < inferiority), Fate.INFERIOR, rule, better, inferiority)
        look.declare(superior, Fate.SUPERIOR, rule, better, superiority)
        rows = _reward_winners(look, superior | noninferior, better)
    _drop_by_margins(look)
    if stopping.predictive and look.index + 1 < len(look.design.looks):
        _act_on_predictions(look, better)
    if stopping.source:
        winners, losers = custom_verdicts(look)
        look.drop(losers & look.others, Fate.INFERIOR, "custom")
        look.declare(winners & look.others, Fate.SUPERIOR, "custom")
        _reward_winners(look, winners & look.others, better)


def _crown(
    look: LookInProgress, winner: Mask, rule: str, evidence: Floats | None = None, threshold: float = np.nan
) -> None:
    if (rows := any_arm(winner)).any():
        beaten = look.active & ~winner & rows[:, None]
        look.declare(winner, Fate.SUPERIOR, rule, evidence, threshold)
        look.declare(beaten, Fate.INFERIOR, "beaten")
        look.remove(beaten)
        look.dropped |= beaten
        look.stop[rows] = Stop.SUPERIORITY


def prob_beats_bar(design: Design, posterior: Posterior) -> Floats:
    assert design.stopping.bar is not None
    below = posterior.cdf(design.stopping.bar)
    return 1 - below if design.sign > 0 else below


def _noninferior(look: LookInProgress, asked: Mask) -> Mask:
    if not (rule := look.design.stopping.noninferiority):
        return np.zeros_like(asked)
    chance = look.note("prob_noninferior", look.prob_benefit(asked, -rule.margin), asked)
    passing = asked & (chance > (threshold := at_look(rule.probability, look.index)))
    look.declare(passing, Fate.NONINFERIOR, "prob_noninferior", chance, threshold)
    return passing


def _reward_winners(look: LookInProgress, winners: Mask, better: Floats) -> Mask:
    """Stop, graduate or promote. Gives the replicates whose control changed."""
    rows, stopping = any_arm(winners), look.design.stopping
    if not rows.any():
        return rows
    if stopping.winner == "promote":
        old = look.is_control & rows[:, None]
        look.declare(old, Fate.INFERIOR, "beaten")
        look.remove(old)
        look.dropped |= old
        look.control[rows] = _strongest(look, winners, better).argmax(axis=1)[rows]
        return rows
    if stopping.winner == "graduate" or stopping.bar is not None:
        look.remove(winners)
    else:
        superior = any_arm(winners & (look.decision.verdict == Fate.SUPERIOR))
        look.stop[rows] = np.where(superior, Stop.SUPERIORITY, Stop.NONINFERIORITY)[rows]
    return np.zeros_like(rows)


def _strongest(look: LookInProgress, candidates: Mask, probability: Floats) -> Mask:
    """The candidate with the highest probability. Several can be all but certain; then the mean decides."""
    highest = probability.max(axis=1, where=candidates, initial=0, keepdims=True)
    level = candidates & (probability >= highest - 1e-6)
    pick = np.where(level, look.design.sign * look.posterior.mean(), -np.inf).argmax(axis=1)
    return np.asarray(candidates & (np.arange(candidates.shape[1]) == pick[:, None]))


def _drop_by_margins(look: LookInProgress) -> None:
    stopping = look.design.stopping
    if (rule := stopping.equivalence) and (asked := _subject_to(look, rule)).any():
        within = np.maximum(look.prob_benefit(asked, -rule.margin) - look.prob_benefit(asked, rule.margin), 0)
        threshold = at_look(rule.probability, look.index)
        look.note("prob_equivalent", within, asked)
        look.drop(asked & (within > threshold), Fate.EQUIVALENT, "prob_equivalent", within, threshold)
    if (rule := stopping.futility) and (asked := _subject_to(look, rule)).any():
        futile = look.note("prob_futile", 1 - look.prob_benefit(asked, rule.margin), asked)
        threshold = at_look(rule.probability, look.index)
        look.drop(asked & (futile > threshold), Fate.FUTILE, "prob_futile", futile, threshold)


def _subject_to(look: LookInProgress, rule: MarginRule) -> Mask:
    rows = look.open & (at_look(rule.probability, look.index) < 1)
    if rule.first_control_only:
        rows &= look.control == look.design.control_index
    return look.others & rows[:, None]


def _act_on_predictions(look: LookInProgress, better: Floats) -> None:
    rule = look.design.stopping.predictive
    assert rule is not None
    asked = look.others & look.open[:, None]
    chance = look.note("predictive", predictive_probability(look, asked, better), asked)
    success, futility = at_look(rule.success, look.index), at_look(rule.futility, look.index)
    look.drop(asked & (chance < futility), Fate.FUTILE, "predictive", chance, futility)
    look.declare(asked & (chance > success), Fate.SUPERIOR, "predictive", chance, success)
    _reward_winners(look, asked & (chance > success), better)
