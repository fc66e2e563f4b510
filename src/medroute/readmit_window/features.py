"""Columns derived from an encounter's published fields, and from nothing else.

A frozen pool names the ones that it reads, so a column's meaning must never change: add a new name instead.
"""

from functools import cache

import numpy as np

from medroute.readmit_window.diagnoses import position
from medroute.readmit_window.uci import MEDICATIONS
from medroute.specialist import Floats
from medroute.trees.table import Categories, Column, Table, row_count

DIAGNOSES = ("diag_1", "diag_2", "diag_3")
LATER = "later encounter"  # 1 only in the extra training rows: every answer is for a first encounter
CONDITIONS: dict[str, list[tuple[float, float]]] = {  # ICD-9 ranges, each up to but not including its end
    "heart failure": [(402, 403), (404, 405), (425, 426), (428, 429)],
    "ischaemic heart disease": [(410, 415)],
    "arrhythmia": [(426, 428)],
    "cerebrovascular disease": [(430, 439)],
    "arterial disease": [(440, 449)],
    "kidney disease": [(403, 405), (581, 589)],
    "chronic lung disease": [(490, 497)],
    "liver disease": [(70, 71), (456, 457), (570, 574)],
    "diabetes": [(250, 251)],
    "diabetic complications": [(250.4, 250.9)],
    "uncomplicated risk factors": [(250, 250.01), (272, 273), (278, 279), (401, 402)],
    "cancer": [(140, 209)],
    "metastasis": [(196, 200)],
    "anaemia or other blood disease": [(280, 290)],
    "mental disorder": [(290, 320)],
    "ulcer, cellulitis or osteomyelitis": [(681, 683), (707, 708), (730, 731)],
    "pregnancy": [(630, 680)],
    "symptoms": [(780, 800)],
    "injury or poisoning": [(800, 996)],
    "complications of care": [(996, 1000)],
}
RATIOS = {
    "medications a day": ("num_medications", "time_in_hospital"),
    "laboratory tests a day": ("num_lab_procedures", "time_in_hospital"),
    "medications a diagnosis": ("num_medications", "number_diagnoses"),
    "procedures a medication": ("num_procedures", "num_medications"),
}
# In an answer's contributions, a column that restates one field is counted as that field.
CREDIT: dict[str, str | None] = {
    LATER: None,
    "age": "age band",
    "specialty known": "medical_specialty",
    "procedures up to two": "num_procedures",
    **{f"{name} number": name for name in DIAGNOSES},
}


def derive(table: Table) -> dict[str, Column]:
    """The table with every derived column."""
    numbers = {name: column for name, column in table.items() if not isinstance(column, Categories)}
    words = {name: column for name, column in table.items() if isinstance(column, Categories)}
    doses = [words[f"med_{name}"] for name in MEDICATIONS]
    visits = numbers["number_outpatient"] + numbers["number_emergency"] + numbers["number_inpatient"]
    diagnoses = [words[name].map(_describe).reshape(-1, 1 + len(CONDITIONS)).T for name in DIAGNOSES]
    conditions = (diagnoses[0] + diagnoses[1] + diagnoses[2])[1:]
    return {
        **table,
        LATER: np.zeros(row_count(table)),
        "age": words["age band"].map(lambda band: float(band[1:].partition("-")[0]) if band else np.nan),
        "specialty known": words["medical_specialty"].map(bool),
        "procedures up to two": np.minimum(numbers["num_procedures"], 2),
        "visits in the year before": visits,
        "diabetes medications": np.sum([dose.map(lambda value: value != "No") for dose in doses], axis=0),
        "doses changed": np.sum([dose.map(lambda value: value in ("Up", "Down")) for dose in doses], axis=0),
        **{name: numbers[above] / np.maximum(numbers[below], 1) for name, (above, below) in RATIOS.items()},
        **{f"{name} number": described[0] for name, described in zip(DIAGNOSES, diagnoses, strict=True)},
        **{f"diagnoses of {name}": count for name, count in zip(CONDITIONS, conditions, strict=True)},
    }


@cache  # there are fewer than 1,500 codes
def _describe(diagnosis: str | None) -> Floats:
    """A code's position, then whether it belongs to each condition."""
    number = position(diagnosis) if diagnosis else np.nan
    belongs = [any(start <= number < end for start, end in ranges) for ranges in CONDITIONS.values()]
    return np.array([number, *belongs])
