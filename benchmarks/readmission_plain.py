"""The plain procedure for readmission: read every record, build a pandas frame, ask both libraries, write.

It shares with medroute only the definitions of the derived columns and the calibration, and checks no input.
"""

import argparse
import json
from pathlib import Path

import catboost
import numpy as np
import pandas as pd
import xgboost

from medroute.calibration.families import Calibration
from medroute.readmit_window.diagnoses import position
from medroute.readmit_window.features import CONDITIONS, DIAGNOSES, LATER, RATIOS
from medroute.readmit_window.uci import MEDICATIONS
from medroute.readmit_window.values import READERS

DOSES = [f"med_{name}" for name in MEDICATIONS]


def published_columns(states: list[dict]) -> pd.DataFrame:
    rows = []
    for state in states:
        row = {name: state.get(name) for name in READERS}
        for name, column in zip(MEDICATIONS, DOSES, strict=True):
            row[column] = state.get("medications", {}).get(name, "No")
        rows.append(row)
    return pd.DataFrame(rows)


def derived_columns(frame: pd.DataFrame) -> pd.DataFrame:
    def number(name: str) -> pd.Series:
        return frame[name].astype(float)

    codes = pd.DataFrame(
        {f"{d} number": frame[d].map(position, na_action="ignore") for d in DIAGNOSES}, dtype=float
    )
    columns = {
        LATER: 0,
        "age": frame["age band"].map(lambda band: int(band[1:].split("-")[0]), na_action="ignore"),
        "specialty known": frame["medical_specialty"].notna(),
        "procedures up to two": number("num_procedures").clip(upper=2),
        "visits in the year before": sum(
            number(f"number_{k}") for k in ("outpatient", "emergency", "inpatient")
        ),
        "diabetes medications": (frame[DOSES] != "No").sum(axis=1),
        "doses changed": frame[DOSES].isin(["Up", "Down"]).sum(axis=1),
    }
    for name, (above, below) in RATIOS.items():
        columns[name] = number(above) / number(below).clip(lower=1)
    for name, ranges in CONDITIONS.items():
        columns[f"diagnoses of {name}"] = sum(((codes >= a) & (codes < b)).sum(axis=1) for a, b in ranges)
    return codes.assign(**columns)


def recode(frame: pd.DataFrame, tables: dict) -> pd.DataFrame:
    columns = {}
    for name in tables["frame_columns"]:
        listed, fill = tables["frame_categories"].get(name), tables.get("frame_fill", {}).get(name)
        if listed is None:
            columns[name] = (
                frame[name].astype(np.float32).fillna(np.float32(np.nan if fill is None else fill))
            )
        else:
            column = frame[name] if fill is None else frame[name].fillna(listed[int(fill)])
            columns[name] = pd.Categorical(column.where(column.isin(listed)), categories=listed)
    return pd.DataFrame(columns)


def as_numbers(frame: pd.DataFrame) -> pd.DataFrame:
    indices = {name: frame[name].cat.codes.replace(-1, np.nan) for name in frame.select_dtypes("category")}
    return frame.assign(**indices).astype(np.float32)


def rates(frame: pd.DataFrame, tables: dict) -> list[pd.DataFrame]:
    """Each of the embedded pool's tables of outcome rates, joined on its key."""
    joined = []
    for number, rate in enumerate(tables.get("frame_rates", [])):
        total = 0
        for key in rate["keys"]:
            left = as_numbers(frame.iloc[:, key])
            cells = pd.DataFrame(rate["cells"], columns=left.columns, dtype=np.float32)
            right = cells.join(pd.DataFrame(rate["effects"], dtype=np.float32).add_prefix(f"rate {number} "))
            total += left.merge(right, how="left").iloc[:, len(key) :].fillna(0)
        joined.append(total)
    return joined


def predict(folder: Path, states: list[dict], threads: int = -1) -> np.ndarray:
    pool, tables = (
        json.loads((folder / name).read_text("utf-8")) for name in ("pool.json", "recode_tables.json")
    )
    files = pool.get("files", {"xgboost_tuned": "xgboost_tuned.json", "catboost_tuned": "catboost_tuned.cbm"})
    frame = published_columns(states)
    if not set(tables["frame_columns"]) <= set(frame):
        frame = frame.join(derived_columns(frame))
    frame = recode(frame, tables)
    logits = 0
    for name, file in files.items():
        if name == "xgboost_tuned":
            model = xgboost.Booster(model_file=folder / file)
            model.set_param({"nthread": threads})
            columns = pd.concat([frame, *rates(frame, tables)], axis=1)
            if missing_as := model.attr("missing_as"):
                columns = as_numbers(columns).fillna(np.float32(missing_as))
            p = model.inplace_predict(columns)
        else:
            strings = {c: frame[c].astype(object).fillna("missing") for c in tables["frame_categories"]}
            model = catboost.CatBoost().load_model(str(folder / file))
            p = model.predict(frame.assign(**strings), "Probability", thread_count=threads)
        logits += pool["weights"][name] * np.log(np.maximum(p.astype(float), 1e-12)) / pool["T"]
    return Calibration.load(folder / "calibration.json").apply(logits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag in ("--records", "--release", "--out"):
        parser.add_argument(flag, type=Path, required=True)
    parser.add_argument("--threads", type=int, default=-1)
    args = parser.parse_args()
    with args.records.open(encoding="utf-8") as file:
        records = [json.loads(line) for line in file]
    probabilities = predict(args.release / "readmit_window", [r["state"] for r in records], args.threads)
    with args.out.open("w", encoding="utf-8") as file:
        for record, row in zip(records, probabilities.tolist(), strict=True):
            answer = {"id": record["id"], "qid": record["qid"], "system": "plain"}
            answer |= {
                "probabilities": dict(zip("012", row, strict=True)),
                "answer": str(row.index(max(row))),
            }
            file.write(json.dumps(answer | {"passes": 0, "notes": []}) + "\n")


if __name__ == "__main__":
    main()
