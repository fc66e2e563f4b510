"""An article given as a file's name. A name is never taken for the article's text."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from medroute.errors import RecordError
from medroute.records.question import Question
from medroute.records.record import Failure, Record
from medroute.records.rows import fail_row

ARTICLE = "article"
FILE_KEY = "article_file"
FILE_COLUMNS = (
    *("articlefile", "articlefilename", "articlepath", "filename", "filepath", "file"),
    *("pdffile", "pdf", "path", "fulltext", "articletext"),
)
_SUFFIX = re.compile(
    r"\.(pdf|txt|text|md|markdown|n?xml(#\S+)?|docx?|rtf|odt|html?|epub|gz|zip)$", re.IGNORECASE
)


def is_file_name(cell: str) -> bool:
    """One line that ends as a document's name does."""
    return len(cell) < 4096 and "\n" not in cell.strip() and bool(_SUFFIX.search(cell.strip().strip('"')))


def is_prose(cell: str) -> bool:
    """Several lines, more than a file's name can hold, or a whole sentence. "Smith 2020" is none of them."""
    text = cell.strip()
    sentence = len(text) > 255 or (text.endswith((".", "!", "?")) and len(text.split()) >= 6)
    return not is_file_name(cell) and (sentence or "\n" in text)


def article_path(name: str, folder: Path) -> Path:
    """Where a name points, allowing for Windows' slashes and the quotes that its "Copy as path" adds."""
    return folder / name.strip().strip('"').replace("\\", "/")


def named_file(name: str, folder: Path) -> Path:
    """The file itself, without the `#PMC123` that picks one article of a set."""
    from medroute.articles.read import article_file

    return article_file(article_path(name, folder))[0]


def load_articles(
    records: Iterable[Record | Failure], folder: Path, questions: Mapping[str, Question]
) -> Iterator[Record | Failure]:
    """Put the text of each state's `article_file` in its `article`."""
    readers = {
        qid for qid, q in questions.items() if any(f.name == ARTICLE for f in q.fields) or not q.fields
    }
    for record in records:
        if isinstance(record, Record) and record.qid in readers and FILE_KEY in record.state:
            try:
                _load(record, folder)
            except RecordError as error:
                yield fail_row(record, str(error))
                continue
        yield record


def _load(record: Record, folder: Path) -> None:
    from medroute.articles.read import read_article

    state = dict(record.state)
    name = state.pop(FILE_KEY)
    if state.get(ARTICLE):
        raise RecordError(f'give "{ARTICLE}" or "{FILE_KEY}", not both')
    if not isinstance(name, str) or not name.strip():
        raise RecordError(f'"{FILE_KEY}" must be the name of a file')
    path = article_path(name, folder)
    if not os.path.isfile(named_file(name, folder)):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
        raise RecordError(
            f'there is no article file "{name[:300]}" in {folder.resolve()}; '
            "give its name from that folder, with its extension, or the article's whole text"
        )
    record.state = state | {ARTICLE: read_article(path)}
    record.group = {ARTICLE: article_path(name, Path()).as_posix()} | (record.group or {})
    if record.columns is None:
        record.columns = shown_fields(state) | {FILE_KEY: name}


def shown_fields(state: Mapping[str, object]) -> dict[str, object]:
    """The parts of a state that belong in a table of answers: its plain values, but not a whole article."""
    return {
        key: value for key, value in state.items() if key != ARTICLE and isinstance(value, str | int | float)
    }
