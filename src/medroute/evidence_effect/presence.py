"""Notices, by its words alone, an article that does not discuss a prompt's outcome or arms."""

from medroute.articles.words import starts, stems
from medroute.errors import RecordError
from medroute.evidence_effect.index import Index
from medroute.evidence_effect.prompt import Prompt
from medroute.evidence_effect.ranker import Ranker

# The three phrases' presences add up to 3 at most. Among 3,752 real training and validation prompts the
# least sum was 1.3 (misspelt arms), so the refusal leaves a real prompt its answer.
REFUSED = 1.1
DOUBTED = 0.35
DOUBTFUL_RANGE = 0.3  # of the logits, which leaves the top answer a probability of about 0.4


def presence(ranker: Ranker, index: Index, text: str) -> float:
    """The share of a phrase's words, by idf, that the article has in some form."""
    weights = ranker.idf(set(stems(text)))
    held = sum(
        w if term in index.rows else w / 2 * (starts([term])[0] in index.rows) for term, w in weights.items()
    )
    return held / sum(weights.values()) if weights else 1.0


def check_presence(ranker: Ranker, index: Index, prompt: Prompt) -> list[str]:
    """Notes on what the article hardly mentions. With nothing to read, a RecordError."""
    if not index.sentences:
        raise RecordError("article has no sentence to read; give the report's text")
    phrases = {
        "outcome": prompt.outcome,
        "intervention": prompt.intervention,
        "comparator": prompt.comparator,
    }
    shares = {name: presence(ranker, index, text) for name, text in phrases.items()}
    if sum(shares.values()) < REFUSED:
        absent = [name for name, share in shares.items() if share < 0.6]
        raise RecordError(
            f"the article hardly mentions the {' or the '.join(absent)}; check that it is the right "
            "article, or use its own terms"
        )
    return [f"the article hardly mentions the {name}" for name, share in shares.items() if share < DOUBTED]
