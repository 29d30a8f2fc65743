"""Objects in YAML and as `kubectl describe` prints them, in which the indentation says what belongs to a field."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from ykreplay.eventstore.errors import ReplayError
from ykreplay.eventstore.ingest import limits, stacks
from ykreplay.eventstore.ingest.configuration.finding import decompressed
from ykreplay.eventstore.ingest.configuration.settings import VALUES_KEY
from ykreplay.eventstore.ingest.documents import WITHHELD, json_line
from ykreplay.eventstore.ingest.kubectl.wording import OWN_MESSAGE
from ykreplay.eventstore.ingest.lined_yaml import load_documents
from ykreplay.eventstore.ingest.logs import COMMENT
from ykreplay.eventstore.ingest.logs.reflow import HEADER
from ykreplay.eventstore.ingest.pasted_yaml import split_quote_marks, unquoted
from ykreplay.eventstore.ingest.withholding import bracketed, spark
from ykreplay.eventstore.ingest.withholding.listed import (
    ANYWHERE,
    DESCRIBED,
    DESCRIBED_STATE,
    KEEP,
    OBJECT,
    SETTINGS,
    WITHHOLD,
    Rule,
    Section,
)

_OF_YAML = (
    r"(?:apiVersion|kind|metadata|spec|containers|initContainers|annotations|env|args|image|volumes|data|binaryData"
    rf"|stringData|sparkConf|extra|{VALUES_KEY}|configuration|[\w-]+\.yaml):"
)
_OF_DESCRIPTION = (
    r"(?:Namespace|Annotations|Containers|Node-Selectors|QoS Class|Mounts|Restart Count):|(?:Environment|Args): *\r?$"
)
# A line that only a Kubernetes object or Helm values would have. It is quick, and lets too much through.
SIGN = re.compile(
    rf"\n(?:[-> \t\xa0│]++|\x1b\[[0-9;]*m|\{{\w+(?::\w+)?\}})*+(?:{_OF_YAML}|{_OF_DESCRIPTION}|partitions:|\w+\x1b)",
    re.M,
)
_YAML = re.compile(rf"^[- \t]*{_OF_YAML}|^( *)[\w.-]+:.*\n(?:\s*#.*\n)*\1 +partitions:", re.M)
_DESCRIPTION = re.compile(rf"^[ \t]*(?!Environment)(?:{_OF_DESCRIPTION})|^[ \t]+Environment: *$", re.M)
_DESCRIBED_DATA = re.compile(
    r"^(?P<key>[\w.-]+):\n----\n(?P<value>(?:(?![\w.-]+:\n----$|BinaryData$|Events:|Name:  ).*\n?)*+)", re.M
)
# `describe` does not indent the lines of a container's last words.
_DESCRIBED_LAST_WORDS = re.compile(
    r"^(?P<key>(?P<margin> +)Message: +)"
    r"(?P<value>.*(?:\n(?! *(?:Events|Containers):).*){0,200}?)(?=\n(?P=margin)Exit Code:)",
    re.M,
)

_LEAD = re.compile(r"[ \t]*(?:-(?:[ \t]+|$))*")
_KEY = re.compile(r"""("[^"]*"|'[^']*'|<<|[A-Z][\w -]{0,30}|[\w./@$-]+) *:(?:[ \t]+|$)""")
_ANCHOR = re.compile(r"&([\w-]+)(?:[ \t]+|$)")
_ANCHOR_IN_LINE = re.compile(r"[:-] +&([\w-]+)(?: |$)")
_BLOCK_SCALAR = re.compile(r"[|>][-+\d]*(?: +#.*)? *")
_EVENT_ROW = re.compile(r"\b(?:Normal|Warning)\s+[A-Z]\w+\s")
_NO_SECRET = frozenset({"", "null", "~", "true", "false", '""', "{}", "[]", "<none>", WITHHELD, f'"{WITHHELD}"'})
_WORTH_SEARCHING = re.compile(rf"yunikorn|partitions: *$|^ *(?:{VALUES_KEY}):", re.M)
_HOLDS_DOCUMENT = re.compile(r'partitions|kind\\?"?:')
_GZIP_IN_BASE64 = "H4sI"
_LONGEST_WRAP = 40  # lines

