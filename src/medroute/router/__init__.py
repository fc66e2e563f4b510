"""Sends each record to its specialist and keeps the order."""
