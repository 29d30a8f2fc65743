"""Hashes of our own code, which say whether something stored is what today's code would make."""

from functools import cache
from pathlib import Path

from blake3 import blake3

ROOT = Path(__file__).parents[2]


def hash_of_code(*folders: str) -> str:
    digest = blake3()
    for folder in folders:
        for path in sorted((ROOT / folder).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


@cache
def reader_version() -> str:
    """Changes with any code that could change which events a line gives."""
    return hash_of_code("eventstore/ingest", "eventstore/model")


@cache
def code_version() -> str:
    """Changes with any code that could change what is derived."""
    return hash_of_code("eventstore", "fsm", "replay")
