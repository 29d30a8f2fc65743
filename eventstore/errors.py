"""Failures that the person at the keyboard can act on. Any other exception is our own mistake."""


class ReplayError(Exception):
    """The base of every error that ykreplay raises on purpose."""


class UsageError(ReplayError):
    """A name, position, path or option does not fit the incident."""


class NoEvidence(UsageError):
    """Nothing in the input was recognised."""

    def __init__(self, message: str, described: bool = False) -> None:
        super().__init__(message)
        self.described = described  # the input tells of an incident, so its writer needs to know what to collect


class LimitExceeded(ReplayError):
    """The input is past one of the stated limits."""


class StoreError(ReplayError):
    """The database cannot be opened, read or written."""


class StoreAway(StoreError):
    """The database is down, locked or full. It may take the same write later."""


class StoreFull(StoreAway):
    """The disk of a SQLite file is full."""
