"""python predict.py --records records.jsonl --out answers.jsonl

The same as `medroute predict`, for a checkout. After `make`, any Python will do: it hands over to .venv.
"""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

if __name__ == "__main__":
    root = Path(__file__).resolve().parent
    python = root / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if find_spec("medroute") is None:
        if not python.exists() or Path(sys.prefix).resolve() == (root / ".venv").resolve():
            print(f"medroute is not installed. Run `make` in {root} first.", file=sys.stderr)
            sys.exit(2)
        if os.name == "nt":  # Windows has no true exec
            sys.exit(subprocess.call([str(python), *sys.argv]))
        os.execv(python, [str(python), *sys.argv])

    from medroute.cli import main

    sys.exit(main(["predict", *sys.argv[1:]]))
