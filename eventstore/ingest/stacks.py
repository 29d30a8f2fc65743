"""Go's stack traces: the one after a panic, and the dump of all goroutines."""

import re

from ykreplay.eventstore.model.events import ProcessCrashed, StacksDumped
from ykreplay.eventstore.model.observations import StackGroup

PANIC = re.compile(r"(?:^|\s)((?:panic|fatal error): \S.*)")
GOROUTINE = re.compile(r"^\s*goroutine \d+ (?:[^\[\n]{0,80})\[([^\]\n]*)\]:", re.M)
# A line that belongs to a trace: a function, a file, or a piece of either after wrapping.
TRACE_LINE = re.compile(
    r"\s*(?:\S+\.(?:go|s):\d+|\+0x|\{?0x|created by|goroutine \d|in goroutine|\[signal |panic\(|exit status \d|"
    r"[\w.-]+(?:/\S+|\.[\w(]\S*)(?:$|(?<=,) )|\S*\[email.protected\])"
)

_FUNCTION = re.compile(r"(?:^|[\s/])([a-z]\w*\.(?:\(\*?[\w\[\].]+\)\.)?[A-Za-z_][\w.]*)\(")
_MODULE_VERSION = re.compile(r"yunikorn-(?:core|k8shim)@v(\d+\.\d+\.\d+)")
_MINUTES = re.compile(r"(\d{1,9}) minutes")
_WAITING_PACKAGES = ("runtime.", "sync.", "poll.", "syscall.", "time.")  # they say how, and not who
_LOCK_FRAMES = ("sync.(*Mutex).Lock", "sync.(*RWMutex).")
ROLES = {
    ").handleRMEvent(": "the core's request handler",
    ").handleAllocEvent(": "the core's request handler",
    ").internalSchedule(": "the scheduling loop",
    ").handleRMEvents(": "the core's reply loop",
    "pkg/dispatcher.Start": "the shim's dispatcher",
    "KubernetesShim).schedule(": "the shim's tick",
}


def read_crash(time: int, line: int, message: str, trace: list[str]) -> ProcessCrashed:
    text = "\n".join(trace)
    # A fatal error lists every goroutine; the first is the one that died.
    starts = [match.start() for match in GOROUTINE.finditer(text)]
    own = text[: starts[1]] if len(starts) > 1 else text
    version = _MODULE_VERSION.search(text)
    release = version[1] if version and version[1] != "0.0.0" else None
    return ProcessCrashed(time, line, message=message[:500], frames=_FUNCTION.findall(own)[:30], release=release)


def read_goroutines(text: str) -> StacksDumped:
    headers = list(GOROUTINE.finditer(text))
    groups: dict[tuple[str, str], StackGroup] = {}
    line, counted = 1, 0
    for header, end in zip(headers, [header.start() for header in headers[1:]] + [len(text)], strict=True):
        trace = text[header.end() : end].partition("\ncreated by")[0]
        line, counted = line + text.count("\n", counted, header.end()), header.end()
        state = header[1].partition(",")[0]
        ours = _FUNCTION.findall("\n".join(f for f in trace.split("\n") if "yunikorn" in f and "/locking." not in f))
        functions = _FUNCTION.findall(trace)
        callers = [function for function in functions if not function.startswith(_WAITING_PACKAGES)]
        function = (ours or callers or functions or ["unknown"])[0]
        group = groups.setdefault((state, function), StackGroup(state, function, 0, line=line))
        group.count += 1
        waited = _MINUTES.search(header[1])
        group.minutes = max(group.minutes, int(waited[1]) if waited else 0)
        group.on_lock |= "Mutex" in state or (state == "semacquire" and any(f in trace for f in _LOCK_FRAMES))
        group.role = group.role or next((role for frame, role in ROLES.items() if frame in trace), "")
    ordered = sorted(groups.values(), key=lambda group: (not group.on_lock, -group.count, group.function))
    return StacksDumped(line=1, origin="snapshot", groups=ordered)
