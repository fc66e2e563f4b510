"""One row a record. What the columns mean is worked out once, so a row costs a few look-ups."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from operator import itemgetter

from medroute.errors import MedrouteError, RecordError
from medroute.records import labels
from medroute.records.article_cells import ARTICLE, FILE_COLUMNS, FILE_KEY, is_file_name, is_prose
from medroute.records.cells import tidy_id, tidy_state
from medroute.records.fields import listed, match_fields, plain
from medroute.records.header import (
    ARTICLE_IDS,
    ROW_IDS,
    NoQuestion,
    choose_question,
    column,
    fit,
    with_file_columns,
)
from medroute.records.question import Field, Question
from medroute.records.record import Failure, Record
from medroute.records.rows import ArticleIds, Row, fail_row

_TOTALS = ("total", "totals", "grand total")


@dataclass(frozen=True)
class Asked:
    """What the user asked for: the release's questions, --qid and --question."""

    questions: Mapping[str, Question]
    qid: str | None = None
    question: str | None = None


class Layout:
    """Where one question's fields, label and subgroups stand in a row."""

    def __init__(self, header: list[str], question: Question, asked: str | None) -> None:
        if not question.fields:
            question = replace(question, fields=_every_field(header))
        offered = [*header, "question"] if asked and column(header, ["question"]) is None else header
        match = match_fields(offered, with_file_columns(question))
        if match.problem or not match.keys:
            hint = '; or pass --question "..."' if 'missing "question"' in match.problem else ""
            raise RecordError(f"for {question.qid}, {match.problem or 'no column is a field'}{hint}")
        if asked and "question" not in match.keys:
            raise RecordError(f"{question.qid} takes no --question; leave it out")
        self.qid = question.qid
        self._asked = {match.keys["question"]: asked} if asked else {}
        places = {key: header.index(key) for key in match.keys.values() if key in header}
        self.needed = max(places.values(), default=-1) + 1
        self.article = places.pop(match.keys[ARTICLE]) if ARTICLE in match.keys else None
        self._file = column(header, FILE_COLUMNS)
        self._keys, self._values = tuple(places), _picker(list(places.values()))
        self._label = labels.label_column(header, question)
        groups = labels.group_columns(header)
        self._group_cells = _picker(list(groups.values()))
        self._group = lru_cache(4096)(partial(labels.read_group, tuple(groups)))

    def fill(self, record: Record, cells: list[str], decimal_comma: bool) -> None:
        """Give the record its state, label and subgroups."""
        state = tidy_state(self._keys, self._values(cells), decimal_comma)
        for key, text in self._asked.items():
            state[key] = state.get(key) or text
        if self.article is not None:
            state |= self._article(cells[self.article], "" if self._file is None else cells[self._file])
        if self._label is not None:
            record.label = labels.read_label(cells[self._label], self.qid)
        record.state, record.group = state, self._group(self._group_cells(cells)) or None

    @staticmethod
    def _article(cell: str, file_cell: str) -> dict[str, str]:
        """The text, or the file to read. Beside a column of files, `article` often holds a citation."""
        if is_file_name(file_cell) and not is_file_name(cell) and len(cell) < 1000:
            return {FILE_KEY: file_cell}
        return {ARTICLE: cell} if is_prose(cell) or not cell.strip() else {FILE_KEY: cell}


