import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from medroute.errors import MedrouteError, RecordError
from medroute.reader.sequence import MASK, Tokenizer, cloze_sequence, laya_sequence, laya_tail, load_tokenizer
from medroute.records.question import Question

CLS, SEP, MASK_ID = 1, 2, 3
TEXT = st.lists(st.text(max_size=8) | st.sampled_from(["[MASK]", " [SEP]", "[CLS]"]), max_size=4).map("".join)


@pytest.fixture(scope="module")
def cloze(make_config):
    return load_tokenizer(make_config("bert", "cloze"))


@pytest.fixture(scope="module")
def laya(make_config):
    return load_tokenizer(make_config())


def question(type="choice", options=("yes", "no"), descriptions=("so", "not so")):
    return Question("q", type, "Is it?", options, descriptions, ())


@given(body=st.lists(TEXT | st.just(MASK), max_size=6), prompt=TEXT, room=st.integers(1, 60))
def test_a_cloze_keeps_its_prompt_and_has_only_the_masks_asked_for(cloze, body, prompt, room):
    tail = [*cloze.encode(prompt), MASK_ID, SEP]
    max_len = 1 + room + len(tail)
    whole = cloze_sequence(cloze, body=body, after=[prompt, MASK], max_len=10_000)
    tokens = cloze_sequence(cloze, body=body, after=[prompt, MASK], max_len=max_len)
    assert [token for token in whole.ids if token <= MASK_ID] == [
        CLS,
        *[MASK_ID] * (body.count(MASK) + 1),
        SEP,
    ]
    assert tokens.ids == whole.ids[: -len(tail)][: 1 + room] + tail
    assert tokens.cut == (len(whole.ids) > max_len)
    assert tokens.markers[0] == len(tokens.ids) - 2
    assert tokens.markers[1:] == [at for at, token in enumerate(tokens.ids[:-2]) if token == MASK_ID]


def test_the_prompts_masks_come_first(cloze):
    assert cloze_sequence(cloze, before=[MASK], body=[MASK], after=[MASK], max_len=9).markers == [1, 3, 2]


def test_a_prompt_that_leaves_no_room_fails_its_record(cloze):
    with pytest.raises(RecordError, match="alone is 23 tokens"):
        cloze_sequence(cloze, body=["text"], after=["x" * 20, MASK], max_len=23)


def test_stored_truncation_and_padding_are_ignored(laya):
    assert [len(ids) for ids in laya.encode_batch(["", "x", "x" * 100])] == [0, 1, 100]


@pytest.mark.parametrize(
    ("asked", "lines"),
    [
        (question(), [" yes: so", " no: not so"]),
        (question("score", ("0", "1")), [" level 0: so", " level 1: not so"]),
        (question("noul", ("false", "true"), ("not so", "so")), [" false: not so", " true: so"]),
        (question(descriptions=("x" * 99, "")), [" yes: " + "x" * 42, " no"]),
    ],
)
def test_the_published_sequence(laya, asked, lines):
    text = '{"a": "é"}\n\n' + f"{asked.type} question: Is it?\n" + "".join(line + "\n" for line in lines)
    tokens = laya_sequence(laya, {"a": "é"}, asked, 500)
    assert (tokens.ids, tokens.cut, tokens.type) == (laya.encode(text), False, asked.type)
    assert tokens.markers == [len(tokens.ids) - 2 - len(lines[1]), len(tokens.ids) - 1]


def test_a_long_state_is_cut_from_its_end(laya):
    state, tail = {"a": "word " * 100}, laya_tail(laya, question())
    tokens = laya_sequence(laya, state, question(), len(tail.ids) + 20)
    assert tokens.ids == laya.encode(json.dumps(state)[:20]) + tail.ids
    assert (tokens.markers, tokens.cut) == ([20 + marker for marker in tail.markers], True)


def test_a_damaged_tokenizer(tmp_path):
    (tmp_path / "tokenizer.json").write_text("{")
    with pytest.raises(MedrouteError, match="is not a tokenizer"):
        Tokenizer(tmp_path / "tokenizer.json")


def test_a_broken_character_fails_its_record(laya):
    with pytest.raises(RecordError, match="broken Unicode"):
        laya_sequence(laya, {"a": "\ud83d"}, question(), 500)


def test_a_base_needs_a_tokenizer_only_when_the_reader_has_none(make_config, tmp_path):
    config = make_config()
    Path(config.base, "tokenizer.json").rename(tmp_path / "tokenizer.json")
    assert len(load_tokenizer(config, tmp_path).encode("abc")) == 3
    with pytest.raises(MedrouteError, match="save_pretrained"):
        load_tokenizer(config)
