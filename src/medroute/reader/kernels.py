"""The arithmetic that takes a reader's time: matrix products and attention, each the fastest way here."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import linear, scaled_dot_product_attention

from medroute.reader.runtime import Runtime

TILE_ROWS = 512  # a CPU's working set then stays in its cache, and the allocator reuses its memory
WINDOW_BLOCK = 64
CUDNN_FROM = (
    4096  # cuDNN's attention is the fastest, but it plans anew for each shape: long sequences repay it
)


class Linear:
    """A frozen linear layer. oneDNN's copy of the weight is laid out for its kernels once, here."""

    def __init__(self, weight: Tensor, runtime: Runtime, bias: Tensor | None = None) -> None:
        weight = weight.to(runtime.device, runtime.dtype)
        self.weight = torch.ops.mkldnn._reorder_linear_weight(weight, TILE_ROWS) if runtime.onednn else weight
        self.bias = None if bias is None else bias.to(runtime.device, runtime.dtype)
        self.product = onednn_linear if runtime.onednn else linear

    def __call__(self, x: Tensor) -> Tensor:
        return self.product(x.to(self.weight.dtype), self.weight, self.bias)


def onednn_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, "none", [], "")
    return product


def row_tiles(length: int, runtime: Runtime) -> list[slice]:
    """The pieces in which to take a sequence through the steps that treat each token alone."""
    step = length if runtime.buckets else TILE_ROWS
    return [slice(start, start + step) for start in range(0, length, step)]


@lru_cache(maxsize=8)
def _angles(length: int, size: int, theta: float, device: torch.device, dtype: torch.dtype) -> Tensor:
    frequencies = 1.0 / theta ** (torch.arange(0, size, 2, dtype=torch.float32) / size)
    angles = torch.outer(torch.arange(length, dtype=torch.float32), frequencies).repeat(1, 2).unsqueeze(1)
    return torch.stack((angles.cos(), angles.sin())).to(device, dtype)


def rotary_table(x: Tensor, size: int, theta: float) -> Tensor:
    """The cosines and sines, (2, length, 1, size), for `x` of shape (batch, length, ...)."""
    length = x.shape[1]
    return _angles(1 << length.bit_length(), size, theta, x.device, x.dtype)[:, :length]


def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Rotary position embedding, pairing each channel with the one half a head away."""
    half = x.shape[-1] // 2
    rotated = x * cos
    rotated[..., :half].addcmul_(x[..., half:], sin[..., :half], value=-1)
    rotated[..., half:].addcmul_(x[..., :half], sin[..., half:])
    return rotated


def attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor,
    runtime: Runtime,
    *,
    causal: bool,
    window: int | None = None,
) -> Tensor:
    """Attention from (batch, length, heads, size) to (batch, length, heads * size). May overwrite `q`.

    `k` and `v` may have fewer heads, and `q` fewer positions if each sees every key. `mask` is false at
    padding, which only buckets have. With `window`, a token sees that many positions to each side.
    """
    q, k, v = (part.transpose(1, 2) for part in (q, k, v))
    if window is not None and not runtime.buckets:
        mixed = _in_window(q[0], k[0], v[0], window).unsqueeze(0)
    elif runtime.onednn:
        mixed = _head_by_head(q[0], k[0], v[0], causal).unsqueeze(0)
    elif causal:  # padding is on the right, where no real token looks, so there is no mask to build
        mixed = _fused_causal(q, k, v)
    else:
        allowed = mask[:, None, None, :] if runtime.buckets else None
        if allowed is not None and window is not None:  # padding may see padding: an empty row would be NaN
            allowed = (allowed | ~mask[:, None, :, None]) & _near(q.shape[2], window, q.device)
        with attention_backends(q.device):
            mixed = scaled_dot_product_attention(q, k, v, allowed)
    return mixed.transpose(1, 2).flatten(2)


def attend_by_distance(
    q: Tensor, k: Tensor, v: Tensor, q_table: Tensor, k_table: Tensor, mask: Tensor, runtime: Runtime
) -> Tensor:
    """As `attend`, where query i and key j also score q[i] . k_table[i - j] + q_table[i - j] . k[j].

    A table is (2 * length - 1, heads, size), and starts at the distance 1 - length.
    """
    scale = (3 * q.shape[-1]) ** -0.5
    parts = [part.transpose(-3, -2) for part in (q * scale, k, v, q_table * scale, k_table.flip(0))]
    if runtime.onednn:
        heads = zip(*(part.flatten(0, -3).contiguous() for part in parts), strict=True)
        mixed = torch.stack([_by_distance(head, onednn_linear) for head in heads]).unsqueeze(0)
    else:
        mixed = _by_distance(parts, lambda x, weight: x @ weight.mT, ~mask[:, None, None, :])
    return mixed.transpose(1, 2).flatten(2)


def _by_distance(
    parts: Sequence[Tensor], product: Callable[[Tensor, Tensor], Tensor], padding: Tensor | None = None
) -> Tensor:
    q, k, v, q_table, k_table = parts
    scores = product(q, k)
    scores += _skew(product(q, k_table))
    scores += _skew(product(k, q_table)).mT
    if padding is not None:
        scores.masked_fill_(padding, -torch.inf)
    return product(scores.softmax(-1), v.mT)


def _skew(x: Tensor) -> Tensor:
    """A view of (..., n, 2 n - 1) as (..., n, n), whose row i starts at column n - 1 - i."""
    n = x.shape[-2]
    return x.as_strided((*x.shape[:-1], n), (*x.stride()[:-2], x.stride(-2) - 1, 1), n - 1)


def attention_backends(device: torch.device, *, cudnn: bool = False) -> AbstractContextManager[object]:
    """On CUDA, prefer the fused kernels, with cuDNN's first or not at all."""
    if device.type != "cuda":
        return nullcontext()
    order = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    return sdpa_kernel([SDPBackend.CUDNN_ATTENTION, *order] if cudnn else order, set_priority=True)


