"""The season's names, matched with the history's."""

from dataclasses import dataclass

import numpy as np

from bayesbandit.core.arrays import Ints, Mask
from bayesbandit.core.errors import DesignError, InputError, listed, suggest
from bayesbandit.field.harvest import Harvest
from bayesbandit.field.names import name_key, positions
from bayesbandit.field.season import Season

_MOST_CHOICES = 2_000_000


@dataclass(frozen=True, eq=False)
class Offer:
    """The entries that a season may grow. Matrices are by (site, entry)."""

    names: tuple[str, ...]
    code: Ints
    """Each entry's place in the history, or −1."""
    is_new: Mask
    returning: Mask
    """Grown last season."""
    is_check: Mask
    excluded: Mask
    seed: dict[int, int]
    site_names: tuple[str, ...]
    site_code: Ints
    filler: str | None
    filler_seed: int | None

    @classmethod
    def of(cls, season: Season, harvest: Harvest | None) -> "Offer":
        tested = harvest.entries if harvest else ()
        known = {name_key(name): code for code, name in enumerate(tested)}
        last = harvest.grown_last_season if harvest else np.zeros(0, bool)
        filler = season.filler and (
            tested[known[name_key(season.filler)]] if name_key(season.filler) in known else season.filler
        )
        entries = season.entries
        if entries is None:
            entries = tuple(
                name for name, grown in zip(tested, last, strict=True) if grown and name != filler
            )
        new = {name_key(name) for name in season.new}
        checks = [*season.checks, *(name for site in season.sites.values() for name in site.checks or ())]
        if harvest:
            if old := [name for name in season.new if name_key(name) in known]:
                raise DesignError(
                    f"new: the history already has {listed(old)}. Take these out of `new`. "
                    "Last season's entries are on offer unless `entries` lists others."
                )
            for name in (*entries, *checks):
                if name_key(name) not in known.keys() | new:
                    raise DesignError(
                        f"{name!r} is not in the history. {suggest(name, tested)} "
                        "If it is untested, list it under `new`."
                    )
        spelled: dict[str, str] = {}
        for name in (*checks, *entries, *season.new):
            spelled.setdefault(
                name_key(name), tested[known[name_key(name)]] if name_key(name) in known else name
            )
        names = tuple(spelled.values())
        if len(names) < 2:
            raise DesignError("A trial needs at least two entries. List them under `entries` or `new`.")
        if len(names) * len(season.sites) > _MOST_CHOICES:
            raise DesignError(f"Entries times sites must be at most {_MOST_CHOICES:,}.")

        def among(chosen: tuple[str, ...], place: str) -> Mask:
            # An entry that has left the offer may stay in a list of exclusions or seed stocks.
            gone = (known.keys() | {name_key(filler or "")}) - spelled.keys()
            try:
                found = positions((name for name in chosen if name_key(name) not in gone), names, "on offer")
            except InputError as error:
                raise DesignError(f"{place}: {error}") from None
            return np.isin(np.arange(len(names)), found)

        among(tuple(season.limits.seed), "limits.seed")
        stock = {name_key(name): plots for name, plots in season.limits.seed.items()}
        code = np.array([known.get(key, -1) for key in spelled])
        sites = {name_key(name): site for site, name in enumerate(harvest.sites if harvest else ())}
        site_code = np.array([sites.get(name_key(name), -1) for name in season.sites])
        return cls(
            names,
            code,
            np.array([key in new for key in spelled]),
            np.append(last, False)[code],
            np.array(
                [
                    among(season.checks if s.checks is None else s.checks, "checks")
                    for s in season.sites.values()
                ]
            ),
            np.array([among(site.exclude, f"sites.{name}.exclude") for name, site in season.sites.items()]),
            {entry: stock[key] for entry, key in enumerate(spelled) if key in stock},
            tuple(
                harvest.sites[site] if harvest and site >= 0 else name
                for name, site in zip(season.sites, site_code, strict=True)
            ),
            site_code,
            filler or None,
            stock.get(name_key(filler)) if filler else None,
        )
