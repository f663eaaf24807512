"""Saved agents. The files in saved/ are of format 1 and must always open: never write them again.

`python -m tests.bandit.test_saved` adds those of `KINDS` that are missing, with what each agent then went on to do.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import bayesbandit as bb

from .test_contract import Sampled

FOLDER = Path(__file__).with_name("saved")
FEATURES = {"age": None, "town": ["Leeds", "York"]}


def small_network(inputs, width=4):
    return lambda rng: rng.normal(size=(inputs, width)), lambda matrix, x: abs(x @ matrix)


KINDS = {
    "beta": (bb.BetaBernoulli(a={"b": 3}), bb.Thompson(), {"history": 20}),
    "beta_cusum": (bb.ChangeDetection(bb.BetaBernoulli(), 0.4, 3), bb.KLUCB(), {"min": 0.1}),
    "gamma_discounted": (bb.Discounted(bb.GammaPoisson(), 0.95), bb.Thompson(), {"better": "lower"}),
    "gamma_top_two": (bb.GammaPoisson(2, 1), bb.TopTwoThompson(0.6), {"max": {"a": 0.4}}),
    "normal_exp3": (bb.Normal(), bb.Exp3IX(100, (-1, 2)), {}),
    "normal_window": (bb.SlidingWindow(bb.Normal(0.5, 1, 1, 2), 17), bb.Thompson(), {}),
    "linear": (bb.GaussianLinear(FEATURES), bb.LinearThompson(0.7), {}),
    "linear_ridge": (bb.Discounted(bb.GaussianLinear(FEATURES, sd=1, precision=2), 0.9), bb.LinUCB(2), {}),
    "linear_shared": (
        bb.SlidingWindow(bb.GaussianLinear(["age"], {"town": FEATURES["town"]}), 31),
        bb.Thompson(),
        {},
    ),
    "rows": (bb.SlidingWindow(bb.Refitted(Sampled(), 4), 25), bb.EpsilonGreedy(0.5, 40), {}),
    "neural_linear": (bb.NeuralLinear(FEATURES, network=small_network, temperature=1), bb.Thompson(), {}),
    "neural_ensemble": (
        bb.NeuralEnsemble(FEATURES, network=small_network, members=2, reward="binary"),
        bb.BayesUCB(),
        {},
    ),
    "neural_default_network": (bb.NeuralLangevin(FEATURES, members=2), bb.Thompson(), {"better": "lower"}),
}


def context_for(agent, step):
    return (
        {"age": 20 + step * 7 % 45, "town": FEATURES["town"][step // 2 % 2]} if agent.inputs.names else None
    )


def lived(kind):
    """An agent with an added arm, a retired one, and one pending decision."""
    model, policy, options = KINDS[kind]
    agent, rng = bb.Agent(["a", "b", 3], model, policy, seed=7, **options), np.random.default_rng(7)
    for step in range(45):
        if step == 9:
            agent.add_arm("d")
        agent.update(agent.choose(context_for(agent, step)), rng.integers(2))
    agent.choose(context_for(agent, 45))
    agent.retire_arm("b")
    return agent


def going_on(agent):
    log = agent.log
    agent.update(45, 1)
    posterior, later = (
        agent.posterior_at(context_for(agent, 1)),
        [agent.choose(context_for(agent, n)) for n in range(8)],
    )
    return {
        "arms": [*agent.arms, *log.arm[-5:], *(decision.arm for decision in later)],
        "ids": [int(log.id[0]), later[-1].id],
        "probabilities": [*log.probability[-5:], *(decision.probability for decision in later)],
        "medians": posterior.quantile(0.5).tolist(),
        "quartiles": posterior.quantile(0.75).tolist(),
    }


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_of_version_1_goes_on_as_its_agent_did(kind):
    own_code = kind in ("rows", "neural_linear", "neural_ensemble")
    found = going_on(bb.Agent.load(FOLDER / f"{kind}.npz", model=KINDS[kind][0] if own_code else None))
    for name, expected in json.loads((FOLDER / f"{kind}.json").read_text()).items():
        assert found[name] == pytest.approx(expected, abs=1e-3, nan_ok=True), name


@pytest.mark.parametrize(
    ("kind", "given"),
    [
        ("beta", {"policy": bb.UCB1()}),
        ("beta", {"model": bb.BetaBernoulli()}),
        ("rows", {"model": bb.SlidingWindow(bb.Refitted(Sampled(), 5), 25)}),
        ("neural_linear", {"model": bb.NeuralLinear(FEATURES, network=small_network)}),
        ("neural_linear", {"model": lambda inputs: small_network(inputs, 5)}),
    ],
)
def test_other_settings_than_the_saved_ones_are_refused(kind, given):
    with pytest.raises(bb.ModelError, match="that was passed"):
        bb.Agent.load(FOLDER / f"{kind}.npz", **given)


def test_features_are_saved_as_they_were_given(tmp_path):
    towns = {"Leeds": 1, "York": 2}
    agent = bb.Agent(2, bb.GaussianLinear({"town": towns.keys()}))
    towns["Hull"] = 3
    agent.save(tmp_path / "agent")
    assert bb.Agent.load(tmp_path / "agent").inputs == agent.inputs


def beta_agent():
    return bb.Agent(["a", "b", "c"], bb.BetaBernoulli(), seed=1)


def edited(path, change):
    with np.load(path) as saved:
        arrays = dict(saved)
    header = json.loads(arrays["header"].tobytes())
    change(header, arrays)
    np.savez(path, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    return path


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header, arrays: header.update(version=2), "version 2"),
        (lambda header, arrays: header.update(model="model.py:run"), "never runs code"),
        (lambda header, arrays: header.update(model={"class": "compare", "fields": {}}), "damaged"),
        (lambda header, arrays: arrays.update({"state.tally": np.zeros((1, 9, 2))}), "damaged"),
        (lambda header, arrays: arrays["page0.facts"].fill(3), "damaged"),
        (lambda header, arrays: arrays.update(board=np.array([print])), "damaged"),
    ],
)
def test_a_changed_file_is_refused(change, message, tmp_path):
    agent = beta_agent()
    agent.choose()
    agent.save(tmp_path / "agent.npz")
    with pytest.raises(bb.InputError, match=message):
        bb.Agent.load(edited(tmp_path / "agent.npz", change))


def test_missing_and_cut_files_and_failed_saves(tmp_path, monkeypatch):
    path = tmp_path / "agent"
    with pytest.raises(bb.DataError, match="Cannot read"):
        bb.Agent.load(path)
    beta_agent().save(path)
    whole = path.read_bytes()
    for length in (0, 10, len(whole) - 10):
        (tmp_path / "cut").write_bytes(whole[:length])
        with pytest.raises(bb.DataError, match="damaged"):
            bb.Agent.load(tmp_path / "cut")

    def fill_the_disk(file, **arrays):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(bb.InputError, match="No space"):
        beta_agent().save(path)
    assert path.read_bytes() == whole


def test_a_decision_made_after_the_save_is_not_taken_for_the_restored_agents_own(tmp_path):
    agent = beta_agent()
    before = agent.choose()
    agent.save(tmp_path / "agent")
    lost, restored = agent.choose(available=["a"]), bb.Agent.load(tmp_path / "agent")
    restored.choose(available=["b"])
    restored.update(before, 1)
    with pytest.raises(bb.InputError, match="another copy"):
        restored.update(lost, 1)


if __name__ == "__main__":
    for kind in KINDS:
        if not (FOLDER / f"{kind}.npz").exists():
            (agent := lived(kind)).save(FOLDER / f"{kind}.npz")
            (FOLDER / f"{kind}.json").write_text(json.dumps(going_on(agent)) + "\n")
