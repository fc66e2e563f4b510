import os
import tarfile
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["browser"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets, sample exports and golden files that MEDROUTE_TEST_DATA names."""
    folder = os.environ.get("MEDROUTE_TEST_DATA")
    if not folder:
        pytest.skip("set MEDROUTE_TEST_DATA to the folder of data sets and golden files")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def unpack(shared, tmp_path_factory):
    """`unpack("data/pubmedqa")` unpacks that archive once and gives its folder. Do not change its files."""
    root = tmp_path_factory.mktemp("unpacked")

    def folder(name):
        target = root / Path(name).name
        if not target.exists():
            with tarfile.open(shared / f"{name}.tar.xz") as archive:
                archive.extractall(root, filter="data")
        return target

    return folder


@pytest.fixture(scope="session")
def miniature(unpack):
    """A Fiorillo-format release with random weights: base/, release/, records.jsonl, expected.jsonl."""
    return unpack("published/miniature")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail if any test is skipped")


def pytest_sessionfinish(session):
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and session.config.getoption("--no-skips"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
