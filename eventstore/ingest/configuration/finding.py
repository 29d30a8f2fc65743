"""Find the queue configuration in a text: bare, in a ConfigMap or Helm values, as served, or among other words."""

import base64
import hashlib
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ykreplay.eventstore.errors import LimitExceeded, UsageError
from ykreplay.eventstore.ingest.configuration.keys import decode_configuration
from ykreplay.eventstore.ingest.configuration.settings import VALUES_HOLDERS
from ykreplay.eventstore.ingest.documents import WITHHELD
from ykreplay.eventstore.ingest.lined_yaml import WRITTEN_BYTES, Lined, NotYaml, load_documents, load_string
from ykreplay.eventstore.ingest.pasted_yaml import blocks, json_among, unquoted
from ykreplay.eventstore.model.configuration import Configuration, Flaw
from ykreplay.eventstore.whole_files import text_of

_PARTITIONS = r"partitions: *(?:$|[#\[&])"
_CHECKSUM = re.compile(r"checksum: .{0,64}", re.S)
# The shim lets the first override `data`, and the chart the second override `configuration`.
_OVERRIDING = ("binaryData", "yunikornDefaults")
_ONLY_SERVED = {"Partitions", "extra", "deadlockdetectionenabled"}


def read_configuration(text: str, name: str) -> Configuration:
    """For a file that must be a configuration. Raises UsageError, naming the line, if it is not YAML."""
    configuration = find_configuration(text, name)
    if configuration is None:
        load_documents(text, name)
        raise UsageError(f"{name} holds no queue configuration: it has no `partitions:`")
    for flaw in configuration.flaws:
        if flaw.problem == "syntax":
            raise NotYaml(name, flaw.line, flaw.expected)
    return configuration


def find_configuration(text: str, name: str) -> Configuration | None:
    """Of several, the last, as in a mail that shows one before and one after a change."""
    text = unquoted(text)
    found = _in_documents(text, name)
    if not found:
        found = [c for line, block in blocks(text, _PARTITIONS) for c in _in_queues_yaml(block, name, line)]
        for configuration in found[-1:]:
            configuration.pasted = _is_more_than_yaml(text)
    if not found:
        found = [c for line, part in json_among(text) for c in _in_documents(part, name, line)]
    is_stub = found and found[-1].pasted and not found[-1].partition.lines.keys() - {"name"} and found[-1].partitions
    return found[-1] if found and not is_stub else None  # a quoted first line or two is no configuration


def _is_more_than_yaml(text: str) -> bool:
    """Whether it has words around it, or a mark that something was left out."""
    whole = next(blocks(text, _PARTITIONS))[1].split() == text.split()
    return not whole or re.search(r"^\W*(?:\.\.\.|…)", text, re.M) is not None


def checksum(text: str) -> str:
    """As the core computes it: of the exact text, less any checksum that is written in it."""
    return hashlib.sha256(_CHECKSUM.sub("", text).encode(errors="replace")).hexdigest().upper()


def _in_documents(text: str, name: str, line: int = 1) -> list[Configuration]:
    with suppress(NotYaml):
        return list(_inside(load_documents(text, name, line), text, name))
    return []


def _inside(value: Any, text: str, name: str) -> Iterator[Configuration]:
    if isinstance(value, list):
        # yunikorn-configs overrides yunikorn-defaults, so it has to come last.
        for item in sorted(value, key=lambda item: _name_of(item) != "yunikorn-defaults"):
            yield from _inside(item, text, name)
    elif _has_partitions(value):
        yield _decoded(value, text)
    elif isinstance(value, Lined):
        for key, child in sorted(value.items(), key=lambda field: field[0] in _OVERRIDING):
            if not isinstance(child, str):
                yield from _inside(child, text, name)
            elif key.lower().endswith(".yaml.gz") and child != WITHHELD:
                yield from _in_queues_yaml(decompressed(child, name), name, value.lines[key], True)
            elif key.endswith(".yaml") or key == "configuration":
                is_block = value.styles[key] == "|"
                yield from _in_queues_yaml(child, name, value.lines[key] + is_block, not is_block)
            elif key in VALUES_HOLDERS:
                with suppress(NotYaml):
                    yield from _inside(load_string(child, value, key, name), child, name)


def _name_of(item: Any) -> Any:
    metadata = item.get("metadata") if isinstance(item, dict) else None
    return metadata.get("name") if isinstance(metadata, dict) else None


def _has_partitions(value: Any) -> bool:
    """Other programs have partitions too, and a dump lists the scheduler's without their queues."""
    partitions = value.get("partitions") or value.get("Partitions") if isinstance(value, Lined) else None
    listed = partitions if isinstance(partitions, list) else [partitions]
    return any(
        isinstance(partition, dict)
        and (
            {key.lower() for key in partition} & {"queues", "placementrules", "nodesortpolicy"}
            or (partition.get("name") == "default" and "state" not in partition)
        )
        for partition in listed
    )


def _in_queues_yaml(text: str, name: str, line: int, one_line: bool = False) -> Iterator[Configuration]:
    try:
        documents = load_documents(text, name, line, one_line)
    except NotYaml as error:
        if re.search(r"^\W*partitions\b", text, re.M) and re.search(r"\bqueues\b", text):
            yield Configuration(flaws=[Flaw("syntax", error.line, expected=error.problem)], line=line)
        return
    if documents and _has_partitions(documents[0]):
        yield _decoded(documents[0], text)


def _decoded(document: Lined, text: str) -> Configuration:
    served = bool(document.keys() & _ONLY_SERVED)
    configuration = decode_configuration(document, served)
    # A sentence or a mail's header above the configuration can pass for one more key.
    prose = {
        (key, line) for key, line in document.lines.items() if not document[key] or not re.fullmatch(r"[a-z]\S*", key)
    }
    configuration.flaws = [flaw for flaw in configuration.flaws if (flaw.key, flaw.line) not in prose]
    configuration.checksum = configuration.checksum if served else checksum(text)
    configuration.lines["end"] = document.end
    return configuration


def decompressed(encoded: str, name: str) -> str:
    """A value of a ConfigMap's `binaryData`."""
    try:
        data = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(base64.b64decode(encoded), WRITTEN_BYTES + 1)
    except (ValueError, zlib.error):
        raise UsageError(f"{name}: the compressed queue configuration is not gzip in base64") from None
    if len(data) > WRITTEN_BYTES:
        raise LimitExceeded(f"{name} holds a configuration that expands to more than {WRITTEN_BYTES // 2**20} MB")
    return text_of(data)
