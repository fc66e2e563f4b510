import io
import subprocess
import sys
import tracemalloc
from dataclasses import replace
from itertools import islice

import msgspec
import pandas as pd
import pytest

import medroute
from medroute.errors import MedrouteError
from medroute.readmit_window.dataset import build
from medroute.records.question import Field, Question
from medroute.records.read import article_files, count_records, from_objects, read_records
from medroute.records.record import Failure

HEADER = "intervention,comparator,outcome,article"
SHEET = f"""{HEADER}
aspirin,placebo,pain,papers/Müller 2020.txt
ASA,none,sleep,Sleep was the same in both arms.
"""
ARTICLE = "Results\nPain fell with aspirin."
OWN = Question("triage", "choice", "Which?", ("low", "high"), ("low", "high"), ())


def essence(records):
    return [(record.id, record.qid, list(record.state.values())) for record in records]


def test_a_reviewers_sheet(read):
    first, second = read(SHEET)
    assert (first.id, first.qid, first.line) == ("row-1", "evidence_effect", 2)
    assert first.state == {
        "intervention": "aspirin",
        "comparator": "placebo",
        "outcome": "pain",
        "article": ARTICLE,
    }
    assert first.columns["article"] == first.group["article"] == "papers/Müller 2020.txt"
    assert second.state["article"] == "Sleep was the same in both arms."


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "sep=;\n" + text.replace(",", ";"),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", ",\xa0", 6),
        lambda text: "Pain review, 2024; draft\nOutcome,primary\n\n" + text,
        lambda text: text.replace("\n", ",,\n,,,,,\n\n"),
        lambda text: text.replace(HEADER, " Intervention ,COMPARATOR,Outcome:,File name"),
        lambda text: text.replace("\nASA", f"\n{HEADER}\nASA"),
        lambda text: text.replace("papers/", "papers\\").rstrip(),
    ],
    ids=[
        "bom-crlf",
        "cr",
        "semicolons",
        "tabs",
        "spaces",
        "titles",
        "empty-rows",
        "header-case",
        "header-twice",
        "windows-path",
    ],
)
def test_ordinary_variants_give_the_clean_records(read, change):
    assert essence(read(change(SHEET))) == essence(read(SHEET))


@pytest.mark.parametrize(
    "cell", ["smith.pdf", "Smith et al.", "PMC123", "A long title " * 30 + ".PDF", "papers"]
)
def test_a_name_without_a_file_is_never_read_as_the_article(read, cell):
    failure, *others = read(SHEET.replace("papers/Müller 2020.txt", cell))
    assert "no article file" in failure.error
    assert failure.columns["outcome"] == "pain"
    assert list(msgspec.to_builtins(failure)) == ["id", "qid", "error"]
    assert len(others) == 1


def test_a_column_of_files_wins_over_a_column_of_citations(read):
    (record,) = read(f"{HEADER},pdf\na,b,c,Aspirin for pain: a trial in adults.,papers/Müller 2020.txt\n")
    assert record.state["article"] == ARTICLE


def test_a_cell_may_pick_one_article_of_a_set(read):
    one = "<article><front><article-meta><article-id pub-id-type='pmc'>PMC{0}</article-id>"
    one += "</article-meta></front><body><p>Trial {0} went well.</p></body></article>"
    (read.folder / "set.xml").write_text(f"<pmc-articleset>{one.format(1)}{one.format(2)}</pmc-articleset>")
    assert "Trial 2" in read(f"{HEADER}\na,b,c,set.xml#PMC2\n")[0].state["article"]


def test_jsonl_names_a_file_only_by_its_own_key(read, questions):
    line = '{"id": 1, "qid": "evidence_effect", "state": {"%s": "papers/Müller 2020.txt"}}\n'
    named, literal = read(line % "article_file" + line % "article", "r.jsonl")
    assert named.state == {"article": ARTICLE}
    assert literal.state == {"article": "papers/Müller 2020.txt"}
    assert article_files(read.folder / "r.jsonl", questions) == [read.folder / "papers/Müller 2020.txt"]


def test_the_files_that_a_sheet_depends_on(read, questions):
    read(SHEET + 'a,b,"two\nlines",gone.pdf\n')
    assert [path.name for path in article_files(read.folder / "sheet.csv", questions)] == [
        "gone.pdf",
        "Müller 2020.txt",
    ]
    assert count_records(read.folder / "sheet.csv") == 3


def test_an_article_is_opened_once_however_many_rows_name_it(read):
    (read.folder / "once.txt").write_text(ARTICLE)
    records = read(f"{HEADER}\n" + "a,b,c,once.txt\na,b,c,papers/Müller 2020.txt\n" * 20)
    assert len({id(record.state["article"]) for record in records}) == 2


def test_an_article_may_repeat_but_an_id_is_left_as_it_is(read):
    rows = ",question,abstract\n7,q,a\n7,r,a\n,s,a\n"
    assert [record.id for record in read("PMID" + rows)] == ["7", "7#2", "row-3"]
    assert [record.id for record in read("ID" + rows)] == ["7", "7", "row-3"]


def test_a_qid_column_mixes_questions(read):
    good, unknown, lacking = read(
        "qid,question,abstract,outcome\nPubMedQA_answer,q,a,\nnope,q,a,\nevidence_effect,,,pain\n"
    )
    assert (good.qid, good.state) == ("pubmedqa_answer", {"question": "q", "abstract": "a"})
    assert 'qid is "nope"' in unknown.error
    assert 'missing "intervention"' in lacking.error


def test_one_question_for_a_table_of_abstracts(read):
    (record,) = read("Title,Abstract\nT,A\n", question="Does it?")
    assert record.state == {"question": "Does it?", "Abstract": "A"}


