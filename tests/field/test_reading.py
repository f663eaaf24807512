import numpy as np
import pytest

import bayesbandit as bb
from bayesbandit.field.columns import FieldColumns
from bayesbandit.field.reading import read_harvest
from bayesbandit.field.terms import nested_levels


@pytest.fixture
def read(tmp_path):
    def harvest(*texts, spatial=False, **columns):
        paths = [tmp_path / f"file{number}.csv" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text.replace("|", "\n"), "utf-8")
        return read_harvest(paths, FieldColumns(**columns), spatial)

    return harvest


def test_zero_is_a_yield_and_blanks_are_lost_plots(read):
    harvest = read("gen,yield|a,0|a,|a,.|b,NA|b,2|b,-9|c,|filler,7|,", missing=-9)
    assert (list(harvest.value), harvest.entries) == ([0, 2], ("a", "b"))
    assert len(harvest.lost["entry"]) == 5
    assert harvest.notes == ("Entries with no harvested plot are left out: 'c'.",)


def test_a_swap_replaces_the_planned_entry(read):
    harvest = read("entry,swapped_to,yield|a,b,1|b,a,2|a,,3|b,filler,4|filler,b,5")
    assert [harvest.entries[code] for code in harvest.codes["entry"]] == ["b", "a", "a", "b"]


def test_spellings_are_merged_and_pointed_out(read):
    harvest = read("gen,yield|DK 697,1|DK 697,1|dk697,2|DK-697,3|1 23,4|12 3,5")
    assert set(harvest.entries) == {"DK 697", "DK-697", "1 23", "12 3"}
    merged, apart = harvest.notes
    assert "'DK 697 = dk697'" in merged
    assert "DK-697" in apart
    assert "12 3" not in apart


def test_zeros_that_a_spreadsheet_drops_do_not_split_an_entry(read):
    harvest = read("gen,yield|007,1|007,2|7,2|70,3|Line 08,4|Line 8,5")
    assert set(harvest.entries) == {"007", "70", "Line 08", "Line 8"}
    assert "'007 = 7'" in harvest.notes[0]
    assert "'Line 08 ≠ Line 8'" in harvest.notes[1]


@pytest.mark.parametrize(
    "years",
    [
        ("98", "99", "00", "01"),
        ("9", "10", "11", "12"),
        ("Y9", "Y10", "Y11", "Y12"),
        ("2023", "Spring 2024", "Autumn 2025", "2026/27"),
    ],
)
def test_years_are_put_in_order(read, years):
    assert read("gen,year,yield|" + "|".join(f"a,{year},1" for year in sorted(years))).labels["year"] == years


def test_repeated_labels_are_nested(read):
    rows = "|".join(f"{site},{rep},{block},{block},1,a,1" for site in "xy" for rep in "12" for block in "123")
    levels = nested_levels(read(f"loc,rep,block,row,col,gen,yield|{rows}", spatial=True), spatial=True)
    assert [levels[term].max() + 1 for term in ("rep", "block", "row", "col")] == [4, 12, 12, 4]


def test_files_with_different_columns_are_joined(read):
    harvest = read("gen,rep,yield|a,1,1|b,1,2", "variety,year,rep,block,yield|A,2024,1,1,3|b,2024,1,2,4")
    assert (harvest.entries, harvest.labels["year"]) == (("a", "b"), ("file0", "2024"))
    np.testing.assert_array_equal(nested_levels(harvest, False)["block"], [0, 0, 1, 2])


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["gen,yield|a,1|,2"], "row 3, column 'gen': the entry is missing"),
        (["gen,loc,yield|a,x,1|b,,2"], "the site is missing"),
        (["gen,block,yield|a,1,1|b,,2"], "the block is missing"),
        (["gen,yield|a,1|b,lost"], "'lost' is not a number"),
        (["gen,yield|a,|b,"], "has a value"),
        (["gen,yield"], "has a value"),
        (["name,yield|a,1"], "--entry"),
        (["entry,variety,yield|1,a,1"], "each could be the entry"),
        (["gen,year,yield|a,1,1|b,1,2"] * 2, "Give each trial once"),
        (["plot_id,gen,yield|25_123456_01_0001,a,1|25_123456_01_0001,b,2"], "would count twice"),
    ],
)
def test_bad_files_are_refused(read, texts, message):
    with pytest.raises(bb.DataError, match=message):
        read(*texts)
