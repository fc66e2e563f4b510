"""An abstract and its question, as a cloze for a small reader."""

import re

from medroute.reader.hints import with_hints
from medroute.reader.sequence import MASK, Piece, Tokenizer, Tokens, cloze_sequence
from medroute.records.question import State

RESULTS = re.compile(r"RESULT|FINDING", re.IGNORECASE)


def as_cloze(tokenizer: Tokenizer, state: State, max_len: int) -> Tokens:
    """The question comes last. An abstract that is too long loses its start, and never its results."""
    contexts = sorted(state["contexts"], key=lambda context: bool(RESULTS.search(context["section"] or "")))
    text = "\n".join(with_hints(context["text"]) for context in contexts)
    question = " ".join(state["question"].split())
    after: list[Piece] = [f"\nQuestion: {question}\nAnswer:", MASK, "."]
    prompt = cloze_sequence(tokenizer, body=[], after=after, max_len=max_len)
    body = tokenizer.encode(text)
    kept, start = body[len(prompt.ids) - max_len :] if len(prompt.ids) < max_len else [], len(tokenizer.start)
    ids = prompt.ids[:start] + kept + prompt.ids[start:]
    return Tokens(ids, [prompt.markers[0] + len(kept)], len(kept) < len(body))