_NOTHING = Section()
_NOTHING.others = _NOTHING  # it keeps the structure, for the sake of the anchors in it


def in_text(text: str) -> str:
    """Withholds the unlisted fields of every object in the text. Prose and log records around it stay."""
    if not SIGN.search(f"\n{text}"):
        return text
    plain = unquoted(text).replace("│", " ")
    walk = _IndentWalk(_DESCRIBED_LAST_WORDS.sub(_described_last_words, _DESCRIBED_DATA.sub(_described_data, plain)))
    walk.run(is_object=False)
    lines = zip(text.split("\n"), plain.split("\n"), walk.kept, strict=True)
    return "\n".join(line if kept == was else split_quote_marks(line)[0] + kept for line, was, kept in lines)


def in_string(text: str) -> str:
    """What is kept of a string that is not listed: a queue configuration, or the listed fields of a manifest."""
    if _is_queue_configuration(text):
        return text
    if HEADER.match(text) and "\n" not in text.rstrip():  # a collector may wrap a log record in an object
        return text
    if not _WORTH_SEARCHING.search(text):
        return WITHHELD
    if spark.has_statements(text) and not _YAML.search(text):
        return spark.in_text(text, alone=True)
    if "\n" not in text and "kind" not in json_line(text):
        return WITHHELD
    walk = _IndentWalk(text)
    walk.run(is_object=True)
    return "\n".join(walk.kept)


def _is_queue_configuration(text: str) -> bool:
    if text.lstrip().startswith(_GZIP_IN_BASE64):
        with suppress(ReplayError):
            text = decompressed(text, "the ConfigMap")
    if "partitions" not in text or not re.search(r"queues|placementrules|name: default", text):
        return False
    lines = [line for line in text.split("\n") if line.strip() and not line.lstrip().startswith(("#", "---"))]
    return any(re.match(r'\W*partitions"?:', line) and _indent(line) <= _indent(lines[0]) for line in lines)


def _described_data(entry: re.Match[str]) -> str:
    """Withholds a value that `describe configmap` prints at the left margin, under its key."""
    value = entry["value"]
    if SETTINGS.rule_for(entry["key"]) is KEEP or _is_queue_configuration(value) or not value.strip():
        return entry[0]
    return f"{entry['key']}:\n----\n{WITHHELD}" + "\n" * value.count("\n")


def _described_last_words(entry: re.Match[str]) -> str:
    return f"{entry['key']}{WITHHELD}" + "\n" * entry["value"].count("\n")


def _matched(pattern: re.Pattern[str], text: str, offset: int = 0) -> str:
    found = pattern.match(text, offset)
    return found[0] if found else ""


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _is_output(line: str) -> bool:
    """Whether the scheduler or Kubernetes said it, which makes it evidence wherever it stands."""
    said = HEADER.search(line) or OWN_MESSAGE.search(line) or _EVENT_ROW.search(line) or stacks.PANIC.match(line)
    return bool(said) or line.startswith(COMMENT)


def _is_stray(line: str) -> bool:
    """Whether the line stands at the left margin and is not YAML."""
    return bool(line.strip()) and line[0] not in " \t#" and not (line.startswith(("- ", "---")) or _KEY.match(line))


