"""A basket trial: simulate the design in basket_trial.toml, then analyse published results with it."""

from pathlib import Path

import bayesbandit as bb

design = bb.Design.from_file(Path(__file__).with_suffix(".toml"))
print(bb.simulate(design, 300, seed=1, scenario="mixed").by_arm()[["mean_size", "prob_superior"]].round(2))

# Responders among evaluable patients on vemurafenib (Hyman et al. 2015, NEJM 373:726), in the design's order.
results = [(8, 19), (0, 10), (1, 26), (1, 8), (6, 14), (2, 7)]
patients = [
    (basket, int(patient < responders))
    for basket, (responders, evaluable) in zip(design.arms, results, strict=True)
    for patient in range(evaluable)
]
table = dict(zip(("arm", "outcome"), zip(*patients, strict=True), strict=True))
posterior = bb.fit("hierarchical", table, arms=design.arms, seed=1)
print(posterior.summary().assign(above_bar=(posterior.draws() > 0.15).mean()).round(3))
