"""Checkpoints, and a real Dask scheduler with worker processes on loopback."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import bayesbandit as bb
from bayesbandit.core.fingerprints import fingerprint

DESIGN = Path("examples/four_arms.toml").resolve()


@dataclass
class Squares:
    offset: int = 0
    label, chunk_size, compiles = "squares", 10, False
    calls = []
    hidden = {"shift": 0, "stop_at": None}

    def run(self, first, count):
        if first == self.hidden["stop_at"]:
            raise KeyboardInterrupt
        self.calls.append(first)
        return {"square": np.arange(first, first + count) ** 2 + self.offset + self.hidden["shift"]}


@pytest.fixture
def squares(tmp_path, monkeypatch):
    monkeypatch.setattr(Squares, "calls", [])
    monkeypatch.setattr(Squares, "hidden", dict(Squares.hidden))

    def run(replicates, offset=0):
        Squares.calls.clear()
        [result] = bb.Runner(1, checkpoint=tmp_path).run([Squares(offset)], replicates)
        assert np.array_equal(result["square"], np.arange(replicates) ** 2 + offset + Squares.hidden["shift"])
        return Squares.calls

    return run


def test_a_run_resumes_and_extends(squares):
    Squares.hidden["stop_at"] = 30
    with pytest.raises(KeyboardInterrupt):
        squares(45)
    Squares.hidden["stop_at"] = None
    assert squares(45) == [0, 30, 40]
    assert squares(60) == [0, 40, 50]


def test_chunks_of_another_job_are_not_mixed_in(squares):
    squares(30)
    assert squares(30, offset=1) == [0, 10, 20]
    Squares.hidden["shift"] = 5
    assert squares(40) == [0, 0, 10, 20, 30]


def test_a_damaged_chunk_is_run_again(squares, tmp_path):
    squares(30)
    next(tmp_path.glob("*/10+10.npz")).write_bytes(b"PK cut short")
    assert squares(30) == [0, 10]


def test_fingerprints_follow_the_design_its_data_and_its_code(tmp_path):
    def of(**changes):
        design = bb.Design.from_file(DESIGN).replace(directory=tmp_path, **changes)
        return fingerprint(bb.simulate(design, 1, 1, scenario="expected").scenarios["expected"].job)

    found = [of(), of(stopping={"superiority": 0.997})]
    for power in (1, 2):
        (tmp_path / "rule.py").write_text(f"def rule(mean):\n    return mean**{power}\n")
        rows = [f"{arm},{y}" for arm in bb.Design.from_file(DESIGN).arms for y in [0] + [1] * power]
        (tmp_path / "old.csv").write_text("\n".join(["arm,outcome", *rows]))
        found.append(of(allocation={"rule": None, "source": "rule.py:rule"}))
        found.append(of(allocation={"rule": None, "source": lambda mean, power=power: mean**power}))
        found.append(of(scenarios={"expected": {"mean": None, "data": "old.csv"}}))
    assert len(set(found)) == len(found)
    assert of() == found[0]


def test_a_killed_command_resumes_with_its_seed(tmp_path, cli):
    arguments = ["simulate", DESIGN, "--replicates", 60_000, "--scenario", "null", "--json", "--workers", 1]
    kept = ["--checkpoint", tmp_path / "kept"]
    command = [sys.executable, "-m", "bayesbandit", *map(str, arguments + kept)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    while len(list(tmp_path.glob("kept/*/*.npz"))) < 3 and process.poll() is None:
        time.sleep(0.01)
    process.kill()
    process.wait()
    resumed = cli(*arguments, *kept).json
    assert len(list(tmp_path.glob("kept/1-*"))) == 1
    assert resumed == cli(*arguments, "--seed", resumed["seed"]).json


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1, "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, **options) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        yield client


def test_a_cluster_gives_the_same_figures_though_a_worker_dies(cluster, cli, tmp_path):
    arguments = ["simulate", DESIGN, "--replicates", 60_000, "--scenario", "expected", "--seed", 3, "--json"]

    class DieMidway(pytest.importorskip("distributed").WorkerPlugin):
        """The first worker to finish three tasks is killed."""

        finished = 0

        def transition(self, key, start, finish, **_):
            self.finished += finish == "memory"
            if self.finished == 3:
                with contextlib.suppress(FileExistsError):
                    (tmp_path / "killed").touch(exist_ok=False)
                    os.kill(os.getpid(), signal.SIGKILL)

    cluster.register_plugin(DieMidway())
    spread = cli(*arguments, "--scheduler", cluster.scheduler.address).json
    assert (tmp_path / "killed").exists()
    assert spread == cli(*arguments).json


def test_regret_experiments_on_a_cluster(cluster):
    agents = {"thompson": bb.Agent(["a", "b"], bb.BetaBernoulli(), bb.Thompson())}
    arms = bb.BernoulliArms({"a": 0.2, "b": 0.5})
    here, there = (
        bb.compare(agents, arms, horizon=50, replicates=3000, seed=1, runner=runner).summary()
        for runner in (bb.Runner(), bb.Runner(scheduler=cluster))
    )
    assert here.equals(there)


def test_calibration_sweeps_and_pymc_models_on_a_cluster(cluster):
    adjusted = bb.Design.from_file(DESIGN).replace(model={"source": "logistic"}, looks={"observed": [200]})

    def figures(runner):
        options = {"seed": 1, "runner": runner}
        return (
            bb.calibrate(DESIGN, null_rates=[0.3], precision=0.01, **options).design.stopping.superiority,
            bb.sweep(DESIGN, {"mean.high": [0.2, 0.25]}, replicates=300, **options)
            .summary()["power"]
            .tolist(),
            bb.simulate(adjusted, 40, scenario="expected", **options).to_dict(),
        )

    assert figures(bb.Runner(scheduler=cluster)) == figures(bb.Runner())
