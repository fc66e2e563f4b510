"""Put a copy of the embedded release, which is the repository's root, inside the wheel."""

from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

RELEASE = (
    *("evidence_effect", "pubmedqa_answer", "readmit_window"),
    *("LICENSE", "MODEL_CARD.md", "NOTICE", "SHA256SUMS.txt"),
)


class EmbedRelease(BuildHookInterface[Any]):
    """An editable install gets no copy: it reads the checkout's own, which training may replace."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version != "editable":
            build_data["force_include"] |= {name: f"medroute/embedded/{name}" for name in RELEASE}
