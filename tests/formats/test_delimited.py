import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from medroute.errors import MedrouteError
from medroute.records.delimited import split_rows
from medroute.records.jsonl import MAX_RECORD_BYTES
from medroute.records.record import Failure, Record

CELL = st.text('ab é,;\t"\n\r', max_size=8)
HEADER = "question,abstract\n"


@given(
    st.lists(st.lists(CELL, min_size=2, max_size=4), max_size=6),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_the_csv_module_writes_comes_back(rows, delimiter, quoting):
    text = io.StringIO(newline="")
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows(rows)
    text.seek(0)
    found = list(split_rows(text, delimiter, "f"))
    assert [[c.lstrip(" ") for c in cells] for _, cells, _ in found] == [
        [c.lstrip(" ") for c in r] for r in rows
    ]
    assert not any(problem for _, _, problem in found)


@given(st.lists(st.sampled_from([b",", b'"', b"a", b"\n", b"\r", b"\xe9", b"\0", b" "]), max_size=20))
def test_a_mangled_row_costs_no_other(read, pieces):
    mangled = b"".join(pieces)
    records = read(HEADER.encode() + b"first?,one\n" + mangled + b"\nlast?,two\n")
    assert records[0].state == {"question": "first?", "abstract": "one"}
    assert records[-1].state == {"question": "last?", "abstract": "two"}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (b'q?,"never closed', "quotation mark"),
        (b"q?,one, two", "header has 2 cells and this row has 3"),
        (b"q?", "this row has 1"),
        (b"q?,caf\xe9", "not UTF-8"),
        pytest.param(b"q?," + b"x" * MAX_RECORD_BYTES, "limit for a record", id="too long"),
    ],
)
def test_a_bad_row_is_named_with_its_line(read, row, message):
    records = read(HEADER.encode() + b'a?,"two\nlines"\n' + row + b'\nb?,"x, y"\n')
    assert [type(record) is Record for record in records] == [True, False, True]
    assert "sheet.csv line 4" in records[1].error
    assert message in records[1].error
    assert (records[2].line, records[2].state["abstract"]) == (5, "x, y")


def test_a_file_cut_inside_a_cell_fails_its_last_row(read):
    assert isinstance(read(HEADER + 'q?,"The results')[0], Failure)


def test_tsv_may_hold_bare_quotes(read):
    assert read('question\tabstract\n"Usual" care?\tx\n', "a.tsv")[0].state["question"] == '"Usual" care?'


def test_rows_that_each_open_a_quote_are_refused_not_read_again_and_again(read):
    with pytest.raises(MedrouteError, match="Too many rows"):
        read(HEADER + "q,a\n" * 60 + 'a","b\n' * 2000)


def test_utf16_is_named(read):
    with pytest.raises(MedrouteError, match="UTF-16"):
        read((HEADER + "q?,a\n").encode("utf-16"))
