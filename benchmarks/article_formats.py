"""Accuracy on Evidence Inference's validation prompts when each article comes in another format.

    python benchmarks/article_formats.py EVIDENCE_INFERENCE [--release R] [--limit N] [--no-model]

It also counts the doctors' marked evidence that is still whole, in a section that can be quoted, after
each conversion. `--limit 0` takes every prompt.
"""

import argparse
import random
import re
import tempfile
from pathlib import Path
from typing import Any

from article_layouts import blocks, plain_text, write_pdf

import medroute
from medroute.articles.read import read_article
from medroute.articles.sections import sections
from medroute.articles.xml import parse_xml
from medroute.evidence_effect.dataset import build
from medroute.evidence_effect.prompt import QUESTION

Records = list[dict[str, Any]]


def sample(records: Records, limit: int) -> Records:
    """Whole articles in a seeded order, until there are `limit` prompts."""
    pmcids = sorted({record["group"]["pmcid"] for record in records})
    random.Random(0).shuffle(pmcids)
    return sorted(records, key=lambda record: pmcids.index(record["group"]["pmcid"]))[: limit or None]


def convert(article: str, jats: Path, folder: Path) -> dict[str, str]:
    """What medroute reads from the article's file in each format."""
    references = [" ".join(" ".join(ref.itertext()).split()) for ref in parse_xml(jats).iter("ref")]
    parts = list(blocks(article, references))
    pdf = folder / f"{jats.stem}.pdf"
    write_pdf(parts, pdf)
    return {
        "original text": article,
        "JATS": read_article(jats),
        "plain headings": plain_text(parts),
        "plain headings, hard-wrapped": plain_text(parts, 72),
        "two-column PDF": read_article(pdf),
    }


def survivors(record: dict[str, Any], text: str) -> list[bool]:
    """For each marked span, whether its letters and digits run on unbroken in the text's sections."""

    def letters(string: str) -> str:
        return re.sub(r"[^a-z0-9]", "", string.lower())

    quotable = letters("".join(text[s.start : s.end] for s in sections(text) if s.kind != "references"))
    return [letters(record["state"]["article"][start:end]) in quotable for start, end in record["evidence"]]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("source", type=Path, help="a checkout of Evidence Inference")
    parser.add_argument("--release")
    parser.add_argument("--base")
    parser.add_argument("--limit", type=int, default=40, help="prompts; 0 for all")
    parser.add_argument("--no-model", action="store_true", help="count the surviving evidence alone")
    args = parser.parse_args()

    records = sample(build(args.source)["validation"], args.limit)
    originals = {record["group"]["pmcid"]: record["state"]["article"] for record in records}
    xml = next(args.source.glob("**/xml_files"))
    with tempfile.TemporaryDirectory() as folder:
        texts = {i: convert(text, xml / f"PMC{i}.nxml", Path(folder)) for i, text in originals.items()}
    release = None if args.no_model else medroute.load(args.release, base=args.base)

    print(f"{len(records):,} validation prompts in {len(texts)} articles. A failed record counts as wrong.\n")
    print("| format | marked evidence kept |" + (" accuracy | same answer | failed |" if release else ""))
    print("|---|---|" + ("---|---|---|" if release else ""))
    first: list[str | None] = []
    for name in next(iter(texts.values())):
        articles = [texts[record["group"]["pmcid"]][name] for record in records]
        pairs = list(zip(records, articles, strict=True))
        kept = [found for record, text in pairs for found in survivors(record, text)]
        row = f"| {name} | {sum(kept) / len(kept):.1%} |"
        if release:
            asked = [{"id": r["id"], "qid": r["qid"], "state": r["state"] | {"article": t}} for r, t in pairs]
            answers = [answer.get("answer") for answer in release.predict(asked)]
            first = first or answers
            right = sum(a == QUESTION.options[r["label"]] for a, r in zip(answers, records, strict=True))
            same = sum(a == b for a, b in zip(answers, first, strict=True))
            row += f" {right / len(records):.1%} | {same / len(records):.1%} | {answers.count(None)} |"
        print(row, flush=True)


if __name__ == "__main__":
    main()