def _fused_causal(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    if q.dtype == torch.float32:  # CUDA's only fused float32 kernel cannot share a key among heads
        k, v = (part.repeat_interleave(q.shape[1] // part.shape[1], dim=1) for part in (k, v))
    with attention_backends(q.device, cudnn=q.shape[2] > CUDNN_FROM):
        return scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=q.shape[1] != k.shape[1])


def _near(length: int, window: int, device: torch.device) -> Tensor:
    return torch.ones(length, length, dtype=torch.bool, device=device).triu_(-window).tril_(window)


def _in_window(q: Tensor, k: Tensor, v: Tensor, window: int) -> Tensor:
    """Each block of queries meets only the keys in its reach. Shapes are (heads, length, size)."""
    length = q.shape[1]
    far = ~_near(WINDOW_BLOCK + 2 * window, window, q.device)[window:]
    bias = q.new_zeros(far.shape).masked_fill_(far, -torch.inf)
    q.mul_(q.shape[-1] ** -0.5)
    for start in range(0, length, WINDOW_BLOCK):
        block = q[:, start : start + WINDOW_BLOCK]
        low, high = max(0, start - window), min(length, start + WINDOW_BLOCK + window)
        scores = block @ k[:, low:high].mT
        scores += bias[: block.shape[1], low - start + window : high - start + window]
        block.copy_(scores.softmax(-1) @ v[:, low:high])
    return q


def _head_by_head(q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Tensor:
    """Attention as oneDNN products, a block of queries at a time. Shapes are (heads, length, size)."""
    length = q.shape[1]
    shared = q.mul_(q.shape[-1] ** -0.5).view(len(k), -1, *q.shape[1:])  # the query heads of each key head
    rows = TILE_ROWS // shared.shape[1]
    future = q.new_full((rows, rows), -torch.inf).triu_(1) if causal else None
    for queries, keys, values in zip(shared, k.contiguous(), v.contiguous(), strict=True):
        for start in range(0, length, rows):
            block = queries[:, start : start + rows]
            count = block.shape[1]
            end = start + count if causal else None
            scores = onednn_linear(block, keys[:end])
            if future is not None:
                scores[..., start:] += future[:count, :count]
            block.copy_(onednn_linear(torch.softmax(scores, -1, out=scores), values[:end].T))
    return q
