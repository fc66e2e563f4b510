import csv

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from medroute.records import review_page, write
from medroute.records.record import Answer, Failure, Quote, Record
from medroute.records.rows import fail_row
from medroute.records.write import write_answers

ARTICLE = (
    "Results\n" + "Earlier words. " * 40 + "Pain was lower (p<0.01) & <b>brief</b>." + " Later words." * 40
)
START = ARTICLE.index("Pain")
QUOTE = Quote(ARTICLE[START : ARTICLE.index(" Later")], START, ARTICLE.index(" Later"), "Results")
OPTIONS = ("significantly increased", "significantly decreased", "no significant difference")
HOSTILE = ["=1+1", " +SUM(A1)", "-2+3", "@x", "\t=1", "<r><t>x</r>", "<script>alert(1)</script>", "{=A1}"]


def pair(id, confidence=0.8, columns=None, **more):
    state = {"intervention": "aspirin", "comparator": "placebo", "outcome": "pain", "article": ARTICLE}
    rest = (1 - confidence) / 2
    probabilities = dict(zip(OPTIONS, [rest, confidence, rest], strict=True))
    answer = Answer(
        id, "evidence_effect", "s", probabilities, OPTIONS[1], 1, ["a note"], evidence=[QUOTE], **more
    )
    return Record(id, "evidence_effect", state, columns=columns), answer


def encounter():
    moved = [{"field": "number_inpatient", "value": 3, "effects": {"0": -0.3, "1": -0.1, "2": 0.41}}]
    answer = Answer(
        "e", "readmit_window", "t", {"0": 0.3, "1": 0.2, "2": 0.5}, "2", 0, [], contributions=moved
    )
    return Record("e", "readmit_window", {"number_inpatient": 3}), answer


@pytest.fixture(scope="module")
def written(tmp_path_factory, questions):
    folder = tmp_path_factory.mktemp("out")

    def path(pairs, suffix):
        write_answers(iter(pairs), folder / f"answers{suffix}", suffix, questions)
        return folder / f"answers{suffix}"

    return path


def rows(path):
    if path.suffix == ".xlsx":
        header, *body = openpyxl.load_workbook(path).active.values
        return [{k: "" if v is None else str(v) for k, v in zip(header, row, strict=True)} for row in body]
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t" if path.suffix == ".tsv" else ","))


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
def test_a_mixed_run_as_one_table(written, suffix):
    failure = fail_row(Record("f", "evidence_effect", {}, line=3, columns={"outcome": "sleep"}), "no file")
    first = pair("a", needs_review=False, answer_set=list(OPTIONS[1:]))
    answered, failed, scored = rows(written([first, (failure, failure), encounter()], suffix))
    assert list(answered)[:4] == ["id", "intervention", "comparator", "outcome"]
    assert answered["p(significantly decreased)"] == answered["confidence"] == "0.8"
    assert (answered["quote"], answered["quote_section"], answered["notes"]) == (
        QUOTE.text,
        "Results",
        "a note",
    )
    assert (answered["needs_review"], answered["answer_set"]) == ("False", "; ".join(OPTIONS[1:]))
    assert (failed["outcome"], failed["answer"], failed["error"]) == ("sleep", "", failure.error)
    assert (scored["p(2)"], scored["contributions"]) == ("0.5", "number_inpatient = 3 (+0.41)")
    assert "within 30 days" in scored["meaning"]


def test_the_users_columns_never_clash_with_ours(written):
    (row,) = rows(
        written([pair("a", columns={"Notes": "mine", "Notes (input)": "older", "answer": "?"})], ".csv")
    )
    assert (row["notes"], row["Notes (input) (input)"], row["Notes (input)"]) == ("a note", "mine", "older")
    assert (row["answer"], row["answer (input)"]) == (OPTIONS[1], "?")


