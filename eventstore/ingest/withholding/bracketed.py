"""Objects in JSON, and in the brackets of YAML's flow style. They may be cut, quoted in a mail, or among other text."""

import json
import re
from collections.abc import Callable

from ykreplay.eventstore.ingest.documents import WITHHELD, is_json
from ykreplay.eventstore.ingest.logs.reflow import HEADER
from ykreplay.eventstore.ingest.withholding.listed import (
    ANYWHERE,
    DIAGNOSTICS,
    KEEP,
    OBJECT,
    WITHHOLD,
    Rule,
    Section,
)

InString = Callable[[str], str]  # what is kept of a string in which a configuration or a manifest may stand

_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_WRAPPED_STRING = r'"(?:[^"\\]++|\\[\s\S])*+"(?=\s*[,}\]])'
_CUT_STRING = r'"[^\n]*'
_COLOUR = r"\x1b\[[0-9;]*m"
_JSON_TOKEN = re.compile(
    rf"(?:[\s,>\\]++|\.{{3,}}|…|{_COLOUR})*+(?:(?P<key>{_STRING})(?:\s|{_COLOUR})*+:|(?P<open>[{{\[])|(?P<close>[}}\]])"
    rf"|(?P<value>{_STRING}|{_WRAPPED_STRING}|{_CUT_STRING}|(?:[-+.\w]++)(?=[ \t\r]*(?:[,}}\]\x1b]|\n|\Z))))"
)
_QUOTED = rf"{_WRAPPED_STRING}|{_STRING}|'(?:[^']|'')*+'"
_YAML_TOKEN = re.compile(
    rf"(?:[\s,]++|#[^\n]*+|&[\w-]++)*+(?:(?P<key>{_QUOTED}|[\w./<-]++(?= *:[\s\[{{])) *:|(?P<open>[{{\[])"
    rf"|(?P<close>[}}\]])|(?P<value>{_QUOTED}|[^,\[\]{{}}\n]++))"
)
# The last is an alias in YAML.
_NO_SECRET = re.compile(rf'(?:null|true|false|\d{{1,5}}|""|\{{}}|\[]|"?{re.escape(WITHHELD)}"?|\*[\w-]+)\s*')

# An object is known by one field. Without that, as in a dump or a log record, each part is known by its name.
_START = re.compile(
    rf'"(?:(?P<object>apiVersion|yunikornDefaults|kind(?=": ?"(?:Secret|ConfigMap|Pod|\w*List)"))"(?:{_COLOUR})* ?:'
    r"|(?P<part>spec|status|containers|initContainers|annotations|env|args|command|volumes|sparkConf|stringData|Extra"
    r'|rmDiagnostics|RMDiagnostics|metadata(?=": ?\{[\s>]*"(?:name|generateName|annotations|labels'
    r'|creationTimestamp|uid)"))" ?:(?=\s*\\?[{\[]))'
)
_ESCAPED_START = re.compile(r'\\"(?:apiVersion|metadata|spec)\\+": ?[{\\]')
_HEADLESS = re.compile(r'^[> \t]*["}\]].*(?:\n[> \t]*(?:["{}\[\],].*|\r?$))*+', re.M)
_INDENTED_LINES = re.compile(rf"^(?:[{{\[].*(?:\n[ \t]+.*)*+|(?P<headless>{_HEADLESS.pattern}))", re.M)
_YUNIKORNS_OWN = re.compile(
    r'(?i)"(?:timestamp(?:Nano)?|nodeID|applicationID|queuename|allocationKey|queuePath|HealthChecks|partitions'
    r'|rmDiagnostics|clusterId)"'
)
_decode = json.JSONDecoder().raw_decode


def may_hold_object(text: str) -> bool:
    return bool(_START.search(text) or _ESCAPED_START.search(text))


def in_text(text: str, in_string: InString) -> str:
    """Withholds the unlisted fields of every object that stands in the text as JSON."""
    walk = _BracketWalk(text, _JSON_TOKEN, in_string)
    after_object = 0
    while start := _START.search(text, walk.offset):
        if start["object"]:
            walk.members(_first_key(text, after_object, start.start()), OBJECT)
            after_object = walk.offset
        else:
            walk.value(start.end(), OBJECT.rules.get(start["part"], _rule_of_part(start["part"])))
        walk.offset = max(walk.offset, start.end())
    text = walk.result()
    if walk.offset and not (is_json(text) and text.rstrip().endswith(("}", "]")) and text[0] in "{["):
        text = _INDENTED_LINES.sub(lambda lines: _headless(lines, in_string), text)
    if _ESCAPED_START.search(text):
        text = re.sub(_STRING, lambda string: _escaped(string[0], in_string), text)
    return text


