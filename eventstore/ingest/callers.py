"""Where in the Go source a log line or a stack frame says that it is."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from ykreplay.eventstore.ingest.stacks import PANIC

# A collector's JSON leaves a tab as `\t`, and may escape a slash.
_CALLER = re.compile(r"(?:^|\\t|[\s\"=,])(?:([a-z]+)\\?/)?(\w+\.go):(\d{1,6})")
_LOGGER = re.compile(r"\s(core|shim)[\w.-]*\s+\w+\.go:")
_FILE = re.compile(r"((?:[\w.@+-]*/)+[\w.-]+\.(?:go|s)):(\d{1,6})")
# An inlined closure is named after each function around it: `shim.start.(*Context).Handler.func1`.
_FUNCTION = re.compile(
    r"((?:[\w.-]+/)*)([a-z]\w*(?:\.+(?:\(\*?[\w\[\].]+\)|\w+(?:\[\.\.\.\])?))+)(?:-fm)?(?:\(|\s|\\n|$)"
)
_MODULE = re.compile(r"yunikorn-(core|k8shim)(?:@(v[\w.-]+))?/")
_COMMIT = re.compile(r"(core|shim)SHA=([0-9a-f]{7,40})\b")
_GOROUTINE = re.compile(r"goroutine (\d{1,18}) [^\[]{0,80}\[([^\]]*)\]")
_RECORD = re.compile(r"(?:\s|\\t)(?:DEBUG|INFO|WARN|ERROR|DPANIC|FATAL)(?:\s|\\t)")


class Caller(NamedTuple):
    folder: str  # empty in a line of Kubernetes' libraries, and where redaction has left it out
    file: str
    line: int

    @property
    def path(self) -> str:
        return f"{self.folder}/{self.file}" if self.folder else self.file


class Frame(NamedTuple):
    function: str
    path: str
    line: int
    repository: str | None  # core or k8shim
    version: str | None  # of the module


class Stack(NamedTuple):
    goroutine: int | None  # the stack of a logged error does not name it
    state: str
    frames: list[Frame]  # innermost first


def caller_in(line: str) -> Caller | None:
    """The place that a log record names as its writer."""
    match = _CALLER.search(line[:2000])
    if match is None or not int(match[3]):  # redaction writes line 0 for a private file
        return None
    return Caller(match[1] or "", match[2], int(match[3]))


def repository_in(line: str) -> str:
    """The repository that a record's logger belongs to. Empty in 1.3, which names no logger."""
    logger = _LOGGER.search(line[:2000])
    if logger is None:
        return ""
    return "core" if logger[1] == "core" else "k8shim"


def commits_in(banner: str) -> dict[str, str]:
    """The commits that a start banner names, by repository."""
    return {"core" if half == "core" else "k8shim": commit for half, commit in _COMMIT.findall(banner[:2000])}


def stacks_in(lines: Iterable[str], after_error: bool = False) -> list[Stack]:
    """The stacks in these lines, up to the next log record. A panic that follows an error is not that error's."""
    stacks = [Stack(None, "", [])]
    for above, line in pairwise(_trace_lines(lines, after_error)):
        if header := _GOROUTINE.search(line):
            stacks.append(Stack(int(header[1]), header[2], []))
        elif frame := _frame(above, line):
            stacks[-1].frames.append(frame)
    return [stack for stack in stacks if stack.frames]


def _trace_lines(lines: Iterable[str], after_error: bool) -> Iterator[str]:
    yield ""
    for line in lines:
        if _RECORD.search(line[:1000]) or (after_error and PANIC.search(line[:1000])):
            return
        yield line[:1000].replace("\\t", " ")


def _frame(above: str, line: str) -> Frame | None:
    """A frame is a function, and its file on the next line or on the same one."""
    file = _FILE.search(line)
    if file is None:
        return None
    function = None if _FILE.search(above) else _FUNCTION.search(above)
    function = function or _FUNCTION.search(line[: file.start()])
    module = _MODULE.search(file[1]) or _MODULE.search(function[1] if function else "")
    repository, version = module.groups() if module else (None, None)
    path = file[1]
    if module and "/pkg/" in path:
        path = "pkg/" + path.rpartition("/pkg/")[2]
    elif function and "/pkg/" in function[1] and path.count("/") == 1:  # redaction leaves only the file's name
        package = function[1].rpartition("/pkg/")[2] + function[2].partition(".")[0]
        path = f"pkg/{package}/{path.partition('/')[2]}"
    return Frame(function[2] if function else "?", path, int(file[2]), repository, version)
