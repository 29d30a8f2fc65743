"""The keys of queues.yaml, from which it is read and written. What the scheduler's decoder refuses becomes a flaw."""

from contextlib import suppress
from difflib import get_close_matches
from math import isfinite
from typing import Any

from msgspec import Struct, structs

from ykreplay.eventstore.ingest.lined_yaml import line_of
from ykreplay.eventstore.ingest.typed_yaml import Dialect, Keys, YamlEntry
from ykreplay.eventstore.model.configuration import (
    Configuration,
    Filter,
    Flaw,
    Limit,
    Partition,
    PlacementRule,
    QueueConfig,
    Template,
)

_SETTINGS: Keys = {
    "maxapplications": "max_applications",
    "resources": {"guaranteed": "guaranteed", "max": "maximum"},
    "properties": "properties",
}
_KEYS: dict[type, Keys] = {
    Configuration: {"partitions": "partitions", "checksum": "checksum"},
    Partition: {
        "name": "name",
        "placementrules": "placement_rules",
        "nodesortpolicy": {"type": "node_sort_policy", "resourceweights": "resource_weights"},
        "preemption": {"enabled": "preemption", "quotapreemptionenabled": "quota_preemption"},
        "usergroupresolver": {"type": "group_resolver"},
        "limits": "limits",
        "queues": "root",
        "statedumpfilepath": "",  # only its line matters: it has no effect, and later releases refuse it
    },
    QueueConfig: {
        "name": "name",
        "parent": "parent",
        "submitacl": "submit_acl",
        "adminacl": "admin_acl",
        **_SETTINGS,
        "childtemplate": "template",
        "limits": "limits",
        "queues": "queues",
    },
    Template: _SETTINGS,
    Limit: {
        "limit": "description",
        "users": "users",
        "groups": "groups",
        "maxresources": "maximum",
        "maxapplications": "max_applications",
    },
    PlacementRule: {"name": "name", "value": "value", "create": "create", "filter": "filter", "parent": "parent"},
    Filter: {"type": "type", "users": "users", "groups": "groups"},
}
# Go's YAML reads these as booleans even in quotes, and `true` and `false` only without.
_OLD_BOOLEANS = {"y": True, "yes": True, "on": True, "n": False, "no": False, "off": False}


def decode_configuration(document: Any, served: bool = False, line: int = 0) -> Configuration:
    """Reads parsed YAML or JSON. `line` stands in for the lines of a document that was parsed without them.

    A `served` one is a REST answer or a dump's `config`: its keys may be capitalised, and it has no flaws.
    """
    dialect = _QueuesYaml(served)
    read = dialect.read(Configuration, YamlEntry(document, "partitions", line))
    flaws = [] if served else dialect.flaws
    return Configuration(read.partitions, flaws, read.checksum, served, line=read.line_of("partitions"))


def to_document(configuration: Configuration) -> dict[str, Any]:
    """The content of queues.yaml. Two configurations that say the same give the same, whatever their lines."""
    return {"partitions": _QueuesYaml().write(list[Partition], configuration.partitions)}


def write_configuration(configuration: Configuration) -> str:
    import yaml

    return yaml.safe_dump(to_document(configuration), sort_keys=False, allow_unicode=True)


