"""Unwrap: take off what a collector, a container runtime or a mail program put around each line."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import msgspec

from ykreplay.eventstore.ingest import limits
from ykreplay.eventstore.ingest.logs.reflow import HEADER, STAMP, Lines
from ykreplay.eventstore.ingest.pasted_yaml import split_quote_marks
from ykreplay.eventstore.store.pieces import Tally

# A line's number, the container that wrote it, and its text.
Entry = tuple[int, str, str]
Route = tuple[str | int, ...]

_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
_KUBECTL_PREFIX = re.compile(r"\[(pod/[^\]\s]+)\] ")
_CONTAINER_RUNTIME = re.compile(rf"{STAMP} (stdout|stderr) ([FP])(?: |$)")
_WRITER_FIELD = re.compile(r"(?:^|[._@])(?:pod|container|logstream)(?:_?name)?$", re.I)
_SAMPLE = 400


def unwrap(text: str, first_line: int, head: str, tally: Tally) -> list[Lines]:
    """The lines of each container that holds scheduler output, oldest first."""
    lines = list(enumerate(text.split("\n"), first_line))
    entries = _from_json_lines(lines, tally) or _from_csv(lines, head)
    if entries:
        entries = _oldest_first(entries)
        entries = [(n, writer, part) for n, writer, cell in entries for part in cell.rstrip("\r\n").split("\n")]
    else:
        entries = [(number, "", line) for number, line in lines]
    streams: dict[str, Lines] = {}
    for number, writer, line in _strip_known_prefixes(entries):
        streams.setdefault(writer, []).append((number, line))
    kept = [lines for lines in streams.values() if len(streams) == 1 or any(HEADER.search(t) for _, t in lines)]
    if others := sum(map(len, streams.values())) - sum(map(len, kept)):
        tally.ignored["lines of other containers"] = others
    return [[(n, line) for n, _, line in _oldest_first(_strip_learnt_prefix(lines))] for lines in kept]


def _strip_known_prefixes(entries: list[Entry]) -> Iterator[Entry]:
    unfinished: dict[tuple[str, str], tuple[int, str]] = {}
    for number, writer, line in entries:
        line = _COLOUR.sub("", line) if "\x1b" in line else line
        _, line = split_quote_marks(line)
        if prefix := _KUBECTL_PREFIX.match(line):
            writer, line = prefix[1], line[prefix.end() :]
        if runtime := _CONTAINER_RUNTIME.match(line):
            number, begun = unfinished.pop((writer, runtime[1]), (number, ""))
            line = begun + line[runtime.end() :]
            if runtime[2] == "P":
                unfinished[writer, runtime[1]] = (number, line)
                continue
        yield number, writer, line.rstrip("\r")
    for (writer, _), (number, line) in unfinished.items():
        yield number, writer, line


def _strip_learnt_prefix(lines: Lines) -> list[Entry]:
    """Removes what stands before most records (a time, a host, grep's file name), from traces too."""
    headers = [(line, header) for _, line in lines[:_SAMPLE] if (header := HEADER.search(line)) and header["time"]]
    shapes = Counter(_shape(line[: header.start()]) for line, header in headers if 0 < header.start() < 300)
    if 2 * shapes.total() <= len(headers):
        return [(number, "", line) for number, line in lines]
    prefix = re.compile("|".join(sorted((shape for shape, _ in shapes.most_common(8)), key=len, reverse=True)))
    entries = []
    for number, line in lines:
        header = HEADER.search(line, 0, 600)
        if header and header["time"]:
            line = line[header.start() :]
        elif found := prefix.match(line) or prefix.match(line + " "):
            line = line[found.end() :]
        entries.append((number, "", line))
    return entries


def _shape(prefix: str) -> str:
    """A pattern for the prefix with any word in the place of each word."""

    def pattern(token: re.Match[str]) -> str:
        if token["word"]:
            return r"\w++"
        return r"\s+" if token[0].isspace() else re.escape(token[0])

    return re.sub(r"(?P<word>\w+)|\s+|.", pattern, prefix)


def _oldest_first(entries: list[Entry]) -> list[Entry]:
    """Reverses an export that has the newest line first. An excerpt that is merely out of order stays."""
    stamps = [header["time"] for _, _, text in entries if (header := HEADER.search(text, 0, 600)) and header["time"]]
    steps = Counter((after > before) - (after < before) for before, after in pairwise(stamps))
    return entries[::-1] if steps[-1] >= 2 and steps[-1] > 3 * steps[1] else entries


def _from_json_lines(lines: Lines, tally: Tally) -> list[Entry]:
    sample = [line for _, line in lines[:_SAMPLE] if line.strip()]
    if 2 * sum(line.lstrip().startswith('{"') and line.rstrip().endswith("}") for line in sample) <= len(sample):
        return []
    documents, broken = [], []
    for number, line in lines:
        try:
            documents.append((number, msgspec.json.decode(line)))
        except (ValueError, RecursionError):
            if line.strip():
                broken.append(number)
    if (route := _route_to_log([document for _, document in documents])) is None:
        return []
    for number in broken:
        tally.unreadable += 1
        tally.note(f"line {number}: not JSON, unlike the lines around it")
    entries: list[Entry] = []
    # Docker ends each line with a line feed, and leaves it off the pieces of a long one.
    docker = any(isinstance(d, dict) and str(d.get("log")).endswith("\n") for _, d in documents[:_SAMPLE])
    for number, document in documents:
        leaves = list(_leaves(document))
        writer = " ".join(text for path, text in leaves if _WRITER_FIELD.search(str(path[-1])))
        for text in (text for path, text in leaves if path == route):
            if docker and entries and not entries[-1][2].endswith("\n"):
                entries[-1] = (*entries[-1][:2], entries[-1][2] + text)
            else:
                entries.append((number, writer, text))
    return entries


def _leaves(value: Any, path: Route = ("",)) -> Iterator[tuple[Route, str]]:
    """Every string with its route. A list index counts only for the string itself, as in Loki's pairs."""
    if isinstance(value, str):
        yield path, value
    elif len(path) > 12:
        return
    elif isinstance(value, dict):
        for key, child in value.items():
            yield from _leaves(child, (*path, key))
    elif isinstance(value, list):
        for index, child in enumerate(value):
            yield from _leaves(child, (*path, index if len(value) == 2 and isinstance(child, str) else "*"))


def _route_to_log(documents: list[Any]) -> Route | None:
    votes: Counter[Route] = Counter()
    for document in documents:
        for path, text in _leaves(document):
            if HEADER.search(text, 0, 600):
                votes[path] += 1
                if votes[path] > 50:
                    return path
    return votes.most_common(1)[0][0] if votes else None


def lines_in_document(document: Any, text: str) -> list[Entry]:
    """The log inside one JSON document, as cloud consoles and search engines export it."""
    if (route := _route_to_log([document])) is None:
        return []
    entries, offset, number = [], 0, 1
    for path, value in _leaves(document):
        if path == route:
            # The start of a value is plain ASCII, so it can be found in the file however that was escaped.
            start = re.match(r"[\w:. +-]*", value, re.A)
            found = text.find('"' + start[0], offset, offset + 100_000) if start and start[0] else -1
            if found >= 0:
                number, offset = number + text.count("\n", offset, found), found + 1
            entries.append((number, "", value))
    return _oldest_first(entries)


def _from_csv(lines: Lines, head: str) -> list[Entry]:
    delimiter = max(",;\t", key=head.count)
    first = next((line for _, line in lines[:_SAMPLE] if HEADER.search(line)), "")
    header = HEADER.search(first)
    if header is None or not first[: header.start()].endswith(('"', ",", ";")):
        return []
    csv.field_size_limit(limits.LINE_BYTES)
    if delimiter not in head or HEADER.search(head):
        delimiter = ";" if first[: header.start()].rstrip('"').endswith(";") else ","
    reader = csv.reader((line + "\n" for _, line in lines), delimiter=delimiter)
    rows, used = [], 0
    try:
        for row in reader:
            rows.append((lines[used][0], row))
            used = reader.line_num
    except csv.Error:
        return []
    votes = Counter(index for _, row in rows[:_SAMPLE] for index, cell in enumerate(row) if HEADER.search(cell, 0, 600))
    # In a real export every quote inside a record is doubled. Anything else is a log with a comma before it.
    if not votes or any('{"' in line and '{""' not in line for _, line in lines[:_SAMPLE]):
        return []
    column = votes.most_common(1)[0][0]
    titles = [title.strip('" \r') for title in head.split(delimiter)]
    writers = [index for index, title in enumerate(titles) if _WRITER_FIELD.search(title)]
    return [
        (number, " ".join(row[index] for index in writers if index < len(row)), row[column])
        for number, row in rows
        if len(row) > column and (number > 1 or HEADER.search(row[column]))
    ]
