"""Waits and usage over a stretch of time, read from the histories."""

from ykreplay.eventstore.model.traits import TRAITS

GROUPINGS = ("queue", "user", "namespace", "application", "node", *TRAITS)
