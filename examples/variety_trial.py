"""Three seasons of a variety trial: plan, sow, harvest, analyse, and plan again.

Twenty oat lines and a check compete for four small fields. The yields are generated here; on a farm, the
`yield` column of each field book is filled in at harvest.
"""

from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pandas as pd

import bayesbandit as bb

rng = np.random.default_rng(11)
lines = [f"Line {number:02}" for number in range(1, 21)]
fertility = {"Hillside": 5.2, "Lakeview": 6.8, "Riverbend": 7.5, "Sandy Flat": 4.1}
merit = dict(zip(lines, rng.normal(0, 0.4, len(lines)), strict=True)) | {"Standard": 0.2}
folder = Path(mkdtemp(prefix="variety-trial-", dir="."))


def harvest(path):
    """Fill in a field book with yields in t/ha, and lose a plot to birds."""
    book = pd.read_csv(path)
    book["yield"] = book["site"].map(fertility) + book["entry"].map(merit) + rng.normal(0, 0.35, len(book))
    for shared_by, sd in ((["site"], 0.8), (["site", "rep", "block"], 0.25), (["site", "entry"], 0.2)):
        group = book.groupby(shared_by).ngroup()
        book["yield"] += rng.normal(0, sd, group.max() + 1)[group]
    book.loc[rng.integers(len(book)), "yield"] = np.nan
    book.round(2).to_csv(path, index=False)


history = []
for year in (2025, 2026, 2027):
    season = bb.Season(
        year=year,
        checks=["Standard"],
        entries=lines if history else None,
        new=[] if history else lines,
        allocation={"rule": "top-two", "top": 3},
        limits={"new_sites": 2},
        sites={site: {"plots": 24, "reps": 2, "block_size": 4} for site in fertility},
    )
    plan = bb.plan_season(season, history, seed=year)
    book, *_ = plan.write(folder / f"book_{year}.csv")
    harvest(book)
    history.append(book)

    analysis = bb.analyse_field(history, checks="Standard", margin="2%", top=3, seed=1)
    leaders = analysis.ranking().head(4)
    print(f"\nAfter {year}")
    print(
        leaders[["plots", "raw_mean", "adjusted_mean", "percent_of_check", "prob_top", "decision"]].round(2)
    )

print("\nThe truly best lines were", ", ".join(sorted(merit, key=merit.get, reverse=True)[:3]))
print(f"The field books, packing lists and maps are in {folder.name}/")
