"""Calibrated answers to typed medical research questions."""
