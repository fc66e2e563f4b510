"""Readers: a public language model, low-rank adapters and a small head that scores a question's options."""