def in_yaml(text: str, rule: Rule, in_string: InString) -> str:
    """Withholds the unlisted fields of a YAML value that begins with a bracket."""
    walk = _BracketWalk(text, _YAML_TOKEN, in_string)
    walk.value(0, rule)
    return walk.result()


def _first_key(text: str, earliest: int, key: int) -> int:
    """Where the fields begin of the object that has a key at this offset."""
    opened, offset = [], earliest
    while offset < key:
        if token := _JSON_TOKEN.match(text, offset, key):
            offset = token.end()
            if token["open"]:
                opened.append(offset)
            elif token["close"]:
                del opened[-1:]
        elif text.find("{", offset, key) >= 0:  # what came before was no JSON
            opened, offset = [], text.find("{", offset, key)
        else:
            return opened[-1] if opened and not text[offset:key].strip(" \t\r\n,>") else key
    return opened[-1] if opened else key


def _rule_of_part(name: str) -> Rule:
    return ANYWHERE if name == "spec" else DIAGNOSTICS


def _headless(lines: re.Match[str], in_string: InString) -> str:
    """Lines from the middle of an object, which begin before any field that tells what it is."""
    text = lines[0]
    if not lines["headless"] or not _START.search(text) or _YUNIKORNS_OWN.search(text) or HEADER.search(text):
        return text
    walk = _BracketWalk(text, _JSON_TOKEN, in_string)
    while walk.offset < len(text):
        offset = walk.offset
        walk.members(offset, OBJECT)
        walk.offset = max(walk.offset, offset + 1)
    return walk.result()


def _escaped(string: str, in_string: InString) -> str:
    """A string that has JSON inside it, as a collector writes a log record."""
    if not _ESCAPED_START.search(string):
        return string
    return _rewritten(string, lambda inner: in_text(inner, in_string)) or string


def _rewritten(string: str, rewrite: InString) -> str | None:
    """None if it is no JSON string."""
    try:
        inner = json.loads(string)
    except (ValueError, RecursionError):
        return None
    if not isinstance(inner, str):
        return None
    kept = rewrite(inner)
    return string if kept == inner else json.dumps(kept)


class _BracketWalk:
    """Goes forward through a text, and stops wherever that is no longer made of brackets, keys and values."""

    def __init__(self, text: str, token: re.Pattern[str], in_string: InString) -> None:
        self._text, self._token, self._in_string = text, token.match, in_string
        self._is_valid_json = token is _JSON_TOKEN  # until the decoder fails once
        self._edits: list[tuple[int, int, str]] = []  # from, to, and the text that takes the place
        self.offset = 0

    def result(self) -> str:
        parts, copied = [], 0
        for start, end, replacement in self._edits:
            parts += [self._text[copied:start], replacement]
            copied = end
        return "".join([*parts, self._text[copied:]])

    def value(self, offset: int, rule: Rule) -> None:
        self._walk(offset, [], rule)

    def members(self, offset: int, section: Section) -> None:
        """From a key to the end of its object, which may mean going back."""
        while self._edits and self._edits[-1][1] > offset:
            self._edits.pop()
        self._walk(offset, [section], section)

    def _walk(self, offset: int, sections: list[Section], rule: Rule) -> None:
        while token := self._token(self._text, offset):
            offset, kind = token.end(), token.lastgroup
            if kind == "key" and sections:
                key = token["key"].strip("\"'")
                rule = sections[-1] if key == "<<" else sections[-1].rule_for(key)
                continue
            if kind == "close":
                del sections[-1:]
            elif kind == "value":
                if rule is not KEEP:
                    self._withhold(token.start("value"), offset, search=rule is ANYWHERE)
            elif isinstance(rule, Section):
                sections.append(rule)
            else:
                offset = self._end_of_brackets(offset - 1)
                if rule is WITHHOLD:
                    self._withhold(token.end() - 1, offset)
            if not sections:
                break
            rule = sections[-1]
        self.offset = offset

    def _end_of_brackets(self, start: int) -> int:
        if self._is_valid_json:
            try:
                return _decode(self._text, start)[1]
            except (ValueError, RecursionError):
                self._is_valid_json = False
        depth, offset = 1, start + 1
        while depth and (token := self._token(self._text, offset)):
            offset = token.end()
            depth += (token.lastgroup == "open") - (token.lastgroup == "close")
        return offset

    def _withhold(self, start: int, end: int, search: bool = False) -> None:
        value = self._text[start:end]
        if _NO_SECRET.fullmatch(value):
            return
        kept = _rewritten(value, self._in_string) if search else None
        # The margins stay, since the brackets may stand in a mail or in indented YAML.
        margins = re.findall(r"\n[> \t]*", value) if "\n" in value else ()
        self._edits.append((start, end, kept or "".join([f'"{WITHHELD}"', *margins])))
