"""The two ways in which medroute says no. Every message names the cause and the remedy."""


class MedrouteError(Exception):
    """The work cannot run at all: an unreadable file, a changed release, a missing base."""


class RecordError(ValueError):
    """One record cannot be answered. The others still are."""
