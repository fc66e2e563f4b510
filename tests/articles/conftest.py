import pytest

from medroute.evidence_effect import dataset


@pytest.fixture(scope="session")
def evidence(unpack):
    """Evidence Inference's records, by split."""
    return dataset.build(unpack("data/evidence-inference"))


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