@pytest.mark.parametrize(
    ("header", "options", "message"),
    [
        ("name,size", {}, "fit none of"),
        ("title,abstract", {}, "--question"),
        ("intervention,comparater,outcome,article", {}, 'did you mean "comparator"'),
        ("age,gender,diag_1,diag_2,time_in_hospitl", {}, 'did you mean "time_in_hospital"'),
        (f"{HEADER},question,abstract", {}, "choose one with --qid"),
        (f"{HEADER},outcome", {}, "more than once"),
        (HEADER, {"qid": "evidence"}, "no question"),
        (HEADER, {"qid": "readmit_window"}, "no column is a field"),
        (HEADER, {"question": "Why?"}, "takes no --question"),
    ],
)
def test_a_header_that_cannot_work_is_refused_once(read, header, options, message):
    with pytest.raises(MedrouteError, match=message):
        read(f"{header}\n1,2\n", **options)


def test_a_reviewers_age_and_sex_columns_do_not_make_an_encounter(read):
    assert read(f"{HEADER},age,sex\na,b,c,,50,F\n")[0].qid == "evidence_effect"


def test_labels_groups_and_decimal_commas(read):
    (record,) = read("age;gender;race;diag_1;A1Cresult;group_site;readmitted\n74;f;?;250,83;None;north;<30\n")
    assert record.state == {"age": "74", "gender": "f", "diag_1": "250.83", "A1Cresult": "None"}
    assert record.label == "2"
    assert record.group == {"sex": "Female", "age_band": "[70-80)", "race": "unknown", "site": "north"}


def test_an_untrained_question_takes_every_free_column(read):
    text = "Our cases\nid,Dose,note,group_site,label\n1,5,ok,north, High\n"
    (record,) = read(text, questions={"triage": OWN}, qid="triage")
    assert (record.state, record.label) == ({"Dose": "5", "note": "ok"}, "High")
    trained = replace(OWN, fields=(Field("dose"),))
    assert read(text, questions={"triage": trained})[0].state == {"Dose": "5"}


def test_a_row_of_totals_is_no_encounter(read):
    record, totals = read("id,age,sex,num_procedures,num_medications\n7.0,70,F,1,9\nTotal,,,1,9\n")
    assert record.id == "7"
    assert "row of totals" in totals.error


def test_no_column_is_lost(read):
    (record,) = read("question,abstract,note,note,,\nq,a,1,2,3,\n")
    assert list(record.columns.values()) == ["q", "a", "1", "2", "3"]


@pytest.mark.parametrize(("content", "message"), [(b"%PDF-1.7", "is a PDF"), (b"\x1f\x8b\x08", "compressed")])
def test_other_kinds_of_file_are_named(read, content, message):
    with pytest.raises(MedrouteError, match=message):
        read(content)


def test_a_table_comes_through_a_pipe():
    command = [sys.executable, "-c", "from medroute.cli import main; main(['check'])"]
    done = subprocess.run(command, input=b"question,abstract\nDoes it?,It did.\n", capture_output=True)
    assert b"1 ready (1 pubmedqa_answer)" in done.stdout


def test_memory_stays_flat(tmp_path, questions):
    path = tmp_path / "long.csv"
    path.write_text("id,age,sex,diag_1,diag_2\n" + "".join(f"{n},70,F,428,{n}\n" for n in range(20_000)))
    tracemalloc.start()
    count = sum(1 for _ in read_records(path, questions))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 20_000
    assert peak < 1_000_000


def test_a_dataframe_gives_the_records_of_its_csv(read, questions):
    text = "encounter_id,age,gender,diag_1,num_procedures\n11,70,F,428,\n12,65,M,250.01,2\n"
    frame = pd.read_csv(io.StringIO(text))
    for variant in (frame, frame.set_index("encounter_id"), frame.convert_dtypes()):
        assert essence(from_objects(variant, questions)) == essence(read(text))


def test_dicts_and_a_frame_of_dicts(questions):
    dicts = [{"id": 4, "state": {"question": "q", "contexts": "a"}}]
    for objects in (dicts, pd.DataFrame(dicts)):
        assert essence(from_objects(objects, questions, qid="pubmedqa_answer")) == [
            (4, "pubmedqa_answer", ["q", "a"])
        ]
    assert isinstance(next(from_objects([3], questions)), Failure)
    with pytest.raises(MedrouteError, match="list of records"):
        from_objects("records.csv", questions)


def test_the_uci_file_in_every_form_gives_the_probabilities_of_its_records(unpack, miniature, tmp_path):
    release = medroute.load(miniature / "release")
    published = build(unpack("data/diabetes-130"))["validation"][::20]
    expected = {a["id"].removeprefix("uci-"): a["probabilities"] for a in release.predict(published)}
    with (unpack("data/diabetes-130") / "diabetic_data.csv").open() as file:
        text = "".join([*islice(file, 1), *(line for line in file if line.partition(",")[0] in expected)])
    (tmp_path / "raw.csv").write_text(text)
    frame = pd.read_csv(tmp_path / "raw.csv")  # the defaults, which lose "None"
    frame.to_excel(tmp_path / "saved.xlsx", index=False)
    frame.to_csv(tmp_path / "saved.csv", sep=";", decimal=",")
    files = [
        read_records(tmp_path / name, release.questions) for name in ("raw.csv", "saved.xlsx", "saved.csv")
    ]
    for records in (frame, *files):
        answers = {answer["id"]: answer["probabilities"] for answer in release.predict(records)}
        assert answers.keys() == expected.keys()
        for name, probabilities in expected.items():
            assert answers[name] == pytest.approx(probabilities, abs=1e-9)
