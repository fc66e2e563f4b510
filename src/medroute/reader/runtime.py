"""Where a reader runs, in what precision, and how much memory it may take."""

import os
from dataclasses import dataclass

import psutil
import torch

from medroute.errors import MedrouteError
from medroute.reader.config import ReaderConfig
from medroute.specialist import Settings

GB = 10**9
ONEDNN_SEQUENCES = 16  # in a batch; each length needs about a dozen kernels of its own
PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16}


@dataclass(frozen=True)
class Runtime:
    """A device, the precision of its matrix products, and the way of working that suits it."""

    device: torch.device
    dtype: torch.dtype
    onednn: bool = False  # multiply with oneDNN: on AMD processors torch's default has half its speed
    buckets: bool = False  # pad similar lengths into one tensor: one short sequence cannot fill a GPU

    def free_memory(self) -> int:
        if self.device.type != "cuda":
            return int(psutil.virtual_memory().available)
        cached = torch.cuda.memory_reserved(self.device) - torch.cuda.memory_allocated(self.device)
        return torch.cuda.mem_get_info(self.device)[0] + cached

    def require(self, needed: int) -> None:
        """Refuse now what would otherwise swap, or be killed, minutes later."""
        if needed > (free := self.free_memory()):
            halve = ", or halve the need with --precision bfloat16" if self.dtype == torch.float32 else ""
            raise MedrouteError(
                f"This reader's base needs about {needed / GB:.1f} GB on {self.device}, where "
                f"{free / GB:.1f} GB is free. Close other programs, or use another --device{halve}."
            )


def choose_runtime(config: ReaderConfig, settings: Settings) -> Runtime:
    """Apply the settings. "auto" is the published rule, bfloat16 on CUDA and float32 elsewhere, except
    that a CPU with bfloat16 instructions uses them for a reader that was checked in bfloat16."""
    if settings.threads:
        torch.set_num_threads(settings.threads)
    device = choose_device(settings.device)
    x86 = device.type == "cpu" and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    if settings.precision in PRECISIONS:
        dtype = PRECISIONS[settings.precision]
    elif has_bfloat16(device) and (device.type == "cuda" or config.bfloat16_checked):
        dtype = torch.bfloat16
    else:
        dtype = torch.float32
    onednn = x86 and torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
    if onednn and dtype == torch.bfloat16:
        onednn = torch.ops.mkldnn._is_mkldnn_bf16_supported()
    if onednn:  # keep a batch's kernels and no more: by default they pile up to over half a gigabyte
        for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
            os.environ.setdefault(cache, str(16 * ONEDNN_SEQUENCES))
    return Runtime(device, dtype, onednn, buckets=device.type == "cuda")


def choose_device(name: str) -> torch.device:
    """By default CUDA if there is one, else the CPU. Apple's GPU is used only when asked for."""
    present = ["cpu"]
    if name != "cpu" and torch.cuda.is_available():
        present += ["cuda", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if name == "auto":
        return torch.device("cuda" if "cuda" in present else "cpu")
    if torch.backends.mps.is_available():
        present.append("mps")
    if name not in present:
        raise MedrouteError(
            f'This build of torch ({torch.__version__}) sees no device "{name}" here. '
            f"Use --device {' or '.join(present)}, or install a build for your GPU."
        )
    return torch.device(name)


def has_bfloat16(device: torch.device) -> bool:
    """In hardware: emulating it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
