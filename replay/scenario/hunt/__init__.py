"""Looks for a scheduler's bugs by playing generated scenarios on it."""
