import csv
import os
import re
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "own-questions.md"


def test_the_tutorial_ends_in_an_audited_release_that_answers_well(tmp_path):
    tutorial = PAGE.read_text().partition("\n## Tutorial\n")[2].partition("\n## ")[0]
    script = "".join(re.findall(r"```sh\n(.*?)```", tutorial, re.DOTALL))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Audit passed" in done.stdout
    assert "skip" not in done.stdout
    with (tmp_path / "answers.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 119
    assert sum(row["answer"] == row["label"] for row in rows) > 105
