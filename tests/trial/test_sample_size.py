import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesbandit as bb
from bayesbandit.trial.sample_size import resized, smallest_size

LOOKS = [
    {"observed": [100, 150, 400], "lag": 30},
    {"observed": [100, 200, 380], "randomised": [150, 230, 400]},
    {"first": 100, "every": 70, "max": 400},
    {"every": 100, "max": 400, "randomised": [150, 250, 350, 400]},
    {"events": [50, 100], "max": 400},
    {"times": [6, 12], "max": 400},
]


def design(looks):
    return bb.Design(arms=["a", "b"], outcome={"kind": "binary", "better": "higher"}, looks=looks)


@given(st.sampled_from(LOOKS), st.integers(1, 100_000))
def test_any_size_keeps_the_number_of_looks(looks, size):
    original = design(looks)
    changed = resized(original, size).looks
    assert (len(changed), changed.size) == (len(original.looks), max(size, smallest_size(original)))


@pytest.mark.parametrize(
    ("looks", "doubled"),
    [
        (LOOKS[0], {"observed": [200, 300, 800], "lag": 30}),
        (LOOKS[1], {"observed": [205, 411, 780], "randomised": [255, 441, 800]}),
        (LOOKS[2], {"first": 200, "every": 140, "max": 800}),
        (LOOKS[4], {"events": [100, 200], "max": 800}),
        (LOOKS[5], {"times": [12, 24], "max": 800}),
    ],
)
def test_looks_keep_their_places_and_a_lag_its_length(looks, doubled):
    assert resized(design(looks), 800).to_dict()["looks"] == doubled
