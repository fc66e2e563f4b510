import hashlib
import json
from itertools import islice

import numpy as np
import pandas as pd
import pytest

import medroute
from medroute.errors import MedrouteError
from medroute.readmit_window.dataset import build
from medroute.records.jsonl import write_jsonl
from medroute.records.read import read_records

PUBLISHED = {
    "train": "ab3be43c7f47ecd94cf7f6df1d5d652a786b2d0ccf41629be90f74b4e2746702",
    "validation": "651bd1ab5b4c63cafa5a20ed68489cdc197d110f864ed5816adf4a8dd53d3644",
    "test": "6f10d7ead393dfdcc84a1de4d1fd879b5bcc8aa0f8c4b2a7ecc97936e6bbbf3d",
}


@pytest.fixture(scope="module")
def splits(unpack):
    return build(unpack("data/diabetes-130"))


@pytest.fixture(scope="module")
def release(miniature):
    return medroute.load(miniature / "release", threads=1)


def probabilities(answers):
    return np.array([list(answer["probabilities"].values()) for answer in answers])


@pytest.mark.parametrize("order", [list, reversed])
def test_the_miniature_gives_the_published_procedures_answers(miniature, release, order):
    records, expected = (
        [row for row in map(json.loads, (miniature / name).read_bytes().splitlines()) if "uci-" in row["id"]]
        for name in ("records.jsonl", "expected.jsonl")
    )
    answers = release.predict([row | {"state": dict(order(row["state"].items()))} for row in records])
    np.testing.assert_allclose(probabilities(answers), probabilities(expected), atol=1e-6)
    assert {answer["system"] for answer in answers} == {"readmission_pool_v2"}


@pytest.mark.parametrize("split", PUBLISHED)
def test_the_splits_have_the_published_checksums(splits, split, tmp_path):
    write_jsonl(tmp_path / "split.jsonl", splits[split])
    assert hashlib.sha256((tmp_path / "split.jsonl").read_bytes()).hexdigest() == PUBLISHED[split]


def test_later_encounters_are_those_of_training_patients_alone(splits):
    extended = splits["train_with_later"]
    first = [record for record in extended if not record["group"]["later"]]
    assert [record["id"] for record in first] == [record["id"] for record in splits["train"]]
    assert {record["group"]["patient"] for record in extended} == {r["group"]["patient"] for r in first}
    assert len(extended) > len(first)


def test_another_file_is_refused(tmp_path):
    (tmp_path / "diabetic_data.csv").write_text("a,b\n1,2\n")
    with pytest.raises(MedrouteError, match="not the UCI file"):
        build(tmp_path)


def test_the_raw_file_and_a_default_dataframe_give_the_records_probabilities(unpack, splits, release):
    path, rows = unpack("data/diabetes-130") / "diabetic_data.csv", 4000
    frame = pd.read_csv(path, nrows=rows)
    raw = list(islice(read_records(path, release.questions), rows))
    answers = [answer for _, answer in release.stream(raw)]
    failed = [hasattr(answer, "error") for answer in answers]
    assert failed == frame["discharge_disposition_id"].isin([11, 13, 14, 19, 20, 21]).tolist()

    by_id = {record["id"]: record for record in splits["train_with_later"]}
    places = [place for place, number in enumerate(frame["encounter_id"]) if f"uci-{number}" in by_id]
    expected = probabilities(release.predict([by_id[f"uci-{n}"] for n in frame["encounter_id"][places]]))
    assert len(places) > 2500
    np.testing.assert_array_equal([list(answers[place].probabilities.values()) for place in places], expected)
    np.testing.assert_array_equal(probabilities(release.predict(frame.iloc[places])), expected)
