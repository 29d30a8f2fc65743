"""Waits and usage over a stretch of time, read from the histories."""
