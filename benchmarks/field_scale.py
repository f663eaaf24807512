"""Variety trials on generated data: time at several sizes, awkward designs, and the coverage of intervals.

Run with `python benchmarks/field_scale.py`.
"""

import time

import numpy as np
import pandas as pd

import bayesbandit as bb


def programme(entries, sites, years, reps, kept=0.15, noise=0.7, seed=0):
    """A breeding programme that replaces most of its entries every year. Gives the plots and the true effects."""
    rng, new = np.random.default_rng(seed), entries - max(round(kept * entries), 1)
    year, site, rep, slot = np.indices((years, sites, reps, entries)).reshape(4, -1)
    entry, truth = year * new + slot, rng.normal(0, 1, years * entries)
    plots = pd.DataFrame({"year": year, "site": site, "rep": rep, "entry": entry})
    plots["yield"] = 20 + truth[entry] + rng.normal(0, noise, len(plots))
    for columns, sd in (
        ("year site", 3),
        ("year site rep", noise / 2),
        ("entry site", noise / 3),
        ("entry year", noise / 3),
        ("entry year site", noise / 2),
    ):
        group = plots.groupby(columns.split()).ngroup()
        plots["yield"] += rng.normal(0, sd, group.max() + 1)[group]
    return plots, truth


def timed(label, work):
    start = time.process_time()
    detail = work()
    print(f"{label:58} {time.process_time() - start:6.2f} s of CPU  {detail}", flush=True)


def analysed(plots):
    found = bb.analyse_field(plots, seed=1).to_dict()["diagnostics"]
    sizes = f"least ESS {found['entry_ess']:.0f} and {found['variance_ess']:.0f}"
    return f"{len(plots):,} plots, {found['sweeps']:,} sweeps, {sizes}"


def planned(history, sites, plots, stock, rule="thompson"):
    names = list(map(str, history["entry"][history["year"] == history["year"].max()].unique()))
    season = bb.Season(
        year=99,
        checks=names[:2],
        new=[f"new {number}" for number in range(len(names) // 5)],
        allocation={"rule": rule},
        limits={
            "overlap": 0.2,
            "new_sites": 2,
            "seed": {name: stock + n % 7 for n, name in enumerate(names[2:])},
        },
        filler="filler" if stock > 3 else None,
        sites={str(n): {"plots": plots, "reps": 2 + n % 2, "block_size": 10} for n in range(sites)},
    )
    try:
        return f"{len(bb.plan_season(season, history, seed=1).field_book()):,} plots"
    except bb.DesignError as error:
        return f"refused in {len(str(error).splitlines())} lines"


def coverage(trials=100):
    inside = []
    for seed in range(trials):
        plots, truth = programme(12, 3, 2, 2, kept=0.5, seed=seed)
        ranking = bb.analyse_field(plots, seed=seed).ranking()
        inside.append(
            np.mean(abs(ranking["effect"] - truth[ranking.index.astype(int)]) < 1.96 * ranking["sd"])
        )
    return f"{np.mean(inside):.3f} ± {np.std(inside) / np.sqrt(trials):.3f}"


if __name__ == "__main__":
    analysed(programme(10, 2, 2, 2)[0])
    for label, plots in {
        "small: 20 entries, 3 sites, 2 years": programme(20, 3, 2, 3),
        "on-farm: 6 entries, 1,000 farms, unreplicated": programme(6, 1000, 1, 1),
        "one shared entry a year, little noise": programme(40, 6, 8, 2, kept=0, noise=0.2),
        "large: 500 entries a year, 10 sites, 8 years": programme(500, 10, 8, 2),
    }.items():
        timed(label, lambda plots=plots: analysed(plots[0]))
    history = programme(300, 4, 2, 2)[0]
    timed("plan: 360 entries, 20 sites, seed limits", lambda: planned(history, 20, 300, 14))
    timed("the same, shared equally", lambda: planned(history, 20, 300, 14, "equal"))
    timed("the same, with too little seed", lambda: planned(history, 20, 300, 2))
    timed("coverage of effect ± 1.96 sd", coverage)
