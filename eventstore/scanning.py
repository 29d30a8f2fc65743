"""The searches that go over every byte of a log. Those of `bytes` take twenty times as long, or 6% of an import."""

import stringzilla


def occurrences(data: bytes | memoryview, text: bytes) -> int:
    return int(stringzilla.count(data, text))


def count_newlines(data: bytes | memoryview) -> int:
    return occurrences(data, b"\n")


def contains(data: bytes, text: bytes) -> bool:
    return bool(stringzilla.contains(data, text))
