"""Where a specialist loads. torch and the tree libraries each bring an OpenMP runtime, and these can clash.

On macOS they crash in either order, so there the trees always run in a child process. Elsewhere one
process holds both if the trees load first; trees that are first needed after torch get a child too.
"""

import os
import sys
from pathlib import Path

from medroute.release import manifest
from medroute.specialist import Route, Settings, Specialist


def load_specialist(route: Route, folder: Path, settings: Settings) -> Specialist:
    """Check a question's files against the manifest, then load them where that is safe."""
    manifest.check(folder.parent, folder.name)
    if route.runtime == "trees" and _trees_need_a_child():
        from medroute.router.apart import ChildSpecialist

        return ChildSpecialist(folder, settings)
    return route.load(folder, settings)


def _trees_need_a_child() -> bool:
    if sys.platform == "darwin" or os.environ.get("MEDROUTE_TREES_APART") == "1":
        return True
    return "torch" in sys.modules and "xgboost" not in sys.modules
