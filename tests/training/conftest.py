"""A toy world of trials, and tiny bases that know its words."""

import json
import random

import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers

DRUGS = ["aspirin", "heparin", "insulin", "lithium", "morphine", "warfarin"]
OUTCOMES = ["pain", "nausea", "mortality", "weight", "glucose", "fatigue", "cough"]
WAYS = ["higher", "lower", "similar"]


def trial_records(count, seed):
    rng, records = random.Random(seed), []
    for number in range(seed * 1000, seed * 1000 + count):
        drug, outcomes = rng.choice(DRUGS), rng.sample(OUTCOMES, 4)
        labels = [rng.randrange(3) for _ in outcomes]
        findings = [
            f"The {o} was {WAYS[y]} with {drug} than with placebo."
            for o, y in zip(outcomes, labels, strict=True)
        ]
        article = (
            f"TITLE: Trial {number}\n\nABSTRACT.METHODS:\nAdults were randomised to {drug} or placebo.\n\n"
            f"ABSTRACT.RESULTS:\n{findings[0]}\n\n"
            f"ABSTRACT.CONCLUSION:\nDaily {drug} did not improve long survival.\n\n"
            "BODY.RESULTS:\n" + " ".join(findings[1:])
        )
        for outcome, label, finding in list(zip(outcomes, labels, findings, strict=True))[:3]:
            start = article.index(finding)
            records.append(
                {
                    "id": f"trial-{number}-{outcome}",
                    "qid": "evidence_effect",
                    "state": {
                        "intervention": drug,
                        "comparator": "placebo",
                        "outcome": outcome,
                        "article": article,
                    },
                    "label": label,
                    "group": {"pmcid": str(number)},
                    "evidence": [[start, start + len(finding)]],
                    "licence": {"open": number % 10 > 0, "name": "CC BY", "citation": f"Trial {number}"},
                }
            )
    return records


def abstract_records(count, seed):
    return [
        {
            "id": record["id"],
            "qid": "pubmedqa_answer",
            "state": {
                "question": "Does {intervention} raise {outcome}?".format(**record["state"]),
                "contexts": [
                    {"section": "RESULTS", "text": record["state"]["article"][slice(*record["evidence"][0])]}
                ],
            },
            "label": record["label"],
        }
        for record in trial_records(count, seed)
    ]


@pytest.fixture(scope="session")
def toy_data(tmp_path_factory):
    root = tmp_path_factory.mktemp("toy")
    for qid, make, sizes in (
        ("evidence_effect", trial_records, (80, 15)),
        ("pubmedqa_answer", abstract_records, (12, 12)),
    ):
        (root / qid).mkdir()
        for seed, (split, size) in enumerate(zip(("train", "validation"), sizes, strict=True), 1):
            (root / qid / f"{split}.jsonl").write_text(
                "".join(json.dumps(r) + "\n" for r in make(size, seed))
            )
    return root


@pytest.fixture(scope="session")
def toy_bases(tmp_path_factory):
    """A masked-language base, a causal one and a DeBERTa."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainer = trainers.BpeTrainer(
        special_tokens=["[PAD]", "[CLS]", "[SEP]", "[MASK]"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    words = "Result: with, compared significant Yes No Maybe @ # ^"
    tokenizer.train_from_iterator([words, *(r["state"]["article"] for r in trial_records(20, 0))], trainer)
    tokenizer.post_processor = processors.TemplateProcessing(
        "[CLS] $A [SEP]", special_tokens=[("[CLS]", 1), ("[SEP]", 2)]
    )
    shape = {"vocab_size": tokenizer.get_vocab_size(), "hidden_size": 32, "intermediate_size": 32}
    shape |= {"num_attention_heads": 2, "num_hidden_layers": 2, "initializer_range": 0.2}
    ids = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "cls_token_id": 1, "sep_token_id": 2}
    torch.manual_seed(0)
    made = {
        "masked": transformers.ModernBertForMaskedLM(transformers.ModernBertConfig(**shape, **ids)),
        "deberta": transformers.DebertaV2Model(
            transformers.DebertaV2Config(
                **shape,
                relative_attention=True,
                share_att_key=True,
                position_biased_input=False,
                position_buckets=32,
                pos_att_type=["p2c", "c2p"],
                norm_rel_ebd="layer_norm",
            )
        ),
        "causal": transformers.Qwen3Model(
            transformers.Qwen3Config(**shape, num_key_value_heads=1, head_dim=16)
        ),
    }
    folders = {kind: tmp_path_factory.mktemp(kind) for kind in made}
    for kind, model in made.items():
        model.save_pretrained(folders[kind])
        tokenizer.save(str(folders[kind] / "tokenizer.json"))
    return folders
