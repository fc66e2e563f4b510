"""From text to the token sequence that a reader reads: Laya's as published, a cloze or a pair."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any

import tokenizers

from medroute.errors import MedrouteError, RecordError
from medroute.reader.base import TOKENIZER, locate_base
from medroute.reader.config import ReaderConfig
from medroute.records.question import Question, QuestionType, State

OPTION_TOKENS = 48


@dataclass(frozen=True)
class Tokens:
    """One forward pass's input. The head gives values at the positions in `markers`, in that order."""

    ids: list[int]
    markers: list[int]
    cut: bool = False  # text was dropped to fit the reader's length
    type: QuestionType = "choice"  # Laya's head is told the question's type


class Blank(Enum):
    MASK = "mask"


MASK = Blank.MASK
Piece = str | Blank


class Tokenizer:
    """A `tokenizer.json` that never pads, truncates or adds tokens of its own."""

    def __init__(self, path: Path, *, specials_as_text: bool = False) -> None:
        try:
            self.backend = tokenizers.Tokenizer.from_file(str(path))
        except Exception as error:  # tokenizers raises nothing narrower
            raise MedrouteError(f"{path} is not a tokenizer: {error}. Get the model's files again.") from None
        self.backend.no_padding()
        self.backend.no_truncation()
        self.backend.encode_special_tokens = specials_as_text
        wrapped = self.backend.encode("a")
        first = wrapped.special_tokens_mask.index(0)
        last = len(wrapped.ids) - wrapped.special_tokens_mask[::-1].index(0)
        self.start: list[int] = wrapped.ids[:first]
        self.end: list[int] = wrapped.ids[last:]

    def encode(self, text: str) -> list[int]:
        return self.encode_batch([text])[0]

    def encode_batch(self, texts: Sequence[str]) -> list[list[int]]:
        """Each text alone, in parallel and without holding the interpreter."""
        try:
            encodings = self.backend.encode_batch_fast(list(texts), add_special_tokens=False)
        except (TypeError, UnicodeError):  # half of a surrogate pair, which UTF-8 cannot hold
            raise RecordError("the text holds a broken Unicode character; decode its source again") from None
        return [one.ids for one in encodings]

    def word(self, text: str) -> int:
        """The id of a word that must be one token."""
        ids = self.encode(text)
        if len(ids) != 1:
            raise MedrouteError(f"{text!r} is {len(ids)} tokens in this base; choose a word that is one.")
        return ids[0]

    @property
    def mask(self) -> int:
        for name in ("[MASK]", "<mask>"):
            if (found := self.backend.token_to_id(name)) is not None:
                return int(found)
        raise MedrouteError('This base has no mask token, so it cannot fill a cloze; use the head "laya".')


def load_tokenizer(config: ReaderConfig, folder: Path | None = None, base: str | None = None) -> Tokenizer:
    """The reader folder's own tokenizer, or else its base's.

    Our heads read "[MASK]" in an article as text. The published procedure reads a special token's
    spelling as that token, so Laya's sequence does too.
    """
    if folder is None or not (folder / TOKENIZER).is_file():
        folder = locate_base(config, base, tokenizer=True)
    return Tokenizer(folder / TOKENIZER, specials_as_text=config.head != "laya")


def laya_tail(tokenizer: Tokenizer, question: Question) -> Tokens:
    """What follows the state: the instructions, then a line an option, whose newline is its marker."""
    from laya.common import render_options

    criteria: dict[str, Any] = {
        "choice": dict(zip(question.options, question.descriptions, strict=True)),
        "score": list(question.descriptions),
        "noul": dict(zip(("false", "true"), question.descriptions, strict=False)),
    }
    options = render_options({"t": question.type, "crit": criteria[question.type]})
    newline = tokenizer.encode("\n") or tokenizer.end  # BERT's vocabularies drop white space
    ids = tokenizer.encode("\n\n") + tokenizer.encode(f"{question.type} question: {question.instructions}")
    ids += newline
    markers = []
    for option in options:
        ids += tokenizer.encode(f" {option}")[:OPTION_TOKENS] + newline
        markers.append(len(ids) - 1)
    return Tokens(ids, markers, type=question.type)


def with_tail(state_ids: list[int], tail: Tokens, max_len: int) -> Tokens:
    """A tokenized state, cut from its end until it fits, then the tail."""
    kept = state_ids[: _room(max_len, len(tail.ids))]
    markers = [len(kept) + marker for marker in tail.markers]
    return Tokens(kept + tail.ids, markers, len(kept) < len(state_ids), tail.type)


def laya_sequences(
    tokenizer: Tokenizer, states: Sequence[State], question: Question, max_len: int
) -> list[Tokens]:
    """The published sequence for each state."""
    from laya.common import serialize_state

    tail = laya_tail(tokenizer, question)
    encoded = tokenizer.encode_batch([serialize_state(dict(state)) for state in states])
    return [with_tail(ids, tail, max_len) for ids in encoded]


def laya_sequence(tokenizer: Tokenizer, state: State, question: Question, max_len: int) -> Tokens:
    return laya_sequences(tokenizer, [state], question, max_len)[0]


def cloze_sequence(
    tokenizer: Tokenizer,
    *,
    before: Sequence[Piece] = (),
    body: Sequence[Piece],
    after: Sequence[Piece] = (),
    max_len: int,
) -> Tokens:
    """`before`, `body` and `after` between the base's start and end tokens; only `body` is cut, from its end.

    Each piece is tokenized alone, and a mask stands for a word with its leading space:
    `["Pain was", MASK, " with aspirin."]`. The markers are the prompt's masks (`before`, then `after`),
    followed by those of the body that survive. A prompt too long to leave any room is a RecordError.
    """
    head = tokenizer.start + _encode_pieces(tokenizer, before)
    tail = _encode_pieces(tokenizer, after) + tokenizer.end
    whole = _encode_pieces(tokenizer, body)
    kept = whole[: _room(max_len, len(head) + len(tail))]
    ids, mask = head + kept + tail, tokenizer.mask
    in_body = range(len(head), len(head) + len(kept))
    markers = sorted((at for at, token in enumerate(ids) if token == mask), key=lambda at: at in in_body)
    return Tokens(ids, markers, len(kept) < len(whole))


def pair_sequence(tokenizer: Tokenizer, premise: str, hypothesis: str, max_len: int) -> Tokens:
    """Two texts as an entailment model reads them. A long premise loses its start.

    The marker is the hypothesis's last word, before its full stop.
    """
    whole, claim = tokenizer.encode_batch([premise, hypothesis])
    tail = tokenizer.end + claim + tokenizer.end
    kept = whole[-_room(max_len, len(tokenizer.start) + len(tail)) :]
    ids = tokenizer.start + kept + tail
    return Tokens(ids, [len(ids) - len(tokenizer.end) - 2], len(kept) < len(whole))


def _encode_pieces(tokenizer: Tokenizer, pieces: Sequence[Piece]) -> list[int]:
    texts = iter(tokenizer.encode_batch([piece for piece in pieces if isinstance(piece, str)]))
    return [token for piece in pieces for token in ([tokenizer.mask] if piece is MASK else next(texts))]


def _room(max_len: int, prompt: int) -> int:
    if prompt >= max_len:
        raise RecordError(
            f"the question alone is {prompt} tokens, and this reader reads {max_len} in all; shorten it."
        )
    return max_len - prompt
