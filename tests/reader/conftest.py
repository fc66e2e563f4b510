"""Tiny bases with random weights, and readers trained on nothing, for the whole of each real code path."""

import msgspec
import numpy as np
import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from medroute.reader.config import Adapters, ReaderConfig
from medroute.reader.model import build_model, load_trained, save_trained, trained_tensors
from medroute.reader.sequence import Tokens

SPECIALS = ["[PAD]", "[CLS]", "[SEP]", "[MASK]"]
VOCABULARY = 300
SIZES = {"vocab_size": VOCABULARY, "num_attention_heads": 4, "num_hidden_layers": 3, "hidden_size": 32}
COMMON = SIZES | {"intermediate_size": 48, "initializer_range": 0.15, "max_position_embeddings": 1200}
IDS = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
DECODER = ("q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj")
DEBERTA_V3 = {
    "relative_attention": True,
    "share_att_key": True,
    "position_biased_input": False,
    "position_buckets": 64,
    "pos_att_type": ["p2c", "c2p"],
    "norm_rel_ebd": "layer_norm",
}
BASES = {
    "qwen3": (COMMON | {"num_key_value_heads": 2, "head_dim": 16}, DECODER),
    "llama": (COMMON | {"num_key_value_heads": 2}, DECODER),
    "gpt2": (COMMON | IDS, ("c_attn", "c_proj")),
    "t5": (SIZES | {"d_kv": 8, "d_ff": 48}, ("q", "v")),
    "modernbert": (
        COMMON | IDS | {"cls_token_id": 1, "sep_token_id": 2, "local_attention": 40},
        ("Wqkv", "Wo", "Wi"),
    ),
    "deberta-v2": (COMMON | DEBERTA_V3, ("query_proj", "key_proj", "value_proj", "dense")),
    "bert": (COMMON, ("query", "value")),
    "roberta": (COMMON, ("query", "value")),
    "distilbert": (COMMON | {"hidden_dim": 48}, ("q_lin", "v_lin")),
}
MASKED = {"modernbert", "bert", "roberta", "distilbert"}


def write_tokenizer(path):
    """Bytes as tokens, saved with the truncation and padding that some published files carry."""
    vocabulary = {
        token: at for at, token in enumerate(SPECIALS + sorted(pre_tokenizers.ByteLevel.alphabet()))
    }
    tokenizer = Tokenizer(models.BPE(vocabulary, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.add_special_tokens(SPECIALS)
    tokenizer.post_processor = processors.TemplateProcessing(
        "[CLS] $A [SEP]", special_tokens=[("[CLS]", 1), ("[SEP]", 2)]
    )
    tokenizer.enable_truncation(8)
    tokenizer.enable_padding(length=8)
    tokenizer.save(str(path))


@pytest.fixture(scope="session")
def make_base(tmp_path_factory):
    def make(kind, **changes):
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(kind, **BASES[kind][0] | changes)
        auto = transformers.AutoModelForMaskedLM if kind in MASKED else transformers.AutoModel
        if kind == "deberta-v2":
            auto = transformers.AutoModelForSequenceClassification
        model = auto.from_config(config).requires_grad_(False)
        for parameter in model.parameters():
            if parameter.ndim == 1:  # norms start as ones and biases as zeros, which would hide a mix-up
                parameter += 0.2 * torch.randn_like(parameter)
        folder = tmp_path_factory.mktemp(kind)
        model.save_pretrained(folder, max_shard_size="60KB")
        write_tokenizer(folder / "tokenizer.json")
        return folder

    return make


@pytest.fixture(scope="session")
def make_config(make_base):
    def make(kind="qwen3", head="laya", base=None, **changes):
        config = ReaderConfig(
            base=str(base or make_base(kind)),
            adapters=Adapters(BASES[kind][1], r=4, alpha=8),
            max_len=1150,
            head=head,
            words=("h", "l", "s", "y") if head == "cloze" else (),
            projection=128,
        )
        return msgspec.structs.replace(config, **changes)

    return make


@pytest.fixture(scope="session")
def make_reader(make_config, tmp_path_factory):
    """A reader's folder, and the trainable model that it was saved from."""

    def make(*kind_and_head, seed=0, **changes):
        config = make_config(*kind_and_head, **changes)
        model = build_model(config).eval()
        torch.manual_seed(seed)
        tensors = {name: t + 0.05 * torch.randn_like(t) for name, t in trained_tensors(model).items()}
        load_trained(model, tensors)
        folder = tmp_path_factory.mktemp("reader")
        save_trained(folder, config, tensors)
        return folder, model

    return make


@pytest.fixture(scope="session")
def sequences():
    """Lengths on both sides of every block, tile and bucket size, unsorted, with one to five markers."""
    rng = np.random.default_rng(0)
    return [
        Tokens(
            rng.integers(4, VOCABULARY, length).tolist(),
            rng.permutation(length)[: 1 + at % 5].tolist(),
            type=("choice", "score", "noul")[at % 3],
        )
        for at, length in enumerate([65, 1, 1100, 64, 7, 513, 60, 257, 19])
    ]
