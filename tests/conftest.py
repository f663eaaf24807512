import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from bayesbandit.cli.main import main

settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """Gives the path of a file of real data or reference figures, and skips the test where it is absent."""

    def find(name):
        if not (SHARED / name).exists():
            pytest.skip(f"../shared/{name} is not beside this checkout")
        return SHARED / name

    return find


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, and gives its status, output, errors and parsed JSON."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        parsed = json.loads(out) if "--json" in arguments and out else None
        return SimpleNamespace(status=stopped.value.code, out=out, err=err, json=parsed)

    return run


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    """Unfinished runs of one test are not resumed by another."""
    monkeypatch.setattr("bayesbandit.cli.running._cache_folder", lambda: tmp_path / "cache" / "run")
