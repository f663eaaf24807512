"""Choosing a nitrogen rate by profit, in strip trials on growers' farms.

The entries are rates, and the trait is each strip's return over the cost of its fertiliser. The rate with the
highest yield is not the most profitable. Growers bear the cost of a poor strip, so after the first year the
plan protects their profit while it goes on learning. The yields are generated.
"""

import numpy as np
import pandas as pd

import bayesbandit as bb

GRAIN_PRICE, NITROGEN_PRICE = 180, 1.6  # for a tonne of grain, and a kilogram of nitrogen
rates = {f"{kg} kg": kg for kg in (0, 50, 100, 150, 200, 250)}
farms = [f"Farm {letter}" for letter in "ABCDEFGH"]
rng = np.random.default_rng(4)


def true_yield(nitrogen):
    """Mitscherlich's curve of diminishing returns, in t/ha."""
    return 10 - 4.5 * np.exp(-nitrogen / 70)


def harvest(book):
    nitrogen, farm = book["entry"].map(rates), book.groupby("site").ngroup()
    book["yield"] = true_yield(nitrogen) + rng.normal(0, 1, len(farms))[farm] + rng.normal(0, 0.25, len(book))
    book["profit"] = GRAIN_PRICE * book["yield"] - NITROGEN_PRICE * nitrogen
    return book


def true_profit(nitrogen):
    return GRAIN_PRICE * true_yield(nitrogen) - NITROGEN_PRICE * nitrogen


best = max(rates, key=lambda rate: true_profit(rates[rate]))
history = []
for year in (2025, 2026, 2027):
    season = bb.Season(
        year=year,
        entries=list(rates),
        columns={"trait": "profit"},
        allocation={"goal": "yield", "caution": 0.3},
        sites={farm: {"plots": 6, "reps": 2} for farm in farms},
    )
    book = harvest(bb.plan_season(season, history, seed=year).field_book())
    history.append(book)
    forgone = true_profit(rates[best]) - true_profit(book["entry"].map(rates)).mean()
    strips = book["entry"].value_counts().reindex(rates, fill_value=0).to_dict()
    print(f"{year}: growers forgo {forgone:.0f} a hectare on these strips: {strips}")

profit, grain = (bb.analyse_field(history, trait=trait, seed=1).ranking() for trait in ("profit", "yield"))
table = pd.DataFrame({"t/ha": grain["adjusted_mean"], "profit": profit["adjusted_mean"]})
print(table.join(profit[["downside", "prob_best"]]).loc[list(rates)].round(2))
print(f"Highest yield: {grain.index[0]}. Highest profit: {profit.index[0]} (in truth, {best}).")
