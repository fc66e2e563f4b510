"""Time a reader of Qwen3-4B's shape, with random weights, against the plain procedure. Needs no network.

python benchmarks/qwen_shape.py --device cuda    36 layers, then compiled, then short of memory
python benchmarks/qwen_shape.py --device cpu     2 of the 36 layers, which all cost the same
python benchmarks/qwen_shape.py --device cpu --layers 36 --questions 1    the whole; writes 8 GB to TMPDIR
"""

import argparse
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import plain
import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from medroute.reader.architectures import Architecture
from medroute.reader.architectures.modernbert import ModernBert
from medroute.reader.architectures.qwen3 import Qwen3
from medroute.reader.base import SHARD_INDEX
from medroute.reader.bodies import LayerByLayer
from medroute.reader.config import Adapters, ReaderConfig
from medroute.reader.engine import Engine
from medroute.reader.heads import decision_model
from medroute.reader.kernels import Linear
from medroute.reader.model import adapt, load_trained
from medroute.reader.runtime import GB, Runtime, choose_runtime
from medroute.reader.sequence import Tokens
from medroute.reader.weights import BASE, Checkpoint
from medroute.specialist import Floats, Settings

Tensors = Mapping[str, Tensor]
TARGETS = ("q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj")
EVIDENCE = ReaderConfig(adapters=Adapters(TARGETS, r=48, alpha=96), max_len=6144)
PUBMEDQA = ReaderConfig(adapters=Adapters(TARGETS, r=16, alpha=32), max_len=768)
SMALL = {"vocab_size": 1000, "hidden_size": 256, "intermediate_size": 512, "num_hidden_layers": 3}
SMALL_QWEN = Qwen3(**SMALL, num_attention_heads=4, num_key_value_heads=2, head_dim=128)
SMALL_BERT = ModernBert(**SMALL, num_attention_heads=4)


def qwen3_4b(layers: int) -> Qwen3:
    sizes = {"vocab_size": 151_936, "hidden_size": 2560, "intermediate_size": 9728, "head_dim": 128}
    return Qwen3(
        **sizes, num_hidden_layers=layers, num_attention_heads=32, num_key_value_heads=8, rope_theta=1e6
    )


def random_base(shape: Architecture, device: torch.device) -> Iterator[tuple[str, Tensor]]:
    for name, size in (shape.outer_shapes() | shape.layer_shapes()).items():
        tensor = torch.empty(size, dtype=torch.bfloat16, device=device)
        yield f"{name}.weight", tensor.uniform_(-0.035, 0.035) if len(size) == 2 else tensor.fill_(1)


def on_disk(tensors: Iterator[tuple[str, Tensor]], folder: Path) -> Checkpoint:
    files = {}
    for name, tensor in tensors:
        files[name] = f"{name}.safetensors"
        save_file({name: tensor}, folder / files[name])
    (folder / SHARD_INDEX).write_bytes(msgspec.json.encode({"weight_map": files}))
    return Checkpoint(folder)


def random_reader(shape: Architecture, config: ReaderConfig) -> dict[str, Tensor]:
    trained = dict(decision_model(config, nn.Identity(), shape.hidden_size).state_dict())
    del trained["temperature"]
    trained["scorer.3.weight"] *= 5  # or every answer is near a third, and agreement says little
    for name, size in shape.layer_shapes().items():
        if len(size) == 2:
            trained[f"{BASE}{name}.lora_A.weight"] = torch.randn(config.adapters.r, size[1]) * 0.01
            trained[f"{BASE}{name}.lora_B.weight"] = torch.randn(size[0], config.adapters.r) * 0.003
    return trained


def random_questions(shape: Architecture, lengths: list[int]) -> list[Tokens]:
    return [Tokens(torch.randint(shape.vocab_size, (n,)).tolist(), [n - 41, n - 21, n - 1]) for n in lengths]


def engine(shape: Architecture, base: Tensors, config: ReaderConfig, trained: Tensors, way: Runtime) -> Any:
    return Engine(config, LayerByLayer(shape, base, config, trained, way), trained, way)


def plain_run(shape: Qwen3, base: Tensors, trained: Tensors, device: torch.device) -> Callable[..., Any]:
    import transformers

    keys = {key: value for key, value in msgspec.structs.asdict(shape).items() if value is not None}
    dtype = torch.bfloat16 if device.type == "cuda" else torch.float32
    with device:
        config = transformers.AutoConfig.for_model("qwen3", use_cache=False, **keys)
        pretrained = transformers.AutoModel.from_config(config, dtype=dtype)
        pretrained.load_state_dict(dict(base))
        model = adapt(EVIDENCE, pretrained).to(device).eval()
    load_trained(model, trained)
    return partial(plain.read, model)


def operations(shape: Qwen3, tokens: int) -> float:
    """In the matrix products and attention that an answer needs. Merging the adapters counts as overhead."""
    weights = sum(prod(size) for size in shape.layer_shapes().values() if len(size) == 2)
    attention = shape.num_hidden_layers * shape.num_attention_heads * shape.head_dim * tokens
    width = EVIDENCE.projection  # the projection, one whole layer of the head, and the last one's keys
    head = width * (shape.hidden_size + 14 * width + 2 * tokens)
    return 2 * tokens * (weights + attention + head)


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The median seconds and the last result. `work` must wait for the device."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def matrix_rate(way: Runtime) -> float:
    """Operations a second in large products, by the faster of torch's default kernel and medroute's."""
    size, count = (8192, 50) if way.device.type == "cuda" else (2048, 3)
    x, weight = torch.randn(2, size, size, device=way.device, dtype=way.dtype)

    def repeat(product: Callable[[Tensor], Tensor]) -> float:
        return float(sum(product(x)[0, 0] for _ in range(count)))

    kernels = Linear(weight, way), partial(nn.functional.linear, weight=weight)
    return count * 2 * size**3 / min(timed(partial(repeat, kernel), 5)[0] for kernel in kernels)


