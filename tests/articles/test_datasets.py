import csv
import hashlib
from pathlib import Path

import pytest

from medroute.articles.xml import parse_xml
from medroute.cli import main
from medroute.evidence_effect.dataset import build, locate
from medroute.evidence_effect.licence import licence_of, open_licence
from medroute.records.jsonl import read_jsonl, to_record
from medroute.release.credits import keep_open

BY = "https://creativecommons.org/licenses/by/4.0/"
WAIVER = "The CC0 waiver (https://creativecommons.org/publicdomain/zero/1.0/) applies to the data."
EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("statement", "name"),
    [
        (f"Distributed under {BY}", "CC BY 4.0"),
        ("Creative Commons Attribution License. Published by SAGE.", "CC BY"),
        (f"{BY} You may build upon it for any purpose, even commercially.", "CC BY 4.0"),
        (f"{BY} {WAIVER}", "CC BY 4.0"),
        ("The work is made available under the Creative Commons CC0 public domain dedication.", "CC0"),
        ("Publication of this journal lies in the public domain.", "public domain"),
        (f"{BY} Unrestricted non-commercial use is permitted.", None),
        (f"{BY} Re-use does not permit commercial exploitation.", None),
        (f"© The authors. {WAIVER}", None),
        ("https://creativecommons.org/licenses/by-sa/3.0/, even commercially", None),
        ("Creative Commons Attribution-NoDerivs License", None),
        ("CC BY-ND", None),
        ("Open Access: verbatim copying and redistribution are permitted for any purpose.", None),
        ("Copyright 2010 The Authors", None),
        ("", None),
    ],
)
def test_licence_statements(statement, name):
    assert open_licence(statement) == name


def test_a_tables_licence_is_not_the_articles(save):
    xml = f"<article><front><article-meta/></front><body><permissions>{BY}</permissions></body></article>"
    assert not licence_of(parse_xml(save("a.xml", xml)))["open"]


def test_open_records_and_their_credits(evidence):
    kept, credits = keep_open(to_record(record, "", 0) for record in evidence["train"])
    assert 0.95 * 5279 < len(kept) <= 5279  # the published count, from newer statements
    assert {credit.name for credit in credits} == {f"PMC{record.group['pmcid']}" for record in kept}
    assert all(credit.licence != "not open" and len(credit.citation) > 30 for credit in credits)


def test_the_test_split_has_the_published_labels(evidence, shared):
    with (shared / "published/evidence_test_logits.csv").open() as file:
        published = [(row["id"], int(row["label"])) for row in csv.DictReader(file)]
    assert [(record["id"], record["label"]) for record in evidence["test"]] == published


def test_votes_invalid_rows_and_incorrect_prompts(tmp_path):
    files = {
        "README.md": "### Incorrect:\n2, 4\n\n### Questionable:\n10",
        "splits/train_article_ids.txt": "7\r\n",
        "splits/validation_article_ids.txt": "8",
        "splits/test_article_ids.txt": "",
        "prompts_merged.csv": "PromptID,PMCID,Outcome,Intervention,Comparator\n"
        + "".join(f"{n},{8 if n == 4 else 7},pain,a,b\n" for n in (10, 1, 2, 3, 4)),
        "annotations_merged.csv": "PromptID,Valid Label,Valid Reasoning,Annotations,Label Code,"
        "Evidence Start,Evidence End\n"
        "1,True,True,Pain,1,0,3\n1,True,True,fell,-1,-1,-1\n2,True,True,Pain,1,0,3\n"
        "3,True,False,Pain,1,0,3\n3,True,True,,1,0,3\n4,True,True,Pain,0,0,3\n10,True,True,Pain,1,0,3\n",
    }
    for pmcid in (7, 8):
        files |= {f"txt_files/PMC{pmcid}.txt": "Pain fell.", f"xml_files/PMC{pmcid}.nxml": "<article/>"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    splits = {
        split: [(r["id"], r["label"], r["evidence"]) for r in rs] for split, rs in build(tmp_path).items()
    }
    assert splits == {
        "train": [("evidence-1", 1, [[0, 4], [5, 9]]), ("evidence-10", 0, [[0, 4]])],
        "validation": [("evidence-4", 2, [[0, 4]])],
        "test": [],
    }


def test_marked_text_is_found_where_the_offsets_are_off():
    article = "Pain fell (p\u2009=\u20090.1). Later, too: Pain fell (p = 0.1)."
    assert locate("Pain fell (p=0.1", article, 29, 45) == (33, 51)
    assert locate("Pain fell (p=0.1", article, -1, 0) == (0, 18)
    assert locate("Nausea rose", article, 0, 9) is None


def test_the_command_writes_the_published_pubmedqa_file(unpack, tmp_path):
    assert main(["dataset", "pubmedqa_answer", str(unpack("data/pubmedqa")), "--out", str(tmp_path)]) == 0
    files = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    counts = {name: (data.count(b"\n"), data.count(b'"conclusion": ')) for name, data in files.items()}
    assert counts == {"train.jsonl": (350, 350), "validation.jsonl": (150, 150), "test.jsonl": (500, 0)}
    digest = hashlib.sha256(files["test.jsonl"]).hexdigest()
    assert digest == "169cdbd58058d1fee64afe25fa1c30c0c99672da8d5e47dd5585e4ff12e45b72"


@pytest.mark.parametrize("qid", ["evidence_effect", "pubmedqa_answer", "readmit_window"])
def test_the_wrong_folder_is_named(qid, tmp_path, capsys):
    assert main(["dataset", qid, str(tmp_path), "--out", str(tmp_path / "out")]) == 2
    assert str(tmp_path) in capsys.readouterr().err and not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["records.jsonl", "review.csv"])
def test_the_examples_are_valid(name):
    assert main(["check", "--records", str(EXAMPLES / name)]) == 0


def test_the_example_articles_are_open_and_credited(evidence):
    ids = {record.id for record in read_jsonl(EXAMPLES / "records.jsonl") if record.qid == "evidence_effect"}
    kept, credits = keep_open(
        to_record(record, "", 0) for record in evidence["validation"] if record["id"] in ids
    )
    assert len(kept) == len(ids) == 3
    assert all(credit.name in (EXAMPLES / "README.md").read_text(encoding="utf-8") for credit in credits)
    assert licence_of(parse_xml(EXAMPLES / "articles" / "PMC2900076.nxml"))["open"]
