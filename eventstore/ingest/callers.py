"""Where in the Go source a log line or a stack frame says that it is."""

import re
from collections.abc import Iterable
from typing import NamedTuple

# A collector's JSON leaves a tab as `\t`, and may escape a slash.
_CALLER = re.compile(r"(?:^|\\t|[\s\"=,])([a-z]+)\\?/(\w+\.go):(\d{1,6})")
_FILE = re.compile(r"((?:[\w.@+-]*/)+[\w.-]+\.(?:go|s)):(\d{1,6})")
_FUNCTION = re.compile(r"((?:[\w.-]+/)*)([a-z]\w*\.(?:\(\*?[\w\[\].]+\)\.)?[A-Za-z_][\w.]*)(?:\(|\s|\\n|$)")
_MODULE = re.compile(r"yunikorn-(core|k8shim)(?:@(v[\w.-]+))?/")
_COMMIT = re.compile(r"(core|shim)SHA=([0-9a-f]{7,40})\b")
_RECORD = re.compile(r"(?:\s|\\t)(?:DEBUG|INFO|WARN|ERROR|DPANIC|FATAL)(?:\s|\\t)")


class Caller(NamedTuple):
    folder: str
    file: str
    line: int


class Frame(NamedTuple):
    function: str
    path: str
    line: int
    repository: str | None  # core or k8shim
    version: str | None  # of the module


def caller_in(line: str) -> Caller | None:
    match = _CALLER.search(line[:2000])
    return Caller(match[1], match[2], int(match[3])) if match else None


def commits_in(banner: str) -> dict[str, str]:
    """By repository."""
    return {"core" if half == "core" else "k8shim": commit for half, commit in _COMMIT.findall(banner[:2000])}


def frames_in(lines: Iterable[str]) -> list[Frame]:
    """Of the first goroutine in the lines after a panic or an error, innermost first."""
    frames: list[Frame] = []
    above = ""
    for line in (line[:1000] for line in lines):
        if _RECORD.search(line) or (frames and re.search(r"goroutine \d+ .*\[", line)):
            break
        if file := _FILE.search(line.replace("\\t", " ")):
            function = _FUNCTION.search(above) or _FUNCTION.search(line[: file.start()])
            module = _MODULE.search(file[1]) or _MODULE.search(function[1] if function else "")
            repository, version = module.groups() if module else (None, None)
            path = "pkg/" + file[1].rpartition("/pkg/")[2] if module and "/pkg/" in file[1] else file[1]
            frames.append(Frame(function[2] if function else "?", path, int(file[2]), repository, version))
        above = "" if file else line
    return frames
