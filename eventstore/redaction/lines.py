"""Log lines with pseudonyms, which still read as the same events."""

import json
import re
from functools import lru_cache
from typing import Any

from ykreplay.eventstore.ingest import stacks
from ykreplay.eventstore.ingest.logs import as_written, messages
from ykreplay.eventstore.ingest.logs.reflow import HEADER
from ykreplay.eventstore.model import releases
from ykreplay.eventstore.redaction.events import OPEN_SOURCE
from ykreplay.eventstore.redaction.pseudonyms import Pseudonyms
from ykreplay.eventstore.redaction.vocabulary import CONSTANT_FIELDS, CONSTANTS, FIELD_WORDS, NUMBER_WORDS

LEFT_OUT = "(withheld)"
_PRIVATE_FILE = "_.go:0"

_PUBLIC_FRAME = re.compile(
    r"(?:created by )?(?:github\.com/(?:apache|looplab)/|k8s\.io/|runtime\.|sync\.)[\w./()*\[\]-]+?(?=\((?!\*)| |$)"
)
_FRAME_FILE = re.compile(
    r"\s*\S*?(?:(yunikorn-(?:core|k8shim)@v\d+\.\d+\.\d+)\S*?)?/(\w+\.(?:go|s):\d+)(?: \+0x[0-9a-f]+)?"
)
_PUBLIC_FILE = re.compile(
    r"yunikorn-(?:core|k8shim)[@/]|(?:^\s*|/mod/)(?:github\.com/(?:apache|looplab)|k8s\.io)/"
    r"|(?:^\s*|/src/)(?:runtime|sync)/\w+\.(?:go|s):"
)
_DURATION = re.compile(r"(?:\d+(?:\.\d+)?(?:h|m|[mµn]?s))+")
_FIELD_NAME = re.compile(r"[A-Za-z ]+")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*")
# Nested objects hold labels and annotations too, whose keys are the user's.
_STRUCTURE = frozenset(
    {"nodes", "nodeID", "resources", "value", "occupiedResource", "schedulableResource", "resourcePerAlloc"}
    | {"allocationKey", "Healthy", "HealthChecks", "Name", "Succeeded", "Description", "DiagnosisMessage"}
)


def redact_line(line: str, names: Pseudonyms) -> str:
    if not line.strip():
        return ""
    if panic := stacks.PANIC.match(line):
        return names.text(panic[1])
    if stacks.GOROUTINE.match(line):
        return "goroutine 1 [running]:"
    if frame := _PUBLIC_FRAME.match(line):
        return f"{frame[0]}(...)"
    if file := _FRAME_FILE.fullmatch(line):
        return f"\t{file[1] or '_'}/{file[2]}" if _PUBLIC_FILE.search(line) else f"\t_/{_PRIVATE_FILE}"
    record = next(iter(as_written([line])), "") if len(line) < 100_000 else ""
    if not (header := HEADER.match(record)):
        return LEFT_OUT
    message, _, fields = record[header.end() :].partition("\t")
    heading = header[0].replace(header["caller"], _caller(header["caller"], message)).rstrip()
    return "\t".join(filter(None, [heading, _message(message, names), _fields(fields, names)]))


def _caller(caller: str, message: str) -> str:
    """The file that logged a record, without its folder. A package that is not open source gives no file name."""
    folder, _, file = caller.rpartition("/")
    is_private = folder and not f"{folder.rpartition('/')[2]}.".startswith(OPEN_SOURCE)
    return _PRIVATE_FILE if is_private and message not in messages.READERS else file


def _message(message: str, names: Pseudonyms) -> str:
    if message.startswith(messages.BANNER):
        version = releases.version(messages.banner_version(message, {})) or ()
        mode = {True: " isPluginVersion=true", False: " isPluginVersion=false"}
        plugin = messages.banner_plugin_mode(message)
        return f"{messages.BANNER}: version={'.'.join(map(str, version))}{'' if plugin is None else mode[plugin]}"
    return message if message in messages.READERS or message in messages.START_MESSAGES else names.text(message)


def _fields(text: str, names: Pseudonyms) -> str:
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError):
        return ""
    if not isinstance(fields, dict):
        return ""
    return json.dumps({key: _field(key, value, names) for key, value in fields.items() if _is_known(key)})


@lru_cache(maxsize=1024)
def _words(key: str) -> frozenset[str]:
    return frozenset(word.lower() for word in _WORD.findall(key))


def _is_known(key: str) -> bool:
    return _FIELD_NAME.fullmatch(key) is not None and _words(key) <= FIELD_WORDS


def _field(key: str, value: Any, names: Pseudonyms) -> Any:
    if isinstance(value, str):
        constant = key in CONSTANT_FIELDS and (value in CONSTANTS or _DURATION.fullmatch(value))
        return value if constant else names.text(value)
    if isinstance(value, list):
        return [_field(key, item, names) for item in value]
    if isinstance(value, dict):
        if key == "resources":
            return {names.resource(name): _field("value", amount, names) for name, amount in value.items()}
        return {name: _field(name, item, names) for name, item in value.items() if name in _STRUCTURE}
    is_safe = value is None or isinstance(value, bool) or not NUMBER_WORDS.isdisjoint(_words(key))
    return value if is_safe else names.text(str(value))