class _IndentWalk:
    """Reads `lines`, and writes what is kept of each to `kept`."""

    def __init__(self, text: str) -> None:
        self.lines = text.split("\n")
        self.kept = list(self.lines)
        self._anchors = set(_ANCHOR_IN_LINE.findall(text.replace("\n", " \n"))) if "&" in text else set()
        self._aliased: dict[str, Rule] = {}  # an anchored value takes the rule of the listed field that uses it
        self._depth = 0

    def run(self, is_object: bool) -> None:
        """Fills `kept`. With `is_object`, all of the text is known to be part of one."""
        known = -1
        while known < len(self._aliased) < limits.DOCUMENT_DEPTH or known < 0:
            known, self.kept = len(self._aliased), list(self.lines)
            if is_object:
                self._members(0, len(self.lines), ANYWHERE)
            else:
                self._among_prose()

    def _among_prose(self) -> None:
        index = 0
        for start, end in self._stretches():
            stretch = "\n".join(self.lines[start:end])
            is_yaml, is_description = bool(_YAML.search(stretch)), bool(_DESCRIPTION.search(stretch))
            index = max(index, start)
            while index < end and (is_yaml or is_description):
                index = self._outermost(index, is_yaml, is_description)

    def _stretches(self) -> Iterator[tuple[int, int]]:
        """The runs of lines between prose and log records."""
        start = 0
        for index, line in enumerate(self.lines):
            if line.startswith("Events:") or (_is_stray(line) and not self._is_wrapped(index)):
                yield start, index
                start = index + 1
        yield start, len(self.lines)

    def _is_wrapped(self, index: int) -> bool:
        """Whether a stray line is the rest of the line above it, which a mail program has broken."""
        if not index or not self.lines[index - 1].strip():
            return False
        for line in self.lines[index : index + _LONGEST_WRAP]:
            if not _is_stray(line):
                return line.startswith("  ")
            if line[0] in "`$" or line.strip() in ("{", "[") or _is_output(line):
                break
        return False

    def _outermost(self, index: int, is_yaml: bool, is_description: bool) -> int:
        """A line that is inside no field. Returns the next such line."""
        line = self.lines[index]
        column = len(_matched(_LEAD, line))
        if not (key := _KEY.match(line, column)):
            is_item = line.startswith(" ") and line.lstrip().startswith("- ")
            if is_yaml and is_item and not _is_output(line):
                return self._value(index, column, _indent(line) + 1, len(self.lines), ANYWHERE)
            if is_yaml and re.match(r"\s*#.*[:=]", line) and not _is_output(line):
                self.kept[index] = ""
            return index + 1
        if key[1][0] == '"':
            return index + 1
        if is_yaml and not (key[1][0].isupper() and key[1] in DESCRIBED.rules):
            rule = OBJECT.rule_for(key[1])
            is_prose = rule is ANYWHERE and (" " in key[1] or key[1].istitle()) and not is_description
        else:
            rule, is_prose = DESCRIBED.rule_for(key[1]), not is_description
        if is_prose or (rule in (ANYWHERE, WITHHOLD) and _is_output(line)):
            return index + 1
        if not is_yaml and key[1][0].islower() and rule is WITHHOLD and not column:
            return index + 1
        return self._value(index, key.end(), column, len(self.lines), rule)

    def _members(self, index: int, end: int, section: Section) -> None:
        while index < end:
            line = self.lines[index]
            column = len(_matched(_LEAD, line))
            if key := _KEY.match(line, column):
                rule = section if key[1] == "<<" else section.rule_for(key[1].strip("\"'"))
                index = self._value(index, key.end(), column, end, rule)
            elif line.lstrip().startswith("-") and column > _indent(line):
                index = self._value(index, column, _indent(line) + 1, end, section)
            elif line.lstrip().startswith(("{", "[")):
                index = self._value(index, column, column, end, section)
            else:
                self.kept[index] = line if line.strip() in ("", "...", "---") else ""
                index += 1

    def _value(self, index: int, offset: int, column: int, limit: int, rule: Rule) -> int:
        """The value at `offset`, of a key or an item that stands at `column`. Returns the line after it."""
        line = self.lines[index]
        if anchor := _ANCHOR.match(line, offset):
            if anchor[1] in self._anchors and rule in (ANYWHERE, WITHHOLD, _NOTHING):
                rule = self._aliased.get(anchor[1], rule)
            offset = anchor.end() if anchor[1] in self._anchors else offset
        value = "" if line.startswith("#", offset) else line[offset:].rstrip()
        end = self._end(index, column, value, limit)
        if self._anchors and rule not in (ANYWHERE, WITHHOLD, _NOTHING):
            own = "\n".join(self.lines[index : end if rule is KEEP else index + 1])
            self._aliased = (
                dict.fromkeys(self._anchors.intersection(re.findall(r"\*([\w-]+)", own)), rule) | self._aliased
            )
        if rule is KEEP or (value.startswith("*") and value[1:] in self._anchors):
            return end
        if rule is WITHHOLD and not value and any(map(_ANCHOR_IN_LINE.search, self.lines[index + 1 : end])):
            rule = _NOTHING
        if isinstance(rule, Section) and self._depth < limits.DOCUMENT_DEPTH:
            self._depth += 1
            self._section(index, offset, end, value, rule)
            self._depth -= 1
        else:
            self._withhold(index, offset, end)
        return end

    def _section(self, index: int, offset: int, end: int, value: str, section: Section) -> None:
        head = self.lines[index][:offset]
        if not value or section is DESCRIBED_STATE:
            self._members(index + 1, end, section)
        elif value[0] in "{[":
            self._write(index, end, head + bracketed.in_yaml(self._text(index, offset, end), section, in_string))
        elif section is ANYWHERE:
            self._string(index, offset, end, value)
        elif key := _KEY.match(value):  # `describe` prints the first annotation beside the heading
            after = self._value(index, offset + key.end(), offset, end, section.rule_for(key[1]))
            self._members(after, end, section)
        else:
            self._withhold(index, offset, end)

    def _string(self, index: int, offset: int, end: int, value: str) -> None:
        if _BLOCK_SCALAR.fullmatch(value):
            kept = in_string("\n".join(self.lines[index + 1 : end]))
            if kept != WITHHELD:
                self._write(index + 1, end, kept)
                return
        elif _GZIP_IN_BASE64 in value or _HOLDS_DOCUMENT.search(self._text(index, offset, end)):
            with suppress(ReplayError):
                text = str(load_documents(self._text(index, offset, end), "a string")[0])
                kept = in_string(text)
                if kept != text:
                    self._write(index, end, self.lines[index][:offset] + json.dumps(kept))
                return
        self._withhold(index, offset, end)

    def _end(self, index: int, column: int, value: str, limit: int) -> int:
        """The line after the last that belongs to a value."""
        end, is_block = index + 1, bool(_BLOCK_SCALAR.fullmatch(value))
        for below in range(index + 1, limit):
            line = self.lines[below]
            indent = _indent(line)
            if indent == len(line) or (indent <= column and line[indent] == "#"):
                continue
            if indent > column:
                if below > end and not is_block and not _KEY.match(line, indent) and _is_output(line):
                    break
            elif not (
                (indent == column and not value and line[indent : indent + 2] in ("- ", "-"))
                or (value.startswith(("{", "[")) and line[indent] in "}]")
                or ((column or end > index + 1) and _is_stray(line) and self._is_wrapped(below))
            ):
                break
            end = below + 1
        return end

    def _text(self, index: int, offset: int, end: int) -> str:
        return "\n".join(self.lines[index:end])[offset:]

    def _withhold(self, index: int, offset: int, end: int) -> None:
        if self._text(index, offset, end).strip() not in _NO_SECRET:
            head = self.lines[index][:offset]
            self._write(index, end, f"{head}{WITHHELD}" if head.endswith((" ", "\t")) else f"{head} {WITHHELD}")

    def _write(self, index: int, end: int, text: str) -> None:
        lines = text.split("\n")
        self.kept[index:end] = lines + [""] * (end - index - len(lines))
