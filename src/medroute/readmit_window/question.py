"""The readmission question, and the other names under which people keep its fields."""

from medroute.readmit_window.uci import MEDICATIONS
from medroute.records.question import Field, Question


def _field(name: str, about: str, *aliases: str) -> Field:
    return Field(name, about, required=False, aliases=aliases)


_FIELDS = (
    _field("age band", "a decade, or an age in years", "age", "age years", "age in years", "age group"),
    _field("sex", "Female or Male", "gender"),
    _field("admission type", "a UCI id or its description", "admission_type_id"),
    _field("admission source", "a UCI id or its description", "admission_source_id"),
    _field(
        "discharge disposition",
        "a UCI id or its description; not death or hospice",
        "discharge_disposition_id",
        "disposition",
    ),
    _field("time_in_hospital", "days from admission to discharge", "length of stay", "los"),
    _field("num_lab_procedures", "laboratory tests during the stay", "number_lab_procedures"),
    _field("num_procedures", "other procedures during the stay", "number_procedures"),
    _field("num_medications", "distinct medications during the stay", "number_medications"),
    _field("number_outpatient", "outpatient visits in the year before", "num_outpatient"),
    _field("number_emergency", "emergency visits in the year before", "num_emergency"),
    _field("number_inpatient", "inpatient stays in the year before", "num_inpatient"),
    _field("number_diagnoses", "diagnoses recorded", "num_diagnoses"),
    _field("diag_1", "the primary diagnosis, in ICD-9", "diagnosis 1", "primary diagnosis"),
    _field("diag_2", "the second diagnosis, in ICD-9", "diagnosis 2", "secondary diagnosis"),
    _field("diag_3", "the third diagnosis, in ICD-9", "diagnosis 3"),
    _field("max_glu_serum", "None (not measured), Norm, >200, >300, or mg/dL"),
    _field("A1Cresult", "None (not measured), Norm, >7, >8, or a percentage", "A1c", "HbA1c"),
    _field("medications", "{name: Steady, Up or Down}; or give one column a medication"),
    _field("change", "Ch if the diabetes medications changed, or No"),
    _field("diabetesMed", "Yes if any diabetes medication was prescribed, or No"),
    _field("medical_specialty", "the admitting physician's specialty", "specialty"),
    *(_field(name, "No, Steady, Up or Down", f"med_{name}", f"medications.{name}") for name in MEDICATIONS),
)

QUESTION = Question(
    qid="readmit_window",
    type="score",
    instructions="How soon after this hospital discharge is the patient readmitted?",
    options=("0", "1", "2"),
    descriptions=(
        "no readmission after this discharge",
        "readmitted more than 30 days after this discharge",
        "readmitted within 30 days of this discharge",
    ),
    fields=_FIELDS,
    example={
        "age band": "[70-80)",
        "sex": "Female",
        "admission type": "Emergency",
        "admission source": "Emergency Room",
        "discharge disposition": "Discharged to home",
        "time_in_hospital": 4,
        "num_lab_procedures": 45,
        "num_procedures": 1,
        "num_medications": 16,
        "number_outpatient": 0,
        "number_emergency": 0,
        "number_inpatient": 1,
        "number_diagnoses": 9,
        "diag_1": "428",
        "diag_2": "250.02",
        "diag_3": "401",
        "max_glu_serum": "None",
        "A1Cresult": ">8",
        "medications": {"metformin": "Steady", "insulin": "Up"},
        "change": "Ch",
        "diabetesMed": "Yes",
        "medical_specialty": "Cardiology",
    },
)
