import numpy as np
import pandas as pd
import pytest


def _grow(entries=8, sites=3, years=2, reps=2, seed=0, entry_sd=1.0, noise=0.5, interaction=0.3):
    """A complete trial in complete blocks. The column `truth` holds each entry's effect."""
    rng = np.random.default_rng(seed)
    year, site, rep, entry = np.indices((years, sites, reps, entries)).reshape(4, -1)
    truth = rng.normal(0, entry_sd, entries)[entry]
    value = 20 + truth + rng.normal(0, 2, (years, sites))[year, site] + rng.normal(0, noise, len(year))
    value += rng.normal(0, noise / 2, (years, sites, reps))[year, site, rep]
    value += rng.normal(0, interaction, (sites, entries))[site, entry]
    value += rng.normal(0, interaction, (years, sites, entries))[year, site, entry]
    return pd.DataFrame(
        {
            "year": 2020 + year,
            "site": [f"S{code}" for code in site],
            "rep": rep + 1,
            "entry": [f"V{code}" for code in entry],
            "yield": value,
            "truth": truth,
        }
    )


@pytest.fixture(scope="session")
def grow():
    return _grow
