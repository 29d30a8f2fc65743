"""Tells a scenario as ykreplay wrote it from one that was edited, which must never be written over."""

import hashlib
from pathlib import Path

from ykreplay.eventstore import whole_files

_CHECKSUM = "# Checksum, by which ykreplay knows not to replace a file that was edited: "


def with_checksum(scenario: str) -> str:
    heading, _, body = scenario.partition("\n")
    return f"{heading}\n{_CHECKSUM}{_digest(body)}\n{body}"


def was_edited(scenario: Path) -> bool:
    _, marked, rest = whole_files.text_of(scenario.read_bytes()).partition(_CHECKSUM)
    digest, _, body = rest.partition("\n")
    return bool(marked) and digest != _digest(body)


def is_as_written(scenario: Path) -> bool:
    """Unlike `was_edited`, it gives a file with no checksum no benefit of the doubt."""
    return _CHECKSUM.encode() in scenario.read_bytes() and not was_edited(scenario)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
