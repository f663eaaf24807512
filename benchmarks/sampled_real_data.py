"""The ready models on six real trials, against long runs of `pm.sample` on the same functions.

python benchmarks/sampled_real_data.py
"""

import time

import numpy as np
import pandas as pd
import pymc as pm
from timing import shared

import bayesbandit as bb


def trials():
    def read(name):
        return pd.read_csv(shared(f"data/{name}.csv"))

    seizures = read("epilepsy").groupby(["subject", "trt", "base", "age"]).y.sum().reset_index()
    visits = read("cdystonia").pivot(index=["site", "id", "treat"], columns="week").twstrs[[0, 4]]
    baskets = read("vemurafenib_basket")
    patients = [
        (row.baskets, int(n < row.responders)) for row in baskets.itertuples() for n in range(row.evaluable)
    ]
    return {
        "indo_rct": (
            "logistic",
            read("indo_rct"),
            ["risk", "age", "gender", "site"],
            {"arm": "rx", "event": "1_yes"},
        ),
        "strep_tb": ("proportional_odds", read("strep_tb"), ["baseline_condition"], {"outcome": "rad_num"}),
        "epilepsy": (
            "negative_binomial",
            seizures.assign(base=np.log(seizures.base)),
            ["base", "age"],
            {"arm": "trt", "outcome": "y"},
        ),
        "colon": ("weibull", read("colon"), ["age", "node4"], {"arm": "rx", "where": {"etype": 2}}),
        "cdystonia": (
            "linear",
            visits.set_axis(["baseline", "outcome"], axis=1).reset_index().drop(columns="id"),
            ["baseline"],
            {"arm": "treat"},
        ),
        "vemurafenib_basket": ("hierarchical", pd.DataFrame(patients, columns=["arm", "outcome"]), [], {}),
    }


def long_run(posterior):
    rows = posterior.rows
    known = ~np.isnan(rows.outcome[0])
    outcome = rows.outcome.astype(int) if "outcome" in rows.levels else rows.outcome
    columns = {"arm": rows.arm, "outcome": outcome, **rows.columns}
    with pm.Model(coords={**rows.levels, "row": range(known.sum())}):
        posterior.model.source.function(
            **{name: pm.Data(f"{name}_", v[0, known]) for name, v in columns.items()}
        )
        return pm.sample(5000, chains=4, cores=1, target_accept=0.9, random_seed=1, progressbar=False)[
            "posterior"
        ]


if __name__ == "__main__":
    for name, (model, table, covariates, columns) in trials().items():
        posterior = bb.fit(model, table, covariates=covariates, seed=1, **columns)
        start = time.process_time()
        bb.fit(model, table, covariates=covariates, seed=2, **columns)
        seconds = time.process_time() - start
        ours, theirs = posterior.to_arviz(1000)["posterior"], long_run(posterior)
        shifts, ratios, over = [], [], ("chain", "draw")
        for variable in (v for v in theirs.data_vars if v in ours.data_vars and "row" not in ours[v].dims):
            sd = theirs[variable].std(over).to_numpy()
            shifts += list(
                np.ravel((ours[variable].mean(over).to_numpy() - theirs[variable].mean(over).to_numpy()) / sd)
            )
            ratios += list(np.ravel(ours[variable].std(over).to_numpy() / sd))
        print(
            f"{name} ({posterior.method}, {seconds:.2f} s once compiled): {len(shifts)} means within "
            f"{np.abs(shifts).max():.3f} sd; ratios of sds {min(ratios):.3f} to {max(ratios):.3f}",
            flush=True,
        )
