import pytest

from medroute.records.read import read_records
from medroute.router.routes import BUILT_IN


@pytest.fixture(scope="session")
def questions():
    return {qid: route.question for qid, route in BUILT_IN.items()}


@pytest.fixture(scope="session")
def read(tmp_path_factory, questions):
    """`read(text)` saves the text in `read.folder` and gives its records."""

    def records(content, name="sheet.csv", questions=questions, **options):
        path = records.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_records(path, questions, **options))

    records.folder = tmp_path_factory.mktemp("files")
    (records.folder / "papers").mkdir()
    (records.folder / "papers" / "Müller 2020.txt").write_text("Results\nPain fell with aspirin.", "utf-8")
    return records
