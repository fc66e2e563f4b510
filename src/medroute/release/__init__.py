"""Finds, checks and freezes release folders."""
