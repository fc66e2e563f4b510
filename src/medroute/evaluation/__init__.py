"""Measures answers against labels."""
