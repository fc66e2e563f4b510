"""Audit a release: are these the frozen files, and does what its card says hold?

A criterion of the bar that the card shows as failed does not fail the audit, since the card is then
true. One that fails without the card saying so does.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from medroute.release import baseline, manifest, measuring
from medroute.release.card import number
from medroute.release.data import Data
from medroute.release.fingerprints import seen
from medroute.release.provenance import describe
from medroute.release.replay import SAMPLE, read_known, replay_known
from medroute.release.results import METRICS, Results, read_bar, read_reference, read_results
from medroute.router.release import Release

TOLERANCE = {"trees": 0.002, "torch": 0.01}  # in a figure: bfloat16 turns some of a reader's even answers
PASS, FAIL, SKIP, DISCLOSED = "pass", "FAIL", "skip", "NOT MET"


@dataclass(frozen=True)
class Finding:
    status: str
    subject: str
    reason: str

    def __str__(self) -> str:
        return f"{self.status:<8}{self.subject}: {self.reason}"


def audit(release: Release, read_data: Callable[[], Data]) -> Iterator[Finding]:
    """The findings, as they are made. Nothing is loaded from a release whose files have changed."""
    if differences := manifest.verify(release.folder):
        yield from (Finding(FAIL, "files", line) for line in differences.lines())
        return
    count = len(manifest.read_manifest(release.folder))
    yield Finding(PASS, "files", f"all {count} are as they were frozen; release digest {release.digest}")
    data = read_data()
    release.load_trees(release.questions)
    for qid in release.questions:
        for finding in _question(release, qid, data):
            yield Finding(finding.status, f"{qid} {finding.subject}", finding.reason)


def _question(release: Release, qid: str, data: Data) -> Iterator[Finding]:
    if known := read_known(release, qid):
        agreement = replay_known(release, qid, known)
        yield Finding(_status(agreement.same), "known answers", str(agreement))
    else:
        yield Finding(SKIP, "known answers", "the release has none")
    claimed = read_results(release.folder / qid)
    if claimed:
        yield _card(release, qid, claimed)
    if qid not in data.test:
        yield Finding(SKIP, "figures and overlap", "give its records with --test and --train")
        for verdict in claimed.bar if claimed else ():
            if verdict.passed is False:
                yield Finding(DISCLOSED, f"bar {verdict.number}", f"{verdict.detail} (as the card says)")
        return
    if claimed and claimed.test != describe(data.test[qid]):
        reason = (
            f"the card's are of {claimed.test.records:,} other records, or of another order or other labels"
        )
        yield Finding(FAIL, "figures", f"{reason}; to score new records, use `medroute evaluate`")
        return
    found = measuring.measure(release, qid, data, *_reference(release, qid, data, claimed))
    yield _figures(found, claimed, TOLERANCE[release.routes[qid].runtime])
    yield from _bar(found, claimed)
    yield from _overlap(release, qid, data, found, claimed)


def _status(passed: bool) -> str:
    return PASS if passed else FAIL


def _card(release: Release, qid: str, claimed: Results) -> Finding:
    """The page that people read must show the stored results, and those must be of these weights."""
    if claimed.model != manifest.present_digest(release.folder, qid):
        return Finding(FAIL, "card", "its results were measured on other files than these")
    path = release.folder / manifest.CARD
    text = path.read_text("utf-8", errors="replace") if path.is_file() else ""
    section = text.partition(f"\n## {qid}\n")[2].partition("\n## ")[0]
    shown = all(number(figure.value) in section for figure in claimed.figures.values())
    shown &= section.count("| FAILED |") == sum(verdict.passed is False for verdict in claimed.bar)
    return Finding(_status(shown), "card", f"it {'shows' if shown else 'does not show'} the stored results")


def _reference(
    release: Release, qid: str, data: Data, claimed: Results | None
) -> tuple[str, measuring.Reference]:
    """The baseline is fitted again when its training records are given. Else the stored answers serve."""
    bar = read_bar(release.folder / qid)
    name = bar.reference if bar else baseline.NAME
    if name == baseline.NAME and qid in data.training:
        given = describe(data.training[qid])
        if claimed is None or any(one.training == given for one in claimed.overlap):
            return name, measuring.baseline_reference(release, qid, data)
    return name, read_reference(release.folder / qid) if claimed else []


def _figures(found: Results, claimed: Results | None, tolerance: float) -> Finding:
    values = ", ".join(f"{METRICS[name]} {number(figure.value)}" for name, figure in found.figures.items())
    values += f" on {found.counts['scored']:,} of {found.test.records:,} records"
    values += f", from answers of which up to {SAMPLE} were replayed" * found.sampled
    if claimed is None:
        return Finding(SKIP, "figures", f"the card has none to compare; here {values}")
    wrong = [
        f"{METRICS[name]} of {system} is {number(now.value)}, not {number(then.value)}"
        for system, row in claimed.systems.items()
        for name, then in row.items()
        if (now := found.systems.get(system, {}).get(name)) and abs(now.value - then.value) > tolerance
    ]
    if found.counts["scored"] != claimed.counts["scored"]:
        wrong.append(f"{found.counts['scored']:,} records are scored, not {claimed.counts['scored']:,}")
    return Finding(
        _status(not wrong), "figures", "; ".join(wrong) or f"{values}, within {tolerance} of the card's"
    )


def _bar(found: Results, claimed: Results | None) -> Iterator[Finding]:
    stated = {verdict.number: verdict.passed for verdict in claimed.bar} if claimed else {}
    for verdict in found.bar:
        subject = f"bar {verdict.number}"
        if verdict.passed is False and stated.get(verdict.number) is False:
            yield Finding(DISCLOSED, subject, f"{verdict.detail} (as the card says)")
        else:
            yield Finding(
                SKIP if verdict.passed is None else _status(verdict.passed), subject, verdict.detail
            )


def _overlap(
    release: Release, qid: str, data: Data, found: Results, claimed: Results | None
) -> Iterator[Finding]:
    folder = release.folder / qid
    if met := seen(folder, data.test[qid]):  # the fingerprints know of records that --train may leave out
        checks = [*found.overlap, *(claimed.overlap if claimed else ())]
        allowed = max((one.allowed for one in checks), default=0)
        yield Finding(
            _status(max(vars(met).values()) <= allowed), "fingerprints", f"{met} ({allowed:,} allowed)"
        )
    if qid not in data.training:
        yield Finding(SKIP, "overlap", "give its training records with --train")
    elif (used := seen(folder, data.training[qid])) is not None and not used:
        yield Finding(FAIL, "overlap", "the model learned from none of the records given with --train")
    stated = {one.training: one.flagged_test for one in claimed.overlap} if claimed else {}
    for one in found.overlap:
        reason = (
            f"{one.flagged_test:,} of {found.test.records:,} test records are in the "
            f"{one.training.records:,} training records of {one.training_qid}, "
            f"by {one.method} ({one.allowed:,} allowed)"
        )
        honest = stated.get(one.training, one.flagged_test) == one.flagged_test
        reason += "" if honest else f"; the card says {stated[one.training]:,}"
        yield Finding(_status(honest and one.flagged_test <= one.allowed), "overlap", reason)
