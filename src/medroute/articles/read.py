"""An article file as text: text and Markdown as they are, JATS and PDF as text with headings."""

from pathlib import Path
from threading import Lock

from medroute.articles import jats
from medroute.articles.xml import parse_xml
from medroute.errors import RecordError

TEXT = (".txt", ".text", ".md", ".markdown")
JATS = (".xml", ".nxml")
SUFFIXES = (*TEXT, *JATS, ".pdf")
MAX_FILE_BYTES = 100 << 20
MAX_CHARACTERS = 5_000_000  # in one article; a long one has 200,000
CACHED_CHARACTERS = 200_000_000

Articles = list[tuple[list[str], str]]  # each article of a file: its identifiers, and its text


def article_file(path: str | Path) -> tuple[Path, str]:
    """The file, and the article that `set.xml#PMC123` names within it ("" if none is named)."""
    name, _, member = str(path).rpartition("#")
    return (Path(name), member.strip()) if name.lower().endswith(JATS) else (Path(path), "")


def read_article(path: str | Path) -> str:
    """The article's text. A file is parsed once, however often it is named, unless it changes."""
    file, member = article_file(path)
    articles = _cache.get(file)
    if member:
        chosen = [text for ids, text in articles if member.lower() in map(str.lower, ids)]
    else:
        chosen = [text for _, text in articles]
    if len(chosen) != 1:
        names = [ids[0] for ids, _ in articles[:5] if ids] or ["PMC1234567"]
        problem = f'has no single article "{member}"' if member else f"holds {len(articles)} articles"
        raise RecordError(
            f'{file.name} {problem}; name one by its PMCID, PMID or DOI, as in "{file.name}#{names[0]}"'
        )
    if not chosen[0].strip():
        raise RecordError(
            f"{file.name} has no text{' for ' + member if member else ''}; use the full article"
        )
    if len(chosen[0]) > MAX_CHARACTERS:
        raise RecordError(f"{file.name} has over {MAX_CHARACTERS:,} characters; give one article a file")
    return chosen[0]


class _Cache:
    """Files' articles, or the reason that they have none. The longest unused go first."""

    def __init__(self) -> None:
        self.entries: dict[tuple[Path, int, int], tuple[Articles | str, int]] = {}
        self.size = 0
        self.lock = Lock()

    def get(self, file: Path) -> Articles:
        key = _identify(file)
        with self.lock:
            if (entry := self.entries.pop(key, None)) is None:
                entry = _entry(file)
                self.size += entry[1]
            while self.entries and self.size > CACHED_CHARACTERS:
                self.size -= self.entries.pop(next(iter(self.entries)))[1]
            self.entries[key] = entry
        if isinstance(entry[0], str):
            raise RecordError(entry[0])
        return entry[0]


_cache = _Cache()


def _identify(file: Path) -> tuple[Path, int, int]:
    if file.suffix.lower() not in SUFFIXES:
        raise RecordError(
            f"{file.name} is not a kind of article file that can be read; use {', '.join(SUFFIXES)}"
        )
    try:
        status = file.stat()
    except (OSError, ValueError):
        raise RecordError(f"the article file {file} was not found; check its name and folder") from None
    if not file.is_file():
        raise RecordError(f"{file} is not a file; name the article's own file")
    if status.st_size > MAX_FILE_BYTES:
        raise RecordError(
            f"{file.name} is over the limit of {MAX_FILE_BYTES >> 20} MB; give one article a file"
        )
    return file.resolve(), status.st_size, status.st_mtime_ns


def _entry(file: Path) -> tuple[Articles | str, int]:
    try:
        articles = _parse(file)
    except RecordError as error:
        return str(error), len(str(error))
    except OSError as error:
        raise RecordError(f"the article file {file} cannot be opened: {error.strerror}") from None
    return articles, sum(len(text) for _, text in articles)


def _parse(file: Path) -> Articles:
    if file.suffix.lower() in JATS:
        return _jats(file)
    if file.suffix.lower() in TEXT:
        return [([], _text(file))]
    from medroute.articles.pdf import read_pdf

    return [([], read_pdf(file))]


def _text(file: Path) -> str:
    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise RecordError(f"{file.name} is not UTF-8 text; save it with the encoding UTF-8")
    return text


def _jats(file: Path) -> Articles:
    root = parse_xml(file)
    articles = [
        article for article in root.iter("article") if next(article.iterancestors("article"), None) is None
    ]
    if not articles:
        raise RecordError(
            f"{file.name} is XML (<{root.tag}>) with no JATS <article> in it; "
            "use the full text from PubMed Central"
        )
    return [(jats.identifiers(article), jats.to_markdown(article)) for article in articles]
