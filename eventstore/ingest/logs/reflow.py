"""Split: from text that was wrapped, quoted or run together back to one tab-separated record a line."""

import json
import re
from bisect import bisect_right
from itertools import accumulate
from typing import Any

from ykreplay.eventstore.ingest.logs.messages import BANNER, READERS, START_MESSAGES
from ykreplay.eventstore.ingest.loose_json import read_members

Lines = list[tuple[int, str]]

LEVELS = frozenset({"DEBUG", "INFO", "WARN", "ERROR", "DPANIC", "PANIC", "FATAL"})
STAMP = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?"
HEADER = re.compile(
    rf"(?:(?P<time>{STAMP})\s{{1,40}}|(?<![A-Za-z]))(?P<level>DEBUG|INFO|WARN|ERROR|DPANIC|PANIC|FATAL)\s{{1,40}}"
    r"(?:(?P<logger>[a-z][\w.-]{0,80})\s{1,40})?(?P<caller>[\w./@-]{1,120}\.go:\d{1,6})(?:\s{1,40}|$)"
)
# A record's own stamp in a file's bytes, whatever was put around the line: a collector's stamp has no level after it.
RECORD_STAMP = re.compile(
    rf"({STAMP})(?:\s|\\t|\xc2\xa0|(?:\x1b|\\u001[bB])\[[0-9;]*m){{1,40}}(?:{'|'.join(sorted(LEVELS))})".encode()
)
ELISION = re.compile(
    r"\s*(?:[\[(<]?(?:\.{3,}|…)[\])>]?|[\[(<]-* ?(?:snip|cut|truncated|\d+ lines)\w*.{0,30}[\])>]|--)\s*"
)
# Ends the fields of a record that had something cut out of it, so that they never pass as whole.
DAMAGED = " …"

_MARKUP = re.compile(
    r"\{(?:code|noformat|quote|panel|color)(?::[^}\n]{0,80})?\}|^ *(?:```|~~~)\w*|\{\{(?=\d{4}-|\}\})", re.M
)
_ESCAPED = re.compile(r"(?<!\\)\\([{}\[\]_*|])")
_LINK = re.compile(r"\[([\w./:-]{1,200})\]\(https?://[^)\s]{0,300}\)|\[([\w./:-]{1,200})\|https?://[^\]\s]{0,300}\]")
_STRING = r'"(?:[^"\\]|\\.)*+"'
_TOKEN = re.compile(rf"{_STRING}|[{{}}]|\"", re.S)
_PAIR = re.compile(rf"({_STRING})\s*:\s*({_STRING}|true|false|-?\d{{1,19}}(?=\s*[,}}]))")
_ENOUGH_TO_TELL = 20  # records
_PARAGRAPH_END = re.compile(r"\n\s*\n")
_BREAK = re.compile(r"[ \t]*\n\s*")
_FIELDS = re.compile(r'\s\{\s*"')
_OTHER_OUTPUT = re.compile(r"\n\s*(?:panic: |fatal error: |goroutine \d|[IWEF]\d{4} \d\d:|github\.com/|\.{3,}\s*\n)")
# Compiled at first use, as that takes as long as reading two megabytes.
_KNOWN = "|".join(
    r"\s+".join(map(re.escape, message.split())) + r'(?=\s*\{\s*"|[ \t}]*(?:\n|$))'
    for message in sorted([*READERS, *START_MESSAGES], key=len, reverse=True)
)


def reflow(lines: Lines) -> Lines:
    """Joins wrapped records, each under the number of its first line. Other lines pass through."""
    texts = [unmark(text) for _, text in lines]
    starts = list(accumulate((len(text) + 1 for text in texts), initial=0))
    flow = "\n".join(texts)
    out: Lines = []

    def number_at(offset: int) -> int:
        return lines[min(bisect_right(starts, offset), len(lines)) - 1][0]

    def pass_through(start: int, end: int) -> None:
        for text in flow[start:end].split("\n"):
            if text.strip(" \t}`"):
                out.append((number_at(start), text.strip()))
            start += len(text) + 1

    headers = list(HEADER.finditer(flow))
    wrapped = 2 * len(headers) < sum(bool(text.strip()) for text in texts) and len(headers) > _ENOUGH_TO_TELL
    pass_through(0, headers[0].start() if headers else len(flow))
    for index, header in enumerate(headers):
        end = headers[index + 1].start() if index + 1 < len(headers) else len(flow)
        message, fields, used = _split_body(flow[header.end() : end], wrapped)
        columns = (header["time"] or "", header["level"], header["logger"], header["caller"], message, fields or None)
        out.append((number_at(header.start()), "\t".join(column for column in columns if column is not None)))
        pass_through(header.end() + used, end)
    return out


def unmark(text: str) -> str:
    """The text without the markup that Jira and Markdown add."""
    if "\\" in text:
        text = _ESCAPED.sub(r"\1", text)
    if "http" in text:
        text = _LINK.sub(lambda link: link[1] or link[2], text)
    return _MARKUP.sub("", text).replace("\xa0", " ").replace("“", '"').replace("”", '"')


def _split_body(body: str, wrapped: bool) -> tuple[str, str, int]:
    """The message, the fields, and how much of the text up to the next record they took."""
    if other := _OTHER_OUTPUT.search(body):
        body = body[: other.start()]
    known = re.match(_KNOWN, body)
    opening = _FIELDS.search(body, known.end() if known else 0, 400)
    if opening and (body[known.end() : opening.start()].strip() if known else body.count("\n", 0, opening.start()) > 2):
        opening = None
    if opening is None:
        line_end = body.find("\n") if "\n" in body else len(body)
        version = body.find("version=", 0, 40)
        if body.startswith(BANNER) and version > line_end:
            line_end = version + len(body[version:].split(None, 1)[0])
        if wrapped:  # where most records take several lines, a message runs on to the end of its paragraph
            line_end = max(line_end, len(_PARAGRAPH_END.split(body, 1)[0]))
        used = known.end() if known else line_end
        return " ".join(body[:used].split()), "", used
    start = opening.start() + 1
    end = _closing_brace(body, start)
    fields = _BREAK.sub(" ", body[start:end]).replace("\t", " ").rstrip()
    return " ".join(body[:start].split()), fields + ("" if end else DAMAGED), end or len(body)


def _closing_brace(text: str, start: int) -> int | None:
    depth = 0
    for token in _TOKEN.finditer(text, start):
        if token[0] == '"':
            return None
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if not depth:
            return token.end()
    return None


def salvage_fields(text: str) -> dict[str, Any]:
    """The pairs that are still whole in damaged JSON."""
    # A list can lose members and stay true, which a resource or a text cannot.
    members, _ = read_members(text, text.find("{") + 1)
    fields: dict[str, Any] = {name: value for name, value in members.items() if isinstance(value, list)}
    for key, value in _PAIR.findall(text[:20_000]):
        try:
            name, parsed = json.loads(key, strict=False), json.loads(value, strict=False)
        except ValueError:
            continue
        if not isinstance(parsed, str):
            fields[name] = parsed
        elif "..." not in parsed and "…" not in parsed:
            fields[name] = parsed.encode(errors="replace").decode()
    return fields
