import shutil

import pytest
from studies import RISK, patients, run, train, write_csv


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """A trained `release`, the same after testing as `tested`, and their files. Do not change them."""
    folder = tmp_path_factory.mktemp("study")
    assert train(folder, "risk", RISK, patients(300, 1), patients(100, 2)) == 0
    write_csv(folder / "test.csv", patients(200, 3))
    shutil.copytree(folder / "release", folder / "tested")
    training = folder / "train.csv", folder / "validation.csv"
    assert run("freeze", folder / "tested", "--test", folder / "test.csv", "--train", *training) == 0
    return folder


@pytest.fixture
def release(study, tmp_path):
    return shutil.copytree(study / "release", tmp_path / "release")


@pytest.fixture
def tested(study, tmp_path):
    return shutil.copytree(study / "tested", tmp_path / "tested")


@pytest.fixture
def data(study):
    """The flags that give `freeze` and `audit` the study's records."""
    return ["--test", study / "test.csv", "--train", study / "train.csv", study / "validation.csv"]