@pytest.mark.parametrize("text", HOSTILE)
def test_text_never_becomes_a_formula(written, text):
    pairs = [pair(text, columns={text: text, "number": "-2.5", "code": "007"})]
    (row,) = rows(written(pairs, ".csv"))
    inert = text if text[0] in "<{" else f"'{text}"
    assert (row["id"], row[inert], row["number"]) == (inert, inert, "-2.5")
    sheet = openpyxl.load_workbook(written(pairs, ".xlsx")).active
    assert [(sheet[at].data_type, sheet[at].value.rstrip()) for at in ("A2", "B1", "B2")] == [("s", text)] * 3
    assert (sheet["C2"].value, sheet["D2"].value) == (-2.5, "007")


@given(st.text(max_size=30))
def test_any_text_leaves_a_table_that_opens(written, text):
    for suffix in (".csv", ".xlsx"):
        (row,) = rows(written([pair("a", columns={"mine": f"[{text}]"})], suffix))
        assert row["answer"] == OPTIONS[1]
        assert not text.isprintable() or row["mine"] == f"[{text}]"


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_a_long_cell_is_cut_to_what_excel_holds_and_says_so(written, suffix):
    (row,) = rows(written([pair("a", columns={"mine": "😀" * 20_000})], suffix))
    assert row["mine"].endswith("😀 [cut to fit a cell]")
    assert len(row["mine"].encode("utf-16-le")) // 2 < 32_767


def test_rows_past_a_sheets_end_go_to_the_next(written, monkeypatch):
    monkeypatch.setattr(write, "SHEET_ROWS", 3)
    book = openpyxl.load_workbook(written([pair(n) for n in range(4)], ".xlsx"))
    assert [[row[0] for row in sheet.values] for sheet in book] == [["id", 0, 1], ["id", 2, 3]]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_no_answers_leave_a_header(written, suffix):
    path = written([], suffix)
    assert path.stat().st_size
    assert rows(path) == []


def test_the_page_puts_doubt_first_and_each_quote_in_its_context(written, open_page):
    failure = Failure("f", None, "sheet.csv line 3: no file")
    pairs = [pair("sure", 0.999, needs_review=False), (failure, failure), encounter()]
    page = open_page(
        written([*pairs, pair("unsure", 0.4, needs_review=True, answer_set=list(OPTIONS))], ".html")
    )
    assert page.locator(".id").all_inner_texts() == ["unsure", "e", "sure"]
    assert page.locator("mark").all_inner_texts() == [QUOTE.text] * 2
    assert f"Earlier words. {QUOTE.text} Later words." in page.locator("blockquote").first.inner_text()
    assert "3 answered, 1 failed, 1 marked for review" in page.inner_text("#counts")
    assert page.inner_text("#failures") == failure.error
    assert "research only" in page.inner_text("#notice")
    assert OPTIONS[0] in page.inner_text(".set")
    assert "number_inpatient = 3" in page.inner_text(".contributions")
    assert ">99%" in page.locator("h3").last.inner_text()
    assert page.locator("article .notes").all_inner_texts() == ["a note"] * 2
    page.check("#only-marked")
    assert page.locator("article:visible .id").all_inner_texts() == ["unsure"]


def test_the_page_shows_markup_as_text_and_fits_a_phone(written, open_page):
    text = '"><img src=x onerror=alert(1)>{{ 7*7 }}' + "w" * 70
    failure = Failure(text, text, text)
    page = open_page(written([pair(text, columns={text: text, "title": text}), (failure, failure)], ".html"))
    assert page.locator("img, script, article b").count() == 0
    assert page.inner_text(".id") == page.inner_text("#failures") == text
    page.set_viewport_size({"width": 380, "height": 700})
    page.click("summary")
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_a_long_run_gives_a_bounded_page_that_says_so(written, open_page, monkeypatch):
    monkeypatch.setattr(review_page, "MAX_ANSWERS", 3)
    monkeypatch.setattr(review_page, "MAX_FAILURES", 2)
    failures = [(Failure(n, None, "bad"),) * 2 for n in range(5)]
    page = open_page(written([pair(n, 0.5 + (n * 7 % 10) / 100) for n in range(10)] + failures, ".html"))
    assert page.locator(".id").all_inner_texts() == ["0", "3", "6"]
    assert page.locator("#failures li").count() == 2
    assert page.locator(".notes").all_inner_texts() == ["a note"]  # said once, since every answer has it
    assert "3 least confident of 10" in page.locator(".limit").last.inner_text()
