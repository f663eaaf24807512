import base64
import re

import pytest
from scipy import integrate, stats

import bayesbandit as bb
from bayesbandit.report.conduct_report import write_ledger_report

ARMS = ["<script>old</script>", "$new^$"]


def started(path, **tables):
    settings = {
        "arms": ARMS,
        "outcome": {"kind": "binary", "better": "higher"},
        "looks": {"observed": [20, 40]},
    }
    return bb.Trial.start(bb.Design(**settings | tables), path / "t.ledger", seed=1)


@pytest.fixture
def trial(tmp_path):
    """After one look, with 4 of 10 against 7 of 10, and two outcomes pending on each arm."""
    trial = started(tmp_path, control=ARMS[0], allocation={"blocks": 4})
    people = trial.enrol_many(range(24))
    for arm, events in zip(ARMS, (4, 7), strict=True):
        ids = [one.id for one in people if one.arm == arm][:10]
        trial.record_many({"id": ids, "outcome": [place < events for place in range(10)]})
    trial.look()
    trial.amend(trial.design.replace(looks={"observed": [20, 50]}), reason="<b>new looks ahead</b>")
    return trial


def beats(new, old):
    return integrate.quad(lambda x: stats.beta.pdf(x, *new) * stats.beta.cdf(x, *old), 0, 1)[0]


def test_the_open_report_is_the_default_and_holds_nothing_by_arm(trial, tmp_path):
    figures = write_ledger_report(trial, tmp_path / "open.html")
    page = (tmp_path / "open.html").read_text()
    assert "11 of 20 (55.0%)" in page
    assert not re.search("old|new", re.sub("digest.*?,", "", str(figures)))
    assert not re.search("looks ahead|blocks of 4|P\\(beats|<script", page)


def test_the_closed_report_is_private_escaped_and_right(trial, tmp_path):
    figures = write_ledger_report(trial, path := tmp_path / "closed.html", "closed", replicates=99)
    page, found = path.read_text(), figures["sensitivity"]
    assert path.stat().st_mode & 0o077 == 0
    assert ("<script" in page, "&lt;b&gt;new looks ahead" in page) == (False, True)
    assert any(b"$new^$" in base64.b64decode(svg) for svg in re.findall(r"base64,([^\"]+)", page))
    assert found["as_designed"][ARMS[1]] == pytest.approx(beats((8, 4), (5, 7)), abs=1e-4)
    assert found["prior"]["Jeffreys' prior"][ARMS[1]] == pytest.approx(
        beats((7.5, 3.5), (4.5, 6.5)), abs=1e-4
    )
    against = found["missing"][f"Bad on {ARMS[1]}, good on the others"][ARMS[1]]
    assert against == pytest.approx(beats((8, 6), (7, 7)), abs=1e-4)
    assert 0.5 < [*found["prior"].values()][-1][ARMS[1]] < found["as_designed"][ARMS[1]]
    assert figures["diagnostics"]["parameters"][f"rate[{ARMS[1]}]"]["mean"] == pytest.approx(8 / 12, abs=0.02)


def test_results_stay_closed_while_outcomes_are_pending(trial):
    trial.override(stop=True, reason="funding")
    assert write_ledger_report(trial, None)["kind"] == "open"
    people = trial.participants()
    trial.withdraw(*people.id[people.outcome.isna()], reason="lost")
    assert write_ledger_report(trial, None, replicates=9)["kind"] == "final"


@pytest.mark.parametrize("enrolled", [0, 3])
def test_reports_need_no_data(tmp_path, enrolled):
    trial = started(tmp_path, outcome={"kind": "normal", "better": "lower"})
    trial.enrol_many(range(enrolled))
    if enrolled:
        trial.record(0, 1.5)
    write_ledger_report(trial, tmp_path / "closed.html", "closed", replicates=9)
    assert "too few outcomes" in (tmp_path / "closed.html").read_text()
