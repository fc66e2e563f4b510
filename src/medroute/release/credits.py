"""The works that a release may build on, with their licences."""

from collections.abc import Iterable

from msgspec import Struct

from medroute.records.record import Record


class Credit(Struct, frozen=True, order=True):
    """A data set, a model or an article (whose name is its PMCID)."""

    name: str
    licence: str
    citation: str = ""


UNKNOWN_LICENCE = "not recorded; see its own terms"

# By the start of the ids that `medroute dataset` gives their records.
DATA_SETS = {
    "evidence-": Credit(
        "Evidence Inference 2.0",
        "MIT (the annotations; each article keeps its own licence)",
        "Lehman et al. 2019; DeYoung et al. 2020. Labelled by doctors. github.com/jayded/evidence-inference",
    ),
    "pubmedqa-": Credit(
        "PubMedQA",
        "MIT",
        "Jin et al. 2019. PQA-L is labelled by experts, PQA-A automatically. github.com/pubmedqa/pubmedqa",
    ),
    "uci-": Credit(
        "Diabetes 130-US Hospitals for Years 1999-2008",
        "CC BY 4.0",
        "Strack et al. 2014. UCI Machine Learning Repository, data set 296",
    ),
}

_BASES = {
    "answerdotai/ModernBERT-base": ("Apache-2.0", "Warner et al. 2024, Answer.AI and LightOn"),
    "answerdotai/ModernBERT-large": ("Apache-2.0", "Warner et al. 2024, Answer.AI and LightOn"),
    "HuggingFaceTB/SmolLM2-135M-Instruct": ("Apache-2.0", "Hugging Face"),
    "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli": (
        "MIT",
        "Laurer et al. 2022, on Microsoft's DeBERTa-v3. Tuned on MultiNLI, Fever-NLI, ANLI, LingNLI "
        "and WANLI, which have terms of their own",
    ),
    "Qwen/Qwen3-4B-Base": ("Apache-2.0", "Qwen Team, Alibaba Cloud"),
}


def data_credits(records: Iterable[Record]) -> list[Credit]:
    """The public data sets that these records come from."""
    starts = {str(record.id).partition("-")[0] + "-" for record in records}
    return [credit for start, credit in DATA_SETS.items() if start in starts]


def base_credit(base: str) -> Credit:
    """The credit for a base that is given as `name@revision`."""
    return Credit(base, *_BASES.get(base.partition("@")[0], (UNKNOWN_LICENCE, "")))


def keep_open(records: Iterable[Record]) -> tuple[list[Record], list[Credit]]:
    """The records of open articles, and each such article's credit. A record with no licence is not open."""
    kept = [one for one in records if isinstance(one.licence, dict) and one.licence.get("open") is True]
    credits = {
        Credit(f"PMC{(one.group or {}).get('pmcid', '')}", one.licence["name"], one.licence["citation"])
        for one in kept
    }
    return kept, sorted(credits)
