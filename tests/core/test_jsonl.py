import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from medroute.errors import MedrouteError
from medroute.records import jsonl
from medroute.records.record import Answer, Failure, Quote, Record

RECORDS = [
    {"id": f"r{n}", "qid": "q", "state": {"text": f'é {n} "}}]\u2028', "list": [{"n": n}]}} for n in range(3)
]
LINES = [json.dumps(record, ensure_ascii=False).encode() for record in RECORDS]
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


def read(data, qid=None):
    return list(jsonl.read_stream(io.BytesIO(data), "in.jsonl", qid))


def plain(records):
    return [{"id": record.id, "qid": record.qid, "state": record.state} for record in records]


@pytest.mark.parametrize(
    "data",
    [
        b"\n".join(LINES),
        b"\xef\xbb\xbf" + b"\r\n".join(LINES) + b"\r\n",
        b"".join(b"\xef\xbb\xbf" + line + b"\n" for line in LINES),  # files joined with cat
        b"\n \n" + b"\n\n\t".join(LINES) + b"\n\n",
        b",\n".join(LINES),
        b"\r".join(LINES),
        json.dumps(RECORDS).encode(),
        b"\xef\xbb\xbf" + json.dumps(RECORDS, indent=2).replace("\n", "\r\n").encode(),
        "\n".join(json.dumps(record, indent=2) for record in RECORDS).encode(),  # as jq prints
    ],
)
def test_files_as_people_save_them_give_the_clean_records(data):
    assert plain(read(data)) == RECORDS


@given(st.lists(st.dictionaries(st.text(), values, max_size=3), max_size=4), st.sampled_from([None, 1]))
def test_any_states_survive_as_lines_and_as_an_array(states, indent):
    records = [{"id": n, "qid": "q", "state": state} for n, state in enumerate(states)]
    assert plain(read("\n".join(map(json.dumps, records)).encode())) == records
    assert plain(read(json.dumps(records, indent=indent, ensure_ascii=False).encode())) == records


@given(st.binary(max_size=40) | values.map(lambda value: json.dumps(value).encode()))
def test_any_other_line_costs_no_record(noise):
    results = read(b"\n".join([LINES[0], noise, *LINES[1:]]))
    assert plain(result for result in results if isinstance(result, Record)) == RECORDS


@given(st.text('[]{}",:\\ \n1', max_size=30))
def test_any_document_ends_in_failures_alone(text):
    assert all(isinstance(result, Failure) for result in read(b"[\n" + text.encode()))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (b'{"id": "x", "qid": "q", "state": {', "not valid JSON"),
        (b'{"id": "x", "qid": "q", "state": {"a": "caf\xe9"}}', "UTF-8"),
        (b'{"id": "x", "qid": "q", "state": {"a": "\\ud83d"}}', "UTF-8"),
        (b'{"id": "x", "state": {}}', "--qid"),
        (b'{"id": "x", "qid": "q", "state": "text"}', '"state" must be an object'),
        (b'{"id": [1], "qid": "q", "state": {}}', "the id must be"),
        (b"{", "not valid JSON"),
        (b"[1, 2]", "expected an object"),
        (b'{"id": "x", "qid": "q", "state": {"a": ' + b"[" * 40 + b"]" * 40 + b"}}", "levels deep"),
        (
            b'{"id": "x", "qid": "q", "state": {}, "a": ' + b"[" * 100_000 + b"]" * 100_000 + b"}",
            "levels deep",
        ),
        (b'{"id": "x", "qid": "q", "state": {"a": "' + b"x" * (40 << 20) + b'"}}', "16 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("place", [0, 1])
def test_a_bad_line_fails_alone_and_says_where_and_why(line, words, place):
    results = read(b"\n".join([*LINES[:place], line, *LINES[place:]]))
    failure = results.pop(place)
    assert failure.error.startswith(f"in.jsonl line {place + 1}") and words in failure.error
    assert plain(results) == RECORDS and results[-1].line == 4


def test_a_mistake_in_an_array_fails_one_record_and_names_its_line():
    data = json.dumps(RECORDS, indent=1).replace('"id": "r1"', "\"id\": 'r1'")
    first, failure, last = read(data.encode())
    assert plain([first, last]) == [RECORDS[0], RECORDS[2]]
    assert failure.error.startswith("in.jsonl line 14:")


def test_ids_may_be_numbers_or_absent_and_nan_is_absent():
    data = b'{"id": 7, "state": {"a": NaN, "b": Infinity}}\n{"id": 8.0, "state": {}}\n{"state": {}}\n'
    data += b'{"id": "", "qid": "r", "state": {}}'
    records = read(data, qid="q")
    assert [(r.id, r.qid) for r in records] == [(7, "q"), (8, "q"), ("line-3", "q"), ("line-4", "r")]
    assert records[0].state == {"a": None, "b": "Infinity"}
    assert [r.id for r in read(b'[{"state": {}}, {"state": {}}]', qid="q")] == ["line-1", "line-1#2"]


def test_whole_files_that_cannot_be_read_say_why(monkeypatch, tmp_path):
    with pytest.raises(MedrouteError, match="UTF-16"):
        read(LINES[0].decode().encode("utf-16"))
    with pytest.raises(MedrouteError, match="Cannot read"):
        list(jsonl.read_jsonl(tmp_path / "absent.jsonl"))
    monkeypatch.setattr(jsonl, "MAX_DOCUMENT_BYTES", 100)
    with pytest.raises(MedrouteError, match="one record a line"):
        read(json.dumps(RECORDS).encode())


def test_answers_are_read_back_and_unknown_keys_ignored(tmp_path):
    answer = Answer(
        1, "q", "s", {"a": 0.1, "b": 0.9}, "b", 2, [], 0.9, evidence=[Quote("t", 0, 1, "RESULTS")]
    )
    written = [answer, Failure(None, None, "why")]
    later = b'{"id": 2, "qid": "q", "probabilities": {"a": 1}, "answer": "a", "new": [1]}\n'
    (tmp_path / "a.jsonl").write_bytes(jsonl.encode_answers(written) + later)
    assert list(jsonl.read_answers(tmp_path / "a.jsonl")) == [
        *written,
        Answer(2, "q", "", {"a": 1}, "a", 0, []),
    ]
    (tmp_path / "a.jsonl").write_bytes(LINES[0])
    with pytest.raises(MedrouteError, match="line 1 is not an answer"):
        list(jsonl.read_answers(tmp_path / "a.jsonl"))