class _QueuesYaml(Dialect):
    """Reads values as Go does, and collects the flaws."""

    def __init__(self, served: bool = False) -> None:
        self.served = served
        self.flaws: list[Flaw] = []

    def keys(self, kind: type[Struct]) -> Keys:
        return _KEYS[kind]

    def types(self, kind: type[Struct]) -> dict[str, Any]:
        types = super().types(kind)
        return types | {"root": list[QueueConfig]} if kind is Partition else types

    def wrong_type(self, entry: YamlEntry, expected: str) -> None:
        if entry.value is not None:
            self.flaws.append(Flaw("wrong-type", entry.line, entry.key, expected))

    def unknown_key(self, entry: YamlEntry, known: Keys) -> None:
        meant = get_close_matches(entry.key.lower(), known, n=1, cutoff=0.75)
        self.flaws.append(Flaw("unknown-key", entry.line, entry.key, "".join(meant)))

    def repeated_key(self, key: str, line: int) -> None:
        self.flaws.append(Flaw("repeated-key", line, key))

    def keyed_entries(self, entry: YamlEntry) -> list[YamlEntry]:
        entries = super().keyed_entries(entry)
        return [structs.replace(one, key=one.key.lower()) for one in entries] if self.served else entries

    def items(self, kind: Any, entry: YamlEntry) -> list[YamlEntry]:
        items = []
        for item in super().items(kind, entry):
            if kind is not str and not isinstance(item.value, dict):
                self.wrong_type(item, "a list of maps, each with keys such as `name`")
            elif item.value is not None:
                items.append(item)
        return items

    def scalar(self, kind: type, entry: YamlEntry) -> Any:
        text = ""
        if isinstance(entry.value, dict | list | None):
            self.wrong_type(entry, "a single value")
        else:
            text = str(entry.value).lower() if isinstance(entry.value, bool) else str(entry.value)
        if kind is bool:
            return self._flag(text.lower(), entry)
        if kind is int:
            return self._count(_number(text), entry)
        if kind is float:
            return self._weight(_number(text or "0"), entry)
        return text

    def _flag(self, text: str, entry: YamlEntry) -> bool | None:
        if text in ("true", "false") and not entry.quoted:
            return text == "true"
        if text not in _OLD_BOOLEANS:
            self.wrong_type(entry, "true or false, without quotes")
        return _OLD_BOOLEANS.get(text)

    def _count(self, amount: float | None, entry: YamlEntry) -> int:
        if amount is None or not 0 <= amount < 2**64 or entry.quoted:
            self.wrong_type(entry, "a whole number, without quotes")
        return min(max(int(amount or 0), 0), 2**63 - 1)

    def _weight(self, weight: float | None, entry: YamlEntry) -> float:
        if weight is None or abs(weight) > 1e300:
            self.wrong_type(entry, "a number")
            return 0.0
        return float(weight)

    def build(
        self, kind: type[Struct], values: dict[str, Any], entry: YamlEntry, given: list[tuple[str, YamlEntry]]
    ) -> Any:
        line, lines = line_of(entry.value) or entry.line, {}
        for attribute, one in given:
            if attribute != "group_resolver":  # a partition's `type` is that of its sort policy
                lines[one.key] = one.line
            if isinstance(values.get(attribute), dict):
                lines |= {f"{one.key}.{name}": line_of(one.value, name) or one.line for name in values[attribute]}
        if kind in (Template, Filter) and not any(values.values()):
            return None  # the scheduler serves an empty one wherever there is none
        values = {attribute: value for attribute, value in values.items() if value not in (None, "")}
        if kind is Partition:
            if "root" not in values:
                self.flaws.append(Flaw("no-queues", line))
            values["root"] = _root(values.get("root", []), line)
        return kind(**values, line=line, lines=lines)

    def to_write(self, record: Struct) -> dict[str, Any]:
        values = super().to_write(record)
        if isinstance(record, Partition):
            values |= {"name": record.name, "root": [record.root]}
        return values


def _root(queues: list[QueueConfig], line: int) -> QueueConfig:
    """The scheduler adds root above the queues if it is not written."""
    is_written = len(queues) == 1 and queues[0].name.lower() == "root"
    root = queues[0] if is_written else QueueConfig(name="root", queues=queues, line=line)
    root.parent = True
    return root


def _number(text: str) -> float | None:
    with suppress(ValueError):
        return int(text, 8 if text.startswith("0") and text.isdigit() else 0)
    with suppress(ValueError):
        return float(text) if isfinite(float(text)) else None
    return None
