from itertools import islice

import pytest
from msgspec.structs import replace

from medroute.readmit_window.dataset import build
from medroute.records.read import from_objects, read_records
from medroute.records.record import Record
from medroute.release.credits import Credit
from medroute.release.fingerprints import Seen, seen, trained_on
from medroute.release.notice import notice
from medroute.release.provenance import inherit, read_provenance, record_calibration, record_training
from medroute.router.routes import BUILT_IN
from medroute.training import TrainingJob, install, staging_folder

ARTICLE = Credit("PMC12", "CC BY 4.0", "Okafor et al. A trial. Trials 2015")


def prompt(number, pmcid, outcome="pain"):
    state = {"intervention": "aspirin", "comparator": "placebo", "outcome": outcome}
    state["article"] = f"TITLE: Trial {pmcid}\n\nPain was lower with aspirin than with placebo."
    return Record(f"evidence-{number}", "evidence_effect", state, 1, {"pmcid": pmcid})


@pytest.fixture
def evidence(tmp_path):
    folder = tmp_path / "evidence_effect"
    base = "answerdotai/ModernBERT-base@8949b90"
    record_training(
        folder, trained=[prompt(1, 12)], calibrated=[prompt(2, 13)], seeds=[7], base=base, articles=[ARTICLE]
    )
    return folder


def test_a_record_is_recognised_under_another_id_label_case_and_key_order(evidence):
    original = prompt(1, 12)
    retyped = {key.title(): value.upper() for key, value in reversed(original.state.items())}
    disguised = replace(original, id="new", label=0, state=retyped | {"note": "mine"}, group=None)
    records = [disguised, prompt(2, 13), prompt(3, "PMC12", "fever"), prompt(4, 14)]
    assert seen(evidence, records) == Seen(trained=1, calibrated=1, same_article=1)
    assert trained_on(evidence, records) == [True, False, True, False]
    assert not seen(evidence, [prompt(4, 14)])
    assert seen(evidence.with_name("pubmedqa_answer"), []) is None


def test_rows_of_the_raw_uci_file_are_recognised_in_six_bytes_each(unpack, tmp_path):
    source, sample = unpack("data/diabetes-130"), tmp_path / "sample"
    sample.mkdir()
    (sample / "IDS_mapping.csv").write_bytes((source / "IDS_mapping.csv").read_bytes())
    with (source / "diabetic_data.csv").open() as file:
        (sample / "diabetic_data.csv").write_text("".join(islice(file, 600)))
    questions = {"readmit_window": BUILT_IN["readmit_window"].question}
    splits = {name: list(from_objects(rows, questions)) for name, rows in build(sample).items()}
    folder = tmp_path / "readmit_window"
    record_training(folder, trained=splits["train"], calibrated=splits["validation"], seeds=[])

    raw = list(read_records(sample / "diabetic_data.csv", questions))
    assert seen(folder, raw) == Seen(len(splits["train"]), len(splits["validation"]), 0)
    assert (folder / "audit/trained.fingerprints").stat().st_size == 6 * len(splits["train"])


def test_calibrating_again_keeps_the_earlier_records_seen(evidence):
    record_calibration(evidence, [prompt(5, 15), prompt(6, 16)])
    assert read_provenance(evidence).calibrated_on.records == 2
    assert seen(evidence, [prompt(2, 13), prompt(5, 15)]).calibrated == 2


def test_the_notice_credits_the_base_the_data_and_each_article_once(evidence):
    follower = evidence.with_name("pubmedqa_answer")
    record_training(follower, trained=[Record("pubmedqa-1", "pubmedqa_answer", {})], calibrated=[], seeds=[])
    inherit(follower, evidence)
    assert read_provenance(follower).articles == [ARTICLE]
    text = notice({folder.name: read_provenance(folder) for folder in (evidence, follower)})
    assert text.count("- PMC12. Licence: CC BY 4.0. Okafor et al. A trial. Trials 2015\n") == 1
    for credited in ("Fiorillo", "Laya", "ModernBERT-base@8949b90. Licence: Apache", "DeYoung", "Jin et al"):
        assert credited in text
    assert "Strack" not in text


def test_installing_keeps_the_model_that_it_replaces_and_its_recipes(release, tmp_path):
    (release / "risk/larger.toml").write_text("trials = 9")
    job = TrainingJob([], [], staging_folder(tmp_path / "work", "risk"), tmp_path / "work")
    job.warn("few examples")
    install(job, release)
    assert not (release / "risk/pool.json").exists()
    assert len(list(job.work.glob("replaced-*/risk/pool.json"))) == 1
    assert (release / "risk/larger.toml").read_text() == "trials = 9"
    assert read_provenance(release / "risk").warnings == ["few examples"]
    assert "risk/" not in (release / "SHA256SUMS.txt").read_text()
