"""NOTICE, made from what each question's trainer recorded."""

from collections.abc import Iterable, Mapping

from medroute.release.credits import Credit
from medroute.release.provenance import Provenance

_FIRST_LINE = "A medroute release. For research only."
_KEPT = "Further notices (`medroute freeze` keeps everything below this line as it is)"
_WORKS = f"""{_FIRST_LINE}

The release format, the three built-in questions and the methods of training, calibration and evaluation
follow Fiorillo v0.5 (Li 2026, arXiv:2610.07019, Apache-2.0, huggingface.co/johanneli/fiorillo-v0.5).
Typed questions and the decision head come from Laya (Convai Innovations, Apache-2.0,
huggingface.co/convaiinnovations/laya). medroute is independent of both.
"""


def notice(provenances: Mapping[str, Provenance], earlier: str = "") -> str:
    """The text. Whatever `earlier` held that was not generated, such as another author's notice, is kept."""
    parts = [_WORKS]
    for qid, made in provenances.items():
        credits = [*([made.base] if made.base else []), *made.sources]
        if credits:
            parts.append(_section(f"{qid} is built on", credits))
        if made.notice:
            parts.append(f"The notice that came with the model of {qid}:\n\n{made.notice.strip()}\n")
    articles = {article for made in provenances.values() for article in made.articles}
    if articles:
        users = " and ".join(qid for qid, made in provenances.items() if made.articles)
        title = f"The {len(articles):,} open articles that were used to make {users}"
        parts.append(_section(title, sorted(articles, key=lambda article: (len(article.name), article))))
    kept = earlier.partition(_KEPT)[2] if earlier.startswith(_FIRST_LINE) else earlier
    return "\n".join([*parts, _KEPT, *([kept.strip("\n")] if kept.strip() else [])]) + "\n"


def _section(title: str, credits: Iterable[Credit]) -> str:
    lines = (". ".join(filter(None, (c.name, f"Licence: {c.licence}", c.citation))) for c in credits)
    return f"{title}:\n\n" + "".join(f"- {line}\n" for line in lines)
