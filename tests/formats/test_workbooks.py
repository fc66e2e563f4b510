import io
import zipfile
from datetime import datetime

import openpyxl
import pytest

from medroute.errors import MedrouteError
from medroute.records.read import count_records

HEADER = ["question", "abstract"]
FAR_CELLS = b"".join(b'<row r="%d"><c r="XFD%d"/></row>' % (row, row) for row in range(3, 4000))


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def edited(content, change):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name.endswith("sheet1.xml") else old.read(name))
    return file.getvalue()


def test_cells_read_as_they_are_shown(read):
    rows = [["Ward 4"], [], ["id", "age", "sex", "diag_1", "diag_2", "seen"]]
    rows += [[12345678901, 70.0, "F", 250.83, None, datetime(2020, 3, 1), "aside"]]
    (record,) = read(workbook(data=rows), "b.xlsx")
    assert (record.id, record.line, record.source) == ("12345678901", 4, 'b.xlsx sheet "data"')
    assert list(record.columns.values()) == ["70", "F", "250.83", "", "2020-03-01", "aside"]


@pytest.mark.parametrize("qid", [None, "pubmedqa_answer"])
def test_every_visible_sheet_of_records_is_read(read, qid):
    sheets = {name: [HEADER, [name, "a"]] for name in ("one", "hidden", "two")}
    records = read(workbook(notes=[["Read me", "first"]], blank=[], **sheets), "b.xlsx", qid=qid)
    assert [(r.id, r.state["question"]) for r in records] == [("row-1", "one"), ("row-2", "two")]
    assert count_records(read.folder / "b.xlsx") == 2


def test_a_sheet_with_a_misspelt_header_is_not_passed_over(read):
    with pytest.raises(MedrouteError, match=r'sheet "two".*did you mean "abstract"'):
        read(workbook(one=[HEADER, ["q", "a"]], two=[["question", "abstrat"], ["q", "a"]]), "b.xlsx")


def test_a_workbook_of_something_else_is_refused(read):
    with pytest.raises(MedrouteError, match="fit none"):
        read(workbook(notes=[["Read me", "first"]]), "b.xlsx")


def test_cells_merged_downwards_serve_each_of_their_rows(read):
    merge = b'</sheetData><mergeCells><mergeCell ref="B2:B3"/></mergeCells>'
    content = workbook(data=[HEADER, ["q", "a"], ["r"], ["s"]])
    records = read(edited(content, lambda xml: xml.replace(b"</sheetData>", merge)), "b.xlsx")
    assert [record.state["abstract"] for record in records] == ["a", "a", ""]


def test_a_formula_with_no_value_is_neither_text_nor_missing(read):
    rows = [[*HEADER, "mine"], ["=A1", "a"], ["#REF!", "a"], ["q", "a", "=A1"]]
    unsaved, broken, fine = read(workbook(data=rows), "b.xlsx")
    assert "question is #UNCALCULATED!" in unsaved.error
    assert "question is #REF!" in broken.error
    assert fine.state["question"] == "q"


def test_text_that_excel_cut_is_not_answered(read):
    assert "probably cut" in read(workbook(data=[HEADER, ["q", "x" * 40_000]]), "b.xlsx")[0].error


def test_a_wrong_declared_size_loses_no_row(read):
    content = edited(workbook(data=[HEADER, ["q", "a"]]), lambda xml: xml.replace(b"A1:B2", b"A1:A1"))
    assert len(read(content, "b.xlsx")) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda xml: xml + b" " * (20 << 20), "unpacks to 20 MB"),
        (lambda xml: xml[:-60], "cannot be read as a workbook"),
        (lambda xml: xml.replace(b'<row r="2"', b'<row r="2000000000"'), "more than 1,048,576 rows"),
        (lambda xml: xml.replace(b"</sheetData>", FAR_CELLS + b"</sheetData>"), "more than 50,000,000 cells"),
    ],
    ids=["expansion", "damage", "rows", "cells"],
)
def test_limits_and_damage(read, change, message):
    with pytest.raises(MedrouteError, match=message):
        read(edited(workbook(data=[HEADER, ["q", "a"]]), change), "b.xlsx")


def test_what_is_no_workbook(read):
    with pytest.raises(MedrouteError, match="cannot be read as a workbook"):
        read("question,abstract\n", "b.xlsx")
