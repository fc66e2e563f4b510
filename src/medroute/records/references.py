"""A literature search's export as records: one a reference, all asked the same question."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from medroute.errors import MedrouteError
from medroute.records.fields import listed, match_fields
from medroute.records.record import Failure, Record
from medroute.records.rows import ArticleIds, fail_row
from medroute.records.table import Asked


@dataclass
class Reference:
    """What medroute keeps of one reference."""

    line: int
    pmid: str = ""
    doi: str = ""
    title: str = ""
    first_author: str = ""
    year: str = ""
    journal: str = ""
    abstract: list[tuple[str, str]] = field(default_factory=list)  # (heading or "", text)
    problem: str = ""


def reference_records(
    references: Iterable[Reference], source: str, asked: Asked
) -> Iterator[Record | Failure]:
    """Each reference's record. One that comes up again is answered again, and says that it is a repeat."""
    qid = asked.qid or "pubmedqa_answer"
    keys = _state_keys(qid, source, asked)
    ids = ArticleIds()
    for number, reference in enumerate(references, 1):
        name = reference.pmid or reference.doi.lower() or f"reference-{number}"
        offered = {
            "question": asked.question,
            "title": reference.title,
            "abstract": _abstract(reference, qid),
        }
        columns = {
            **({"question": asked.question} if asked.question else {}),
            **{
                key: getattr(reference, key)
                for key in ("title", "first_author", "year", "journal", "pmid", "doi")
            },
        }
        state = {name: offered[key] for name, key in keys.items()}
        record = Record(ids.next(name), qid, state, None, {"article": name}, source, reference.line, columns)
        if record.id != name:
            record.notes = (f"the same reference as {name}, earlier in the file",)
        if reference.problem:
            yield fail_row(record, reference.problem)
        elif not reference.abstract and "abstract" in keys.values():
            title = listed([reference.title]) if reference.title else "this reference"
            yield fail_row(record, f"{title} has no abstract; add one, or screen it by hand")
        else:
            yield record


def _state_keys(qid: str, source: str, asked: Asked) -> dict[str, str]:
    """Which of the question, the title and the abstract fills each field."""
    if qid not in asked.questions:
        raise MedrouteError(f"{source} holds references; pass --qid, one of {listed(asked.questions)}.")
    question = asked.questions[qid]
    if not asked.question and any(field.name == "question" for field in question.fields):
        raise MedrouteError(
            f'{source} holds references; say what to ask of each with --question "Does ...?".'
        )
    match = match_fields(["question", "title", "abstract"], question)
    if match.problem or not match.keys:
        raise MedrouteError(f"{source} holds titles and abstracts, which are not the fields of {qid}.")
    return match.keys


def _abstract(reference: Reference, qid: str) -> str | list[dict[str, str]]:
    """In sections where the export marks them and the question can use them; otherwise one string."""
    if qid == "pubmedqa_answer" and any(heading for heading, _ in reference.abstract):
        return [{"section": heading, "text": text} for heading, text in reference.abstract]
    return " ".join(f"{heading}: {text}" if heading else text for heading, text in reference.abstract)
