"""Everything but the records that a run's answers depend on, in a form that another machine can open."""

from dataclasses import dataclass, replace
from typing import Any

import medroute
from medroute.release.locate import locate
from medroute.router.release import Release
from medroute.specialist import Settings


@dataclass(frozen=True)
class Job:
    """Releases are named as the user named them: None for the embedded one, a folder or a Hub name."""

    release: str | None
    settings: Settings
    max_error: float | None = None
    coverage: float | None = None
    hand_off: str | None = None
    hand_off_base: str | None = None


class OpenJob:
    """A job's releases on this machine, and the function that answers a batch. No model is loaded yet."""

    def __init__(self, job: Job) -> None:
        self.release = Release(locate(job.release), job.settings)
        stronger = None
        if job.hand_off is not None:
            stronger = Release(locate(job.hand_off), replace(job.settings, base=job.hand_off_base))
        self.answer = self.release.answerer(job.max_error, job.coverage, stronger)
        # Answers can be mixed, after a resume or across workers, only if all of this is the same. The device
        # and the threads are left out, so that a run can go on with other hardware.
        self.identity: dict[str, Any] = {
            "medroute's version": medroute.__version__,
            "the release": self.release.digest,
            "--base": job.settings.base,
            "--precision": job.settings.precision,
            "--explain": job.settings.explain,
            "--max-error": job.max_error,
            "--coverage": job.coverage,
            "--hand-off": stronger and [stronger.digest, job.hand_off_base],
        }
