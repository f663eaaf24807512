import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesbandit as bb
from bayesbandit.core.spreadsheets import write_sheets
from bayesbandit.core.table import read_table
from bayesbandit.core.table_files import read_text

CLEAN = "id,arm,dose\n007,Léa,1.5\n8,B,\n9,Léa,1200.25\n"


@pytest.fixture
def read(tmp_path):
    def read_text(text, encoding="utf-8", wanted=("arm", "dose"), **options):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "t.csv", wanted, **options)

    return read_text


def assert_clean(table):
    assert table.text("id")[0] == "007"
    codes, labels = table.labels("arm")
    assert (codes.tolist(), labels) == ([0, 1, 0], ("Léa", "B"))
    np.testing.assert_array_equal(table.numbers("dose"), [1.5, np.nan, 1200.25])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(read, encoding):
    assert_clean(read(CLEAN, encoding))


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")))
def test_utf8_is_never_taken_for_another_encoding(tmp_path, text):
    (tmp_path / "t.txt").write_bytes(f"é − × {text}".encode())
    assert read_text(tmp_path / "t.txt") == f"é − × {text}"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        "id;arm;dose\n007;Léa;1,5\n8;B;NA\n9;Léa;1.200,25\n",
        'id,arm,dose\n007,Léa,"1,5"\n8,B,.\n9,Léa,"1 200,25"\n',
        'Dose, by arm\n\n ID , Arm , DOSE,\n007, Léa ,1.5\n,,\n8,B\n\n9,LÉA,"1,200.25",\n',
        "sep=;\n" + CLEAN.replace(",", ";"),
    ],
)
def test_files_as_people_save_them(read, text):
    assert_clean(read(text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title\narm,dose\nA,1\n\nB,1O\n", "row 5, column 'dose': '1O' is not a number"),
        ("arm,dose\nA,inf\n", "not a number"),
        ("arm,dose\nA,1,5\n", "row 2 has 3 cells"),
        ("arm,dose,note\nA,2,\nA,1,5,\n", "row 3 has 4 cells"),
        ('arm,dose\nA,"1,500"\n', "decimals or grouped thousands"),
        ("arm;dose\nA;1.500\nB;900\n", "decimals or grouped thousands"),
        ("arm;dose\nA;1.5\nB;2,5\n", "mixes decimal"),
        ('arm,dose\nA,1\n"B,2\nC,3\n', "row 3.*quotation marks"),
        ("arm,doze\nA,1\n", "no column 'dose'. Did you mean 'doze'"),
        ("arm,Dose,DOSE\nA,1,2\n", "2 columns named 'dose'"),
        ("\n\n", "is empty"),
    ],
)
def test_doubt_is_refused_with_its_place(read, text, message):
    with pytest.raises(bb.DataError, match=message):
        read(text).numbers("dose")


def test_the_decimal_mark_can_be_stated_or_shown_by_another_column(read):
    assert read("arm;dose\nA;1.500\n", decimal=",").numbers("dose")[0] == 1500
    assert read("arm;dose;age\nA;1.500;2,5\n").numbers("dose")[0] == 1500


def test_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Data")
    for row in (["Export"], [], ["id", "arm", "dose"], [7, "Léa", 1.5], [8, "B", None], [9, "léa", 1200.25]):
        sheet.append(row)
    sheet["A4"].number_format = "000"
    book.save(tmp_path / "t.xlsx")
    assert_clean(read_table(tmp_path / "t.xlsx", ["arm"]))
    (tmp_path / "t.csv").write_bytes((tmp_path / "t.xlsx").read_bytes())
    with pytest.raises(bb.DataError, match="is a workbook"):
        read_table(tmp_path / "t.csv")
    sheet["C5"] = "=C4*2"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(bb.DataError, match="row 5, column 'dose'"):
        read_table(tmp_path / "t.xlsx", ["arm"]).numbers("dose")
    book.copy_worksheet(sheet)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(bb.DataError, match="several sheets"):
        read_table(tmp_path / "t.xlsx", ["arm"])


@given(st.lists(st.floats(allow_infinity=False), min_size=1))
def test_a_data_frame_keeps_its_numbers_exactly(values):
    np.testing.assert_array_equal(read_table(pd.DataFrame({"x": values})).numbers("x"), values)


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_would_be_formulas_stay_text_and_read_back(tmp_path, name):
    labels = ["=1+1", "@SUM(A1)", "-x", "+cmd|' /C calc'!A0", "-5"]
    write_sheets(tmp_path / name, {"data": [["arm", "dose"], *([label, -1.5] for label in labels)]})
    assert read_table(tmp_path / name, ["arm"]).text("arm") == labels
    if name.endswith("csv"):
        assert [line[0] for line in (tmp_path / name).read_text().splitlines()[1:]] == list("''''-")
    else:
        assert {cell.data_type for cell in openpyxl.load_workbook(tmp_path / name).active["A"]} == {"s"}


@pytest.mark.parametrize("decimal", [None, ","])
def test_no_decimal_mark_applies_to_stored_numbers(tmp_path, decimal):
    frame = pd.DataFrame({"dose": [1.234, 2.5, "3,5"]})
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    for source in (frame, tmp_path / "t.xlsx"):
        assert read_table(source, ["dose"], decimal=decimal).numbers("dose").tolist() == [1.234, 2.5, 3.5]


@pytest.mark.parametrize("text", ["A;-99.000\nA;2.5\nA;99.90", "A;−99\nA;2,5\nA;99,9"])
def test_a_missing_code_is_known_however_the_number_is_written(read, text):
    doses = read(f"arm;dose\n{text}").numbers("dose", missing=[-99, 99.9])
    np.testing.assert_array_equal(doses, [np.nan, 2.5, np.nan])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_an_empty_file_is_called_empty(read, tmp_path, encoding):
    with pytest.raises(bb.DataError, match="is empty"):
        read("", encoding)
    with pytest.raises(bb.DesignError, match="is empty"):
        bb.Design.from_file(tmp_path / "t.csv")
