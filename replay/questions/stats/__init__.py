"""Waits and usage over a stretch of time, read from the histories."""

from ykreplay.eventstore.model.attributes import ATTRIBUTES

GROUPINGS = ("queue", "user", "namespace", "application", "node", *ATTRIBUTES)
