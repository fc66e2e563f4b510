"""Calibrated answers to typed medical research questions. For research only.

>>> release = medroute.load()  # or a folder, or a Hub name
>>> answers = release.predict(records)  # dicts or a DataFrame in; dicts out, in the records' order
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from medroute.errors import MedrouteError

if TYPE_CHECKING:
    from pathlib import Path

    from medroute.router.release import Release

__all__ = ["MedrouteError", "__version__", "load"]
__version__ = "0.1.0"


def load(release: str | Path | None = None, **settings: Any) -> Release:
    """Open a release: the embedded one, a folder, or a Hub name with an optional @revision.

    The settings are `base`, `device`, `threads`, `precision` and `explain`. Each model loads when a record
    first needs it.
    """
    from medroute.release.locate import locate
    from medroute.router.release import Release
    from medroute.specialist import Settings

    return Release(locate(None if release is None else str(release)), Settings(**settings))
