"""The exact weight average of several runs."""

from collections.abc import Sequence
from pathlib import Path

import torch
from msgspec.structs import replace

from medroute.reader.config import ReaderConfig
from medroute.reader.model import save_trained
from medroute.reader.weights import read_tensors


def average_weights(runs: Sequence[Path], out: Path, dtype: torch.dtype = torch.float32) -> None:
    """One reader whose every weight, adapters merged, is the mean of the runs'. They must share a start.

    The mean of n products B A is one product of rank n r: the A's stacked, and the B's side by side over n.
    """
    tensors, count = [read_tensors(run) for run in runs], len(runs)
    averaged = {}
    for name in tensors[0]:
        each = [one[name] for one in tensors]
        if ".lora_A." in name:
            averaged[name] = torch.cat(each, 0)
        elif ".lora_B." in name:
            averaged[name] = torch.cat(each, 1) / count
        else:
            averaged[name] = torch.stack(each).mean(0)
    config = ReaderConfig.load(runs[0])
    adapters = replace(config.adapters, r=config.adapters.r * count, alpha=config.adapters.alpha * count)
    save_trained(out, replace(config, adapters=adapters), averaged, dtype)
