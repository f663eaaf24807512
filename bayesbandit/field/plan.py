"""Planning a season."""

import os
import re
from typing import TYPE_CHECKING

import numpy as np

from bayesbandit.core.errors import DataError, DesignError, listed
from bayesbandit.core.seeds import Purpose, resolve_seed
from bayesbandit.field.allocation import allocate, copies_by_site
from bayesbandit.field.analysis import FieldAnalysis, fit_harvest, generator
from bayesbandit.field.book import SeasonPlan
from bayesbandit.field.harvest import Harvest
from bayesbandit.field.layout import lay_out
from bayesbandit.field.names import name_key
from bayesbandit.field.offer import Offer
from bayesbandit.field.own_model import resolve_own
from bayesbandit.field.reading import HarvestSource, read_harvest
from bayesbandit.field.scores import site_scores
from bayesbandit.field.season import Season
from bayesbandit.field.selection import Criteria, Selection, sign_of, top_count

if TYPE_CHECKING:
    from bayesbandit.sampled.model import SampledModel

_OPTION = re.compile(r"(?<= )--(trait|entry|site|year|trial|rep|block|row|col|missing)\b")


def plan_season(
    season: Season | str | os.PathLike[str],
    history: "HarvestSource | None" = None,
    *,
    seed: int | None = None,
) -> SeasonPlan:
    """Choose the entries for each site, and randomise the fields. `history` and `seed` replace the season's."""
    season = season if isinstance(season, Season) else Season.from_file(season)
    seed = resolve_seed(season.seed if seed is None else seed)
    history = season.history if history is None else history
    first_season = isinstance(history, list | tuple) and not history
    own, covariates = resolve_own(season.model.source)
    try:
        harvest = (
            None if first_season else read_harvest(history, season.columns, season.model.spatial, covariates)
        )
    except DataError as error:
        raise DataError(_OPTION.sub(r"`\1` under [columns]", str(error))) from None
    offer, allocation = Offer.of(season, harvest), season.allocation
    top_count(allocation.top, len(offer.names))
    analysis = _analyse_history(season, offer, harvest, own, seed) if harvest else None
    rng, scores = generator(seed, Purpose.ASSIGNMENT), None
    if analysis and allocation.rule != "equal":
        most, trials = int(copies_by_site(season, offer).max()), len(analysis.harvest.trial_names)
        scores = site_scores(
            analysis.posterior,
            allocation,
            sign_of(season.better),
            offer.code,
            offer.site_code,
            most,
            trials,
            rng,
        )
    copies = allocate(season, offer, scores, rng)
    layouts = {
        name: lay_out(site, copies[field], offer.is_check[field], generator(seed, Purpose.ASSIGNMENT, field))
        for field, (name, site) in enumerate(zip(offer.site_names, season.sites.values(), strict=True))
    }
    return SeasonPlan(season, offer, layouts, analysis, seed)


def _analyse_history(
    season: Season, offer: Offer, harvest: Harvest, own: "SampledModel | None", seed: int
) -> FieldAnalysis:
    this_year = [
        code for code, year in enumerate(harvest.labels["year"]) if name_key(year) == name_key(season.year)
    ]
    if repeated := np.intersect1d(
        harvest.codes["site"][np.isin(harvest.codes["year"], this_year)], offer.site_code
    ).tolist():
        raise DesignError(
            f"year: the history already has {season.year} at {listed(harvest.sites[site] for site in repeated)}, "
            "and the two harvests would be read as one trial. Name the coming season."
        )
    tested = np.array(offer.names)[offer.code >= 0].tolist()
    top = season.allocation.top
    criteria = Criteria(
        better=season.better,
        checks=np.array(offer.names)[(offer.code >= 0) & offer.is_check.any(axis=0)].tolist(),
        on_offer=tested,
        top=min(top, len(tested)) if top and tested else None,
        risk=season.allocation.risk,
    )
    # With one variance for all entries, none could be seen to be riskier than another.
    guarded = season.allocation.goal == "yield" and "stability" not in season.model.model_fields_set
    options = (
        season.model.model_copy(update={"stability": True})
        if guarded and not season.model.source
        else season.model
    )
    terms, posterior = fit_harvest(harvest, options, own, seed)
    return FieldAnalysis(harvest, terms, posterior, Selection.among(harvest, criteria), seed)
