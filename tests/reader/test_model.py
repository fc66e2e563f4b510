import pytest
import torch
import transformers
from safetensors.torch import load_file

from medroute.errors import MedrouteError
from medroute.reader.config import Adapters, ReaderConfig
from medroute.reader.model import (
    build_model,
    load_trained,
    pad,
    save_trained,
    trained_parameters,
    trained_tensors,
)
from medroute.reader.sequence import load_tokenizer
from medroute.reader.weights import read_tensors


@pytest.mark.parametrize("kind", ["modernbert", "bert", "roberta", "distilbert"])
@torch.no_grad()
def test_an_untrained_cloze_reader_fills_masks_as_its_base_does(make_config, sequences, kind):
    config, one = make_config(kind, "cloze"), sequences[3]
    words = [load_tokenizer(config).word(word) for word in config.words]
    base = transformers.AutoModelForMaskedLM.from_pretrained(config.base)
    expected = base(torch.tensor([one.ids])).logits[0, one.markers][:, words]
    torch.testing.assert_close(build_model(config).eval()(pad([one]))[0], expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize(("kind", "head"), [("qwen3", "laya"), ("modernbert", "cloze")])
@torch.no_grad()
def test_padding_changes_nothing(make_reader, sequences, kind, head):
    _, model = make_reader(kind, head)
    batch = pad(sequences[3:])
    alone = torch.cat([model(pad([one]))[0] for one in sequences[3:]])
    torch.testing.assert_close(model(batch)[batch.marker_mask], alone, atol=1e-4, rtol=0)


@pytest.mark.parametrize("device", ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"])
@pytest.mark.parametrize(("kind", "head"), [("qwen3", "laya"), ("modernbert", "cloze")])
def test_it_learns_under_autocast_and_only_the_saved_tensors_move(make_config, sequences, kind, head, device):
    model = build_model(make_config(kind, head), dtype=torch.bfloat16).to(device)
    trained = trained_parameters(model)
    assert set(trained.values()) == {p for p in model.parameters() if p.requires_grad}
    assert {parameter.dtype for parameter in trained.values()} == {torch.float32}
    optimizer, batch, losses = torch.optim.Adam(trained.values(), 1e-3), pad(sequences[3:5], device), []
    for _ in range(15):
        with torch.autocast(device, torch.bfloat16):
            loss = (model(batch)[batch.marker_mask] - 1).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0] / 2
    assert all(parameter.any() for name, parameter in trained.items() if "lora_B" in name)


def test_the_trained_tensors_have_the_published_names(miniature):
    folder = miniature / "release/pubmedqa_answer/s7_b3"
    model = build_model(ReaderConfig.load(folder), str(miniature / "base"))
    load_trained(model, read_tensors(folder))
    torch.testing.assert_close(trained_tensors(model), load_file(folder / "adapter.safetensors"))


def test_float16_files_load_as_float32(make_reader, tmp_path):
    _, model = make_reader()
    save_trained(tmp_path, model.config, trained_tensors(model), torch.float16)
    torch.testing.assert_close(read_tensors(tmp_path), trained_tensors(model), atol=1e-6, rtol=1e-3)
    assert ReaderConfig.load(tmp_path) == model.config


def test_another_readers_tensors_are_refused(make_reader):
    with pytest.raises(MedrouteError, match="does not fit"):
        load_trained(make_reader()[1], read_tensors(make_reader(projection=64)[0]))


@pytest.mark.parametrize(
    ("kind", "changes", "message"),
    [
        ("qwen3", {"head": "cloze"}, "no masked-language head"),
        ("bert", {"head": "cloze", "words": ("higher",)}, "'higher' is 6 tokens"),
        ("bert", {"adapters": Adapters(("q_proj",), 2, 2)}, "targets do not suit"),
        ("roberta", {"max_len": 1200}, "at most 1198 tokens"),
    ],
)
def test_a_recipe_that_cannot_work_says_why(make_config, kind, changes, message):
    with pytest.raises(MedrouteError, match=message):
        build_model(make_config(kind, **changes))


def test_a_base_with_tensors_missing_is_not_filled_at_random(make_base, make_config):
    path = make_base("llama") / "config.json"
    path.write_text(path.read_text().replace('"num_hidden_layers": 3', '"num_hidden_layers": 4'))
    with pytest.raises(MedrouteError, match=r"lacks the tensor layers\.3"):
        build_model(make_config("llama", base=path.parent))
