"""An abstract and its question, as premises and hypotheses for a model that was trained on entailment.

The wordings are model input: changing one changes the answers of every release that was trained with it.
"""

from medroute.pubmedqa_answer.cloze import RESULTS
from medroute.reader.sequence import Tokenizer, Tokens, pair_sequence
from medroute.records.question import State


def as_claims(tokenizer: Tokenizer, state: State, max_len: int) -> list[Tokens]:
    """A pass over the whole abstract, and one over its results, where no aim is taken for a finding."""
    contexts, question = state["contexts"], " ".join(state["question"].split())
    first = next((at for at, context in enumerate(contexts) if RESULTS.search(context["section"])), -1)
    claims = (
        (contexts, f'The answer to the question "{question}" is yes.'),
        (contexts[first:], f'The authors conclude that the answer to "{question}" is yes.'),
    )
    return [
        pair_sequence(tokenizer, " ".join(part["text"] for part in parts), claim, max_len)
        for parts, claim in claims
    ]
