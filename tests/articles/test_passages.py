import hashlib
import json
import math

import plain
import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

from medroute.errors import MedrouteError, RecordError
from medroute.evidence_effect.bm25 import Scorer
from medroute.evidence_effect.passages import Selector, Statistics, WordCache, fit_statistics
from medroute.evidence_effect.prompt import QUESTION
from medroute.reader.sequence import Tokenizer, laya_tail

FINDING = "Headache was significantly shorter with aspirin than with placebo."
FILLER = "The clinic lies in a small town and it opens on most days of the week. " * 20


@pytest.fixture(scope="module")
def tokenizer(miniature):
    return Tokenizer(miniature / "release/evidence_effect/s9_ei_wavg/tokenizer.json")


@pytest.fixture(scope="module")
def published_statistics(miniature):
    return miniature / "release/evidence_effect/passage_selection/bm25_stats.json"


@pytest.fixture(scope="module")
def selector(tokenizer, published_statistics):
    statistics, tail = Statistics.load(published_statistics), laya_tail(tokenizer, QUESTION)
    return lambda max_len: Selector(statistics, tokenizer, tail, max_len)


def state(article, outcome="headache"):
    return {"intervention": "aspirin", "comparator": "placebo", "outcome": outcome, "article": article}


def seen(article, selection):
    return " ".join(article[start:end] for start, end in selection.spans)


def test_every_published_selection(shared, evidence, selector):
    rows = list(map(json.loads, (shared / "published/selection_6144.jsonl").read_text().splitlines()))
    select = selector(6144).select
    assert len(rows) == 1218
    for row, record in zip(rows, evidence["test"], strict=True):
        found = select(record["state"])
        digest = hashlib.sha256(",".join(map(str, found.tokens.ids)).encode()).hexdigest()[:16]
        assert (record["id"], found.spans[0], found.kept) == (
            row["id"],
            (0, row["front_chars"]),
            row["passages"],
        )
        assert (len(found.tokens.ids), digest) == (row["tokens"], row["ids_sha256"])
        assert "\n\n".join(record["state"]["article"][start:end] for start, end in found.spans) == found.text


@pytest.mark.parametrize("max_len", [300, 1000, 2500])
def test_other_lengths_agree_with_the_plain_procedure(evidence, selector, tokenizer, max_len):
    fast = selector(max_len)
    for record in evidence["validation"][::120]:
        expected = plain.select(record["state"], fast.statistics, tokenizer.encode, fast.limit)
        assert fast.select(record["state"]).tokens.ids == expected + fast.tail.ids


def test_windows_line_ends_change_nothing(evidence, selector):
    original = evidence["validation"][0]["state"]
    windows = original | {"article": original["article"].replace("\n", "\r\n")}
    assert selector(2000).select(windows).tokens == selector(2000).select(original).tokens


@pytest.mark.parametrize(
    "headings", [("Introduction", "Results"), ("## 1. Methods", "## 2. Results"), ("", "")]
)
def test_a_long_ordinary_article_keeps_its_results(selector, headings):
    article = "\n\n".join([headings[0], *[FILLER] * 12, headings[1], FINDING])
    found = selector(800).select(state(article))
    assert FINDING in found.text and FINDING in seen(article, found)
    assert len(found.tokens.ids) <= 800 and not found.tokens.cut
    assert "was cut" in found.notes[0]


def test_a_short_article_is_read_as_it_stands_but_for_its_references(selector):
    article = f"Results\n{FINDING}\n"
    found = selector(800).select(state(article))
    assert (found.text, found.spans, found.notes) == (article, [(0, len(article))], [])
    article += "\nReferences\n1. Smith J. Aspirin lengthens headache. 2001."
    found = selector(800).select(state(article))
    assert (found.text, seen(article, found), found.notes) == (f"BODY.RESULTS:\n{FINDING}", FINDING, [])


@pytest.mark.parametrize("form", ["TITLE: Trial\n\n  ABSTRACT:\n{}", "Trial\n\nAbstract\n\n{}"])
def test_a_cut_front_gives_only_spans_that_were_read(selector, form):
    article = form.format(" ".join(f"word{number}" for number in range(300)))
    found = selector(300).select(state(article))
    start, end = found.spans[-1]
    assert 50 < end < len(article) and found.text.endswith(article[start:end])
    assert "only its first" in found.notes[0]


def test_a_prompt_too_long_for_the_reader_is_an_error(selector):
    with pytest.raises(RecordError, match="shorten"):
        selector(300).select(state(FINDING, outcome=FILLER))


@given(
    st.text(st.sampled_from(" \xa0\u2009\n\t'\"\\.s1aé\u0301(中") | st.characters(codec="utf-8"), max_size=40)
)
def test_tokenizing_by_word_changes_no_token(tokenizer, text):
    line = json.dumps(text, ensure_ascii=False)
    cache = WordCache(tokenizer)
    assert cache.by_word and cache.encode(line) == tokenizer.encode(line)


def test_a_tokenizer_that_merges_across_spaces_is_given_whole_texts(tmp_path):
    backend = tokenizers.Tokenizer(tokenizers.models.BPE())
    backend.train_from_iterator(
        ["at the end of the trial a"] * 9, tokenizers.trainers.BpeTrainer(show_progress=False)
    )
    backend.save(str(tmp_path / "tokenizer.json"))
    merging = Tokenizer(tmp_path / "tokenizer.json")
    assert WordCache(merging).encode("at the end of the trial") == merging.encode("at the end of the trial")


def test_fitted_statistics_and_their_scores():
    article = "TITLE: Skipped\n\nBODY.X:\nPain fell, pain.\n\nThe pain rose"
    statistics = fit_statistics([article, article])
    assert statistics == Statistics(2, 3.0, {"body": 1, "pain": 2, "fell": 1, "rose": 1}, articles=1)
    expected = math.log(2) * 2.2 / (1 + 1.2 * (0.25 + 0.75 * 2 / 3))
    assert Scorer(["Pain fell", "Pain rose"], statistics).scores("rose, rose") == pytest.approx([0, expected])


def test_statistics_are_saved_in_the_published_form(published_statistics, tmp_path):
    Statistics.load(published_statistics).save(tmp_path / "saved.json")
    assert (tmp_path / "saved.json").read_bytes().strip() == published_statistics.read_bytes().strip()
    with pytest.raises(MedrouteError, match="not BM25 statistics"):
        Statistics.load(tmp_path / "absent.json")