class Table:
    """Turns the rows under one header into records. A header that cannot work is refused at once."""

    def __init__(self, header: list[str], source: str, asked: Asked) -> None:
        self._header, self._source, self._asked = header, source, asked
        self._id = column(header, ROW_IDS + ARTICLE_IDS)
        self._id_names_article = column(header, ROW_IDS) is None
        self._qid = column(header, ["qid"])
        ours = (column(header, ["id"]), self._qid)  # every table of answers has these two already
        carried = [place for place in range(len(header)) if place not in ours]
        self._carried = _picker(carried)
        self._names = self._carried(_distinct(header))
        self._unnamed = [f"column {place + 1}" for place, name in enumerate(header) if not name]
        self._layouts: dict[str, Layout] = {}
        if self._qid is None:
            self._layouts[""] = self._only_layout()

    @property
    def may_name_files(self) -> bool:
        return self._qid is not None or self._layouts[""].article is not None

    def records(self, rows: Iterator[Row], ids: "RowIds", delimiter: str = "") -> Iterator[Record | Failure]:
        """`delimiter` is empty for a sheet, whose rows cannot have slipped sideways."""
        header, names, source, width = self._header, self._names, self._source, len(self._header)
        for line, cells, problem in rows:
            if cells == header or not (problem or any(map(str.strip, cells))):
                continue
            found = len(cells)
            cells += [""] * (width - found)
            name = "" if self._id is None else tidy_id(cells[self._id])
            columns = dict(zip(names, self._carried(cells), strict=True))
            for unnamed in self._unnamed:
                if columns.get(unnamed) == "":
                    del columns[unnamed]
            record = Record(ids.next(name, self._id_names_article), "", {}, None, None, source, line, columns)
            try:
                if problem:
                    raise RecordError(problem)
                if cells[0].strip().lower() in _TOTALS and "" in cells[1:width]:
                    raise RecordError("this is a row of totals, not a record; remove it")
                layout = self._layout("" if self._qid is None else cells[self._qid].strip())
                record.qid = layout.qid
                if found != width and delimiter:
                    _check_width(cells, found, width, layout.needed, delimiter)
                elif found > width:
                    columns |= {
                        f"column {n}": cell for n, cell in enumerate(cells[width:], width + 1) if cell
                    }
                layout.fill(record, cells, delimiter == ";")
            except RecordError as error:
                yield fail_row(record, str(error))
            else:
                yield record

    def _only_layout(self) -> Layout:
        questions, qid, asked = self._asked.questions, self._asked.qid, self._asked.question
        offered = [*self._header, "question"] if asked else self._header
        source = self._source or "The DataFrame"
        question = questions[qid] if qid else choose_question(offered, questions, source)
        try:
            return Layout(self._header, question, asked)
        except RecordError as error:
            found = listed(filter(None, self._header))
            kind = MedrouteError if fit(offered, question) >= 0.5 else NoQuestion
            raise kind(f"{source} (columns {found}): {error}") from None

    def _layout(self, cell: str) -> Layout:
        """The layout for a qid cell."""
        if cell not in self._layouts:
            questions = self._asked.questions
            name = plain(cell or self._asked.qid or "")
            question = next((q for qid, q in questions.items() if plain(qid) == name), None)
            if question is None:
                raise RecordError(f"qid is {listed([cell])}; expected one of {listed(questions)}")
            takes_question = any(field.name == "question" for field in question.fields)
            self._layouts[cell] = Layout(
                self._header, question, self._asked.question if takes_question else None
            )
        return self._layouts[cell]


class RowIds:
    """Ids for all the rows of one file. A row with none is named after its place among the records."""

    def __init__(self) -> None:
        self._count = 0
        self._articles = ArticleIds()

    def next(self, cell: str, names_article: bool) -> str:
        self._count += 1
        if not cell:
            return f"row-{self._count}"
        return self._articles.next(cell) if names_article else cell


def _check_width(cells: list[str], found: int, width: int, needed: int, delimiter: str) -> None:
    """Empty cells at a row's end may come and go. Any other difference puts values under wrong names."""
    if found < needed or any(map(str.strip, cells[width:])):
        remedy = (
            f"put quotation marks around a cell that holds {delimiter!r}" if found > width else "add the rest"
        )
        raise RecordError(f"the header has {width} cells and this row has {found}; {remedy}")


def _every_field(header: list[str]) -> tuple[Field, ...]:
    """For a question that is yet to be trained: every column that has no other part to play."""
    other = {column(header, ["qid"]), column(header, ["label"]), *labels.named_groups(header).values()}
    names = [
        n for i, n in enumerate(header) if i not in other and plain(n) not in ("", *ROW_IDS, *ARTICLE_IDS)
    ]
    names = [ARTICLE if plain(name) in (ARTICLE, plain(FILE_KEY)) else name for name in names]
    return tuple(map(Field, dict.fromkeys(names)))


def _distinct(header: Sequence[str]) -> list[str]:
    """Names under which no cell is lost."""
    seen: Counter[str] = Counter()
    names = []
    for place, cell in enumerate(header, 1):
        name = cell or f"column {place}"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} (column {place})")
    return names


def _picker(places: list[int]) -> Callable[[list[str]], tuple[str, ...]]:
    if len(places) > 1:
        return itemgetter(*places)
    return lambda cells: tuple(cells[place] for place in places)
