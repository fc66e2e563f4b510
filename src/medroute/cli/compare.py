"""Judge a candidate recipe against a base recipe, from the releases that they trained."""

import argparse
from pathlib import Path

from medroute.errors import MedrouteError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("qid", help="the question that both releases have a reader for")
    parser.add_argument("base", type=Path, help="the release that the base recipe trained")
    parser.add_argument("candidate", type=Path, help="the release that the candidate recipe trained")


def run(args: argparse.Namespace) -> int:
    from medroute.reader.rule import objections

    (base, records), (candidate, theirs) = (_scores(one / args.qid) for one in (args.base, args.candidate))
    if records != theirs:
        raise MedrouteError("The two were scored on different validation records; train both with the same.")
    for name, scores in (("base", base), ("candidate", candidate)):
        print(f"{name}: " + ", ".join(f"{score:.4f} (seed {seed})" for seed, score in scores.items()))
    found = objections(base, candidate)
    print(f"Keep the base: {'; '.join(found)}." if found else "The candidate wins.")
    return 1 if found else 0


def _scores(folder: Path) -> tuple[dict[str, float], object]:
    from medroute.release.provenance import read_provenance

    made = read_provenance(folder)
    if "run_scores" not in made.details:
        raise MedrouteError(f"{folder} has no scores of reader runs; make it with `medroute train`.")
    return made.details["run_scores"], made.calibrated_on
