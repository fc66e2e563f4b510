"""Run a frozen reader."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from medroute.reader.config import ReaderConfig
from medroute.reader.model import build_model, load_trained, pad
from medroute.reader.sequence import Tokens, load_tokenizer
from medroute.reader.weights import read_tensors
from medroute.specialist import Floats, Settings


class Reader:
    """One reader folder, ready to answer."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self.config = ReaderConfig.load(folder)
        self.tokenizer = load_tokenizer(self.config, folder, settings.base)
        if settings.threads:
            torch.set_num_threads(settings.threads)
        self._model = build_model(self.config, settings.base).eval()
        load_trained(self._model, read_tensors(folder))

    @torch.inference_mode()
    def run(self, sequences: Sequence[Tokens]) -> list[Floats]:
        """For each sequence, the head's values at its markers: (markers, width)."""
        return [self._model(pad([one]))[0].double().numpy() for one in sequences]

    def option_logits(self, outputs: Sequence[Floats], options: int) -> Floats:
        """(sequences, options) from `run`: a marker an option (Laya), or the first mask's words (cloze)."""
        rows = [one[:, 0] if self.config.head == "laya" else one[0, :options] for one in outputs]
        return np.array(rows).reshape(len(outputs), options)
