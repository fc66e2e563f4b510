import random
import re

from hypothesis import given
from hypothesis import strategies as st

from medroute.evaluation.overlap import find_overlap
from medroute.pubmedqa_answer.dataset import build
from medroute.records.record import Record


def records(texts):
    return [Record(number, "q", {"text": text}) for number, text in enumerate(texts)]


def prose(rng, length):
    return [f"w{rng.randrange(50_000)}" for _ in range(length)]


def flagged_by_definition(training, item):
    def grams(words, n):
        return [tuple(words[at : at + n]) for at in range(len(words) - n + 1)]

    runs = set(grams(training, 5))
    covered = {at + n for at, gram in enumerate(grams(item, 5)) if gram in runs for n in range(5)}
    candidate = set(grams(training, 8)) & set(grams(item, 8))
    return training == item or (bool(candidate) and len(covered) >= len(item) / 2)


texts = st.lists(st.lists(st.sampled_from("ab"), min_size=1, max_size=40), max_size=6)


@given(texts, texts)
def test_it_agrees_with_the_definition(training, evaluation):
    found = find_overlap(records(map(" ".join, training)), records(map(" ".join, evaluation)))
    pairs = [
        (row, column)
        for row, one in enumerate(training)
        for column, item in enumerate(evaluation)
        if flagged_by_definition(one, item)
    ]
    assert found.training == sorted({row for row, _ in pairs})
    assert found.evaluation == sorted({column for _, column in pairs})


def test_half_of_an_item_is_the_line():
    rng = random.Random(0)
    item = prose(rng, 100)
    training = [" ".join(prose(rng, 300) + item[:kept]) for kept in (49, 50)]
    assert find_overlap(records(training), records([" ".join(item)])).training == [1]


def test_a_copy_is_found_among_many_texts_that_share_a_stock_phrase():
    rng = random.Random(0)
    stock = prose(rng, 30)
    training, evaluation = ([" ".join(stock + prose(rng, 60)) for _ in range(200)] for _ in range(2))
    training[7] = " ".join(evaluation[150:170])
    found = find_overlap(records(training), records(evaluation))
    assert (found.training, found.evaluation) == ([7], list(range(150, 170)))


def test_a_real_abstract_is_found_retyped_inside_a_trial_article(unpack):
    splits = build(unpack("data/pubmedqa"))
    train, test = (
        [Record(r["id"], r["qid"], r["state"]) for r in splits[name]] for name in ("train", "test")
    )
    assert find_overlap(train, test).evaluation == []

    words = re.findall(r"\w+", " ".join(part["text"] for part in test[41].state["contexts"]).upper())
    words[::15] = ["changed"] * len(words[::15])
    body = " ".join(part["text"] for record in train[:20] for part in record.state["contexts"])
    article = f"ABSTRACT:\n{', '.join(words)}\n\nBODY.RESULTS:\n{body}"
    prompts = [
        Record(n, "evidence_effect", {"outcome": f"outcome {n}", "article": article}) for n in range(3)
    ]
    found = find_overlap([*prompts, *train], test)
    assert (found.training, found.evaluation) == ([0, 1, 2], [41])


def test_rows_of_a_small_table_may_be_identical_by_chance():
    rng = random.Random(0)

    def rows(count, values):
        return [
            Record(n, "q", {"a": rng.randrange(values), "b": rng.randrange(values)}) for n in range(count)
        ]

    coarse = find_overlap(rows(500, 30), rows(200, 30), text=False)
    assert 50 < len(coarse.evaluation) <= coarse.by_chance
    training = rows(500, 10_000)
    fine = find_overlap(training, rows(200, 10_000) + training[:3], text=False)
    assert (fine.evaluation, fine.by_chance) == ([200, 201, 202], 0)
