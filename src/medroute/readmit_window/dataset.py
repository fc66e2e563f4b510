"""The UCI data set "Diabetes 130-US hospitals" (Strack et al. 2014) as records, in the published splits."""

import csv
import random
from functools import cache
from pathlib import Path
from typing import Any

from medroute.errors import MedrouteError, RecordError
from medroute.readmit_window.question import QUESTION
from medroute.readmit_window.uci import MEDICATIONS, OUT_OF_COHORT
from medroute.readmit_window.values import READERS
from medroute.records.fields import match_fields

SEED = 20260927  # Fiorillo's, so that the splits are the published ones
LABELS = ("NO", ">30", "<30")
Row = dict[str, str]
Json = dict[str, Any]


def build(folder: Path) -> dict[str, list[Json]]:
    """The three published splits, of first encounters, and `train_with_later`.

    That file is for training: every encounter of the training patients, and of nobody else.
    """
    path = folder / "diabetic_data.csv"
    try:
        encounters = _encounters(path)
    except (KeyError, TypeError, ValueError) as error:
        raise MedrouteError(f"{path} is not the UCI file ({error}); download data set 296 again") from error
    first: dict[str, str] = {}
    for patient, record in encounters:
        first.setdefault(patient, record["id"])
    cohort = [pair for pair in encounters if pair[1]["state"]["discharge disposition"] not in OUT_OF_COHORT]
    firsts = {patient: record for patient, record in cohort if record["id"] == first[patient]}
    patients = _split(sorted(firsts))
    splits = {
        split: [record for patient, record in firsts.items() if patient in chosen]
        for split, chosen in patients.items()
    }
    splits["train_with_later"] = [
        record | {"group": record["group"] | {"patient": patient, "later": record["id"] != first[patient]}}
        for patient, record in cohort
        if patient in patients["train"]
    ]
    return splits


def _split(patients: list[str]) -> dict[str, set[str]]:
    random.Random(SEED).shuffle(patients)
    train = int(0.8 * len(patients))
    test = train + int(0.1 * len(patients))
    return {
        "train": set(patients[:train]),
        "validation": set(patients[train:test]),
        "test": set(patients[test:]),
    }


def _encounters(path: Path) -> list[tuple[str, Json]]:
    """Each encounter's patient and record, in encounter order."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = csv.DictReader(file)
        headers = match_fields(rows.fieldnames or (), QUESTION).keys
        numbered = {int(row["encounter_id"]): (row["patient_nbr"], _record(row, headers)) for row in rows}
    return [numbered[number] for number in sorted(numbered)]


def _record(row: Row, headers: dict[str, str]) -> Json:
    state: Json = {}
    for name in READERS:
        if name == "change" and (doses := {drug: row[drug] for drug in MEDICATIONS if row[drug] != "No"}):
            state["medications"] = doses
        if (value := _value(name, row[headers[name]])) is not None:
            state[name] = value
    label = LABELS.index(row["readmitted"])
    return {
        "id": f"uci-{row['encounter_id']}",
        "qid": QUESTION.qid,
        "state": state,
        "label": label,
        "target": [float(option == label) for option in range(len(LABELS))],
        "group": {"sex": row["gender"], "age_band": row["age"], "race": row["race"].replace("?", "unknown")},
    }


@cache
def _value(name: str, text: str) -> str | int | None:
    try:
        value = READERS[name](text)
    except RecordError as error:
        raise ValueError(f'{name} is "{text}"; {error}') from error
    return int(value) if isinstance(value, float) else value
