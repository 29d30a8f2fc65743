"""Pseudonyms for the names in an incident. It lives here because it must know the wording of the log."""
