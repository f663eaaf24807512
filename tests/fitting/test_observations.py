import numpy as np
import pytest

import bayesbandit as bb
from bayesbandit.core.support import Support
from bayesbandit.fitting.observations import read_rows


def outcomes(values, support=Support.BINARY, levels=None, **columns):
    table = {"arm": ["A"] * len(values), "outcome": values}
    return read_rows(table, bb.Columns(**columns), support, levels=levels).outcome[0]


@pytest.mark.parametrize(
    ("values", "columns"),
    [
        (["Yes", "FALSE", "", "1.0"], {}),
        ([True, False, None, True], {}),
        (["Died", "alive", "NA", "died "], {"event": "died"}),
        ([1, 3, 9, 2], {"event": [1, 2], "non_event": [3, 4], "missing": [0, 9]}),
    ],
)
def test_binary_spellings(values, columns):
    np.testing.assert_array_equal(outcomes(values, **columns), [1, 0, np.nan, 1])


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([1, 2, 1], {}, "row 2, column 'outcome': '2' is not 0/1"),
        (["died", "alive", "alive", "lost"], {"event": "died"}, "row 4.*'lost'"),
        (["dead", "dead"], {"event": "daed"}, "no row has the event 'daed'"),
        ([1, 2.5], {"support": Support.COUNT}, "row 2.*whole number"),
        (["mild", "sever"], {"levels": {"outcome": ["mild", "severe"]}}, "Did you mean 'severe'"),
        ([1, 0], {"levels": {"arm": ["X", "Y"]}}, "'A' is not an arm"),
        ([1, 0], {"where": {"arm": "Z"}}, "No row"),
    ],
)
def test_doubt_is_refused(values, options, message):
    with pytest.raises(bb.DataError, match=message):
        outcomes(values, **options)


def test_visits_are_not_participants(shared):
    columns = {"id": ["site", "id"], "arm": "treat", "outcome": "twstrs"}
    with pytest.raises(bb.DataError, match="row 3.*also in row 2"):
        read_rows(shared("data/cdystonia.csv"), bb.Columns(**columns), Support.REAL)
    rows = read_rows(shared("data/cdystonia.csv"), bb.Columns(**columns, where={"week": 4}), Support.REAL)
    assert rows.summaries().count.sum() == 106
    assert rows.summaries().mean[0, 2] == pytest.approx(39.34286)


def test_covariates_are_numbers_or_labels():
    table = {
        "arm": list("ABA"),
        "outcome": [1, 0, None],
        "age": [50, 60, None],
        "site": [10, 9, 9],
        "sex": list("fMF"),
    }
    rows = read_rows(table, bb.Columns(), Support.BINARY, ["age", "site", "sex"])
    assert (rows.levels["site"], rows.columns["sex"][0].tolist()) == (("9", "10"), [0, 1, 0])
    with pytest.raises(bb.DataError, match="row 3, column 'age': the covariate is missing"):
        read_rows(table | {"outcome": [1, 0, 1]}, bb.Columns(), Support.BINARY, ["age"])


def test_a_recoding_is_never_passed_over():
    table = {"dose": ["H", "M"], "outcome": [1, 0]}
    columns = bb.Columns(arm="dose", recode={"Dose": {"H": "M"}})
    assert read_rows(table, columns, Support.BINARY).arms == ("M",)
    with pytest.raises(bb.DesignError, match="'does' is not one"):
        bb.Columns(arm="dose", recode={"does": {"H": "M"}})
