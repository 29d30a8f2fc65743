"""The Go around a place, checked against what the evidence says is there."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ykreplay.eventstore.ingest.logs.remarks import read_record
from ykreplay.eventstore.model.events import Event
from ykreplay.replay.debugger.checkouts import Checkouts, Tree
from ykreplay.replay.incident import Incident
from ykreplay.replay.questions.code import Location, locate_in_build

# `confirmed`: the line logs that message, or is in that function. `moved`: the listed line does, and the named one
# does not. `unchecked`: there is nothing to compare. `differs`: this source is not the build's.
Check = Literal["confirmed", "moved", "unchecked", "differs"]

GO_LINE = re.compile(r"((?:[\w.@-]*/)*[\w.-]+\.go):(\d{1,6})")

_REACH = 7  # lines on each side
_STRING = r'"(?:[^"\\\n]|\\.)*"'
_LOG_CALL = re.compile(
    r"(?<!zap)\.(?P<level>Debug|Info|Warn|Error|DPanic|Panic|Fatal)\((?!\))\s*(?:fmt\.Sprintf\(\s*)?"
    rf"(?P<text>(?:{_STRING}\s*(?:\+\s*)?)*)"
)
_VERB = re.compile(r"%[-+#\d.]*[a-zA-Z]")
_FUNCTION = re.compile(r"func (?:\([^)]*\) )?(\w+)")


class Listing(NamedTuple):
    folder: str
    revision: str | None
    path: str
    line: int | None  # None if this source has no line that could be meant
    function: str | None
    lines: dict[int, str]
    check: Check
    notes: list[str]


class _LogCall(NamedTuple):
    path: str
    line: int
    level: str
    pattern: str | None  # of its message; None if that is in a variable


def listing(incident: Incident, checkouts: Checkouts, place: Location, event: Event | None = None) -> Listing | None:
    """Of a frame or, with an event, of the line that wrote it. None without a checkout of that repository."""
    if place.repository is None and event:
        candidates = find_line(incident, checkouts, event.seq, place.path, place.line)
        listings = (listing(incident, checkouts, candidate, event) for candidate in candidates)
        return next((found for found in listings if found and found.check == "confirmed"), None)
    tree = checkouts.tree(place.repository or "", place.revisions)
    if tree is None:
        return None
    if place.function:
        return _of_frame(tree, place, place.function)
    record = read_record(incident.ordered.line_of(event)) if event else None
    if record:
        return _of_message(tree, place, record.level, record.message)
    return _listed(tree, place, "unchecked")


def find_line(incident: Incident, checkouts: Checkouts, seq: int, file: str, line: int) -> list[Location]:
    """That line of each file whose path ends so, in the build that ran at the position."""
    found = []
    for repository in checkouts.repositories:
        tree = checkouts.tree(repository, locate_in_build(incident, seq, repository, file, line).revisions)
        files = tree.files if tree else {}
        for path, text in files.items():
            if f"/{path}".endswith(f"/{file}") and line <= text.count("\n"):
                found.append(locate_in_build(incident, seq, repository, path, line))
    return found


def _of_message(tree: Tree, place: Location, level: str, message: str) -> Listing:
    def logs_it(call: _LogCall) -> bool:
        return call.pattern is not None and re.fullmatch(call.pattern, message.strip(), re.S) is not None

    named = [call for call in _log_calls(tree, place.path) if call.line == place.line]
    if any(map(logs_it, named)):
        return _listed(tree, place, "confirmed")
    passes_it_on = any(call.pattern is None and call.level == level for call in named)
    others = [call for path in tree.files for call in _log_calls(tree, path) if logs_it(call)]
    if others:
        best = min(others, key=lambda call: (call.path != place.path, abs(call.line - place.line)))
        reason = "only passes messages on" if passes_it_on else "does not log this message in this source"
        note = f"The log names {place.path}:{place.line}, which {reason}. The listed line logs it."
        if len(others) > 1:
            note += f" It is the nearest of {len(others)} that do."
        return _listed(tree, place._replace(path=best.path, line=best.line), "moved", note)
    if passes_it_on:
        return _listed(tree, place, "unchecked", "The message is in a variable, so only its level was checked.")
    return _differing(tree, place, "no line of it logs this message")


def _log_calls(tree: Tree, path: str) -> Iterator[_LogCall]:
    text = tree.files.get(path, "")
    for call in _LOG_CALL.finditer(text):
        line = text.count("\n", 0, call.start()) + 1
        yield _LogCall(path, line, call["level"].upper(), _message_pattern(call["text"]))


def _message_pattern(literals: str) -> str | None:
    """What a sum of Go strings, or a format, can log on its first line."""
    text = "".join(literal[1:-1] for literal in re.findall(_STRING, literals))
    text, line_break, _ = text.partition("\\n")
    parts = _VERB.split(re.sub(r"\\(.)", r"\1", text).strip())
    if not re.search(r"\w", "".join(parts)):
        return None
    if line_break or literals.rstrip().endswith("+"):
        parts.append("")
    return ".*".join(map(re.escape, parts))


def _of_frame(tree: Tree, place: Location, function: str) -> Listing:
    found = _listed(tree, place, "confirmed")
    # A closure is named after the function around it, and one outside any function after `init` or `glob`.
    names = function.split(".")[1:]
    if found.function in names:
        return found
    if found.line and found.function is None and not {"init", "glob"}.isdisjoint(names):
        return found._replace(check="unchecked")
    return _differing(tree, place, f"its line {place.line} is not in {function}")


def _differing(tree: Tree, place: Location, reason: str) -> Listing:
    found = _listed(tree, place, "differs")
    note = f"This source differs from the build's: {reason}."
    return found._replace(line=None, function=None, lines={}, notes=[*_revision_notes(tree, place), note])


def _listed(tree: Tree, place: Location, check: Check, *notes: str) -> Listing:
    lines = tree.files.get(place.path, "").replace("\r\n", "\n").removesuffix("\n").split("\n")
    found = Listing(str(tree.folder), tree.revision, place.path, None, None, {}, check, _revision_notes(tree, place))
    if place.path not in tree.files or not 0 < place.line <= len(lines):
        return found._replace(notes=[*found.notes, f"{place.path} has no line {place.line} in this source."])
    near = range(max(place.line - _REACH, 1), min(place.line + _REACH, len(lines)) + 1)
    written = [number for number in near if lines[number - 1].strip() or number == place.line]
    return found._replace(
        line=place.line,
        function=_function_around(lines[: place.line]),
        lines={number: lines[number - 1] for number in range(written[0], written[-1] + 1)},
        notes=[*found.notes, *notes],
    )


def _function_around(lines_so_far: list[str]) -> str | None:
    """Go's formatter begins and ends each function at the left margin."""
    for distance, line in enumerate(reversed(lines_so_far)):
        if function := _FUNCTION.match(line):
            return function[1]
        if distance and line.startswith("}"):
            break
    return None


def _revision_notes(tree: Tree, place: Location) -> list[str]:
    if not place.revisions:
        return ["The release is unknown, so these are the files as they are on disk."]
    if not tree.is_wanted:
        return [f"{tree.folder} is not known to have {place.revisions[0]}, so these are its files as they are on disk."]
    if tree.revision and not place.revisions[0].startswith("v") and place.revisions[0][:12] not in tree.revision:
        return [f"{tree.folder} does not have the build's commit {place.revisions[0]}, so this is {tree.revision}."]
    return []
