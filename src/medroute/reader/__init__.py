"""Readers: a public language model, low-rank adapters and a small head that scores a question's options."""

import os

# Huge pages for large tensors, on Linux: faulting in small ones costs a long sequence a sixth of its time.
# torch reads this once, so it is set before any reader imports torch.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
