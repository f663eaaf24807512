"""The quick path for plain files reads as the careful one does."""

from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from bayesbandit.core import table_files
from bayesbandit.core.errors import DataError
from bayesbandit.core.table import read_table

CELLS = st.sampled_from(
    ["1", "2.5", "x y", "", "é"] * 4 + ["a", "b", " a", "b ", "'=1", '"q"', "\xa0", "1,5", "\r"]
)
ROWS = st.lists(st.lists(CELLS, min_size=2, max_size=2) | st.lists(CELLS, max_size=3), max_size=3)


def read(path):
    try:
        table = read_table(path, ["a"])
    except DataError as error:
        return str(error)
    return table.names, table.cells, list(table.row_numbers), table.separator


@given(
    st.sampled_from(["", "", "\n", "title\n"]), ROWS, st.sampled_from(",;\t"), st.sampled_from(["\n", "\r\n"])
)
def test_both_paths_agree(tmp_path_factory, above, rows, separator, ending):
    path = tmp_path_factory.getbasetemp() / "plain.csv"
    path.write_bytes((above + "".join(separator.join(row) + ending for row in [["a", "b"], *rows])).encode())
    quick = read(path)
    with mock.patch.object(table_files, "_plain_cells", return_value=None):
        assert quick == read(path)


def test_a_programs_file_takes_the_quick_path(tmp_path):
    (path := tmp_path / "log.csv").write_bytes(b"a,when\r\n007,2026-01-01 10:00\r\n,\xc3\xa9\r\n")
    assert isinstance(table_files.read_rows(path, ["a"], None)[0], table_files.PlainCells)
    assert read(path) == (("a", "when"), (["007", ""], ["2026-01-01 10:00", "é"]), [2, 3], ",")
