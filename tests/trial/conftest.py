import pytest

import bayesbandit as bb


@pytest.fixture
def design():
    """Builds a small binary design, with the given keys changed."""

    def build(**changes):
        settings = {
            "arms": ["A", "B", "C"],
            "outcome": {"kind": "binary", "better": "higher"},
            "looks": {"observed": [60, 120, 180]},
        }
        return bb.Design(**settings | changes)

    return build


@pytest.fixture
def run(design):
    """Simulates one scenario of such a design."""

    def simulate(scenario, replicates=4000, seed=1, **changes):
        return bb.simulate(
            design(scenarios={"s": scenario}, **changes), replicates, seed, scenario="s", workers=1
        )

    return simulate