def probabilities(outputs: list[Floats]) -> Floats:
    return torch.tensor(np.array(outputs)[..., 0]).softmax(-1).numpy()


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def check_small_models(device: torch.device) -> None:
    """The GPU's way of working, in both precisions, against the CPU's in float32."""
    for shape in (SMALL_QWEN, SMALL_BERT):
        base, trained = dict(random_base(shape, torch.device("cpu"))), random_reader(shape, PUBMEDQA)
        build = partial(engine, shape, base, PUBMEDQA, trained)
        questions = random_questions(shape, [4200, 700, 690, 333, 70, 65])
        expected = probabilities(build(Runtime(torch.device("cpu"), torch.float32)).run(questions))
        for dtype in (torch.float32, torch.bfloat16):
            found = probabilities(build(Runtime(device, dtype, buckets=True)).run(questions))
            name = f"small {type(shape).__name__}, {dtype} in buckets on {device} against the CPU"
            row(name, f"largest difference in probability {np.abs(found - expected).max():.1e}")


def check_recovery(reader: Any, questions: list[Tokens], expected: Floats) -> None:
    """Cap this process's allocator just above what it holds, so that CUDA really runs out."""
    total = torch.cuda.get_device_properties(0).total_memory
    for spare in (0.6, 0.1):
        torch.cuda.empty_cache()
        torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + spare * GB) / total)
        before = torch.cuda.memory_stats()["num_ooms"]
        seconds, outputs = timed(partial(reader.run, questions))
        times, kept = torch.cuda.memory_stats()["num_ooms"] - before, len(reader.body.kept)
        same = plain.same_answers(probabilities(outputs), expected)
        row(
            f"with {spare} GB to spare",
            f"ran out {times} times; {kept} layers kept; {seconds:.1f} s in all; same answers: {same}",
        )
    torch.cuda.set_per_process_memory_fraction(1.0)


def measure(args: argparse.Namespace, scratch: Path) -> None:
    way = choose_runtime(
        EVIDENCE, Settings(device=args.device, threads=args.threads, precision=args.precision)
    )
    gpu = way.device.type == "cuda"
    shape = SMALL_QWEN if args.small else qwen3_4b(args.layers or (36 if gpu else 2))
    base = dict(random_base(shape, way.device)) if gpu else on_disk(random_base(shape, way.device), scratch)
    trained = random_reader(shape, EVIDENCE)
    reader = engine(shape, base, EVIDENCE, trained, way)
    second = engine(shape, base, PUBMEDQA, random_reader(shape, PUBMEDQA), way)
    questions = random_questions(shape, [args.tokens] * (args.questions or (12 if gpu else 6)))
    rate, work = matrix_rate(way), operations(shape, args.tokens)
    where = torch.cuda.get_device_name() if gpu else f"{torch.get_num_threads()} CPU threads"
    row(
        f"{shape.num_hidden_layers} layers, {len(questions)} x {args.tokens:,} tokens, {way.dtype}, {where}",
        "",
    )
    row("---", "---")

    def speed(name: str, run: Callable[..., Any], batch: list[Tokens], repeats: int) -> tuple[float, Floats]:
        if gpu:
            row(f"{name}, first call", f"{timed(partial(run, batch[:1]))[0]:.2f} s")
        seconds, outputs = timed(partial(run, batch), repeats)
        seconds /= len(batch)
        best = max(rate, matrix_rate(way))  # before and after, since a busy moment would flatter the share
        row(name, f"{seconds:.3f} s a question; {work / seconds / best:.0%} of {best / 1e9:,.0f} GFLOP/s")
        return seconds, probabilities(outputs)

    ours, found = speed("medroute", reader.run, questions, 3 if gpu else 1)
    second.run(random_questions(shape, [400]))
    if gpu:
        speed("medroute, a question a call", reader.run, questions[:1], 7)
        row(
            "peak GPU memory, two readers and the base's own copy",
            f"{torch.cuda.max_memory_allocated() / GB:.1f} GB",
        )
    else:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        files = sum(path.stat().st_size for path in scratch.iterdir())
        row(
            "peak memory, both readers",
            f"{peak / GB:.1f} GB, and {files / GB:.1f} GB of mapped files if cached",
        )
    if gpu or shape.num_hidden_layers <= 8:  # 36 layers in float32 are 16 GB
        some = questions if gpu else questions[:2]
        theirs, expected = speed("plain", plain_run(shape, base, trained, way.device), some, 1)
        row(
            "medroute against plain",
            f"{theirs / ours:.1f}x; same answers: {plain.same_answers(found[: len(some)], expected)}",
        )
    if gpu or args.small:
        check_small_models(way.device)
        reader.body.compiled = True
        compiled = speed("medroute, compiled", reader.run, questions, 3)[1]
        graphs = torch._dynamo.utils.counters["stats"]["unique_graphs"]
        row(f"compiled ({graphs} graphs) against not", f"same answers: {plain.same_answers(compiled, found)}")
        reader.body.compiled = False
    if gpu:
        check_recovery(reader, questions[:6], found[:6])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--tokens", type=int, default=5262, help="default: the published mean")
    parser.add_argument("--small", action="store_true", help="a tiny shape, to try this script")
    for name in ("--layers", "--questions", "--threads"):
        parser.add_argument(name, type=int)
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        measure(parser.parse_args(), Path(scratch))


if __name__ == "__main__":
    main()
