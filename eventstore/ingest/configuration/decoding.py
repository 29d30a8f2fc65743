"""From parsed YAML to a Configuration. What the scheduler's strict decoder would stop at becomes a flaw."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from math import isfinite
from typing import Any, TypeVar

from ykreplay.eventstore.ingest.lined_yaml import Lined, line_of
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

T = TypeVar("T")

# Go's YAML reads these as booleans even in quotes, and `true` and `false` only without.
_OLD_BOOLEANS = {"y": True, "yes": True, "on": True, "n": False, "no": False, "off": False}


def decode_configuration(document: Any, served: bool = False, line: int = 0) -> Configuration:
    """A `served` one is a REST answer or a dump's `config`: its keys may be capitalised, and it has no flaws.

    `line` stands in for the lines of a document that was parsed without them.
    """
    flaws: list[Flaw] = []
    with _Fields(flaws, served, line).of(document, "partitions") as fields:
        partitions, checksum = fields.each("partitions", _partition), fields.text("checksum")
    return Configuration(
        partitions, [] if served else flaws, checksum, served, line=fields.lines.get("partitions", fields.line)
    )


class _Fields:
    """One map. The keys that nobody has asked for by the end are the unknown ones."""

    def __init__(self, flaws: list[Flaw], served: bool, line: int) -> None:
        self.flaws, self.served, self.line = flaws, served, line
        self.written: dict[str, Any] = {}
        self.keys: dict[str, str] = {}
        self.asked: list[str] = []
        self.lines: dict[str, int] = {}

    @contextmanager
    def of(self, value: Any, key: str) -> Iterator["_Fields"]:
        inner = _Fields(self.flaws, self.served, line_of(value) or self.lines.get(key, self.line))
        inner.written = self._map(value, key)
        inner.keys = {str(name).lower() if self.served else name: name for name in inner.written}
        yield inner
        for name in inner.keys:
            if name not in inner.asked:
                meant = get_close_matches(str(name).lower(), inner.asked, 1, 0.75)
                self.flaws.append(Flaw("unknown-key", line_of(value, name) or inner.line, str(name), "".join(meant)))

    @contextmanager
    def section(self, key: str) -> Iterator["_Fields"]:
        """A map that only groups keys, whose lines are kept with those of its owner."""
        with self.of(self.get(key), key) as inner:
            yield inner
        self.lines |= inner.lines

    def get(self, key: str) -> Any:
        self.asked.append(key)
        if key in self.keys and self.written[self.keys[key]] is not None:
            self.lines[key] = line_of(self.written, self.keys[key]) or self.line
            return self.written[self.keys[key]]
        return None

    def wrong(self, key: str, expected: str) -> None:
        self.flaws.append(Flaw("wrong-type", self.lines.get(key, self.line), key, expected))

    def _map(self, value: Any, key: str) -> dict[str, Any]:
        if isinstance(value, Lined):
            self.flaws += [Flaw("repeated-key", line, name) for name, line in value.repeated]
        elif not isinstance(value, dict | None):
            self.wrong(key, "a map")
        return value if isinstance(value, dict) else {}

    def _list(self, key: str) -> list[Any]:
        value = self.get(key)
        if not isinstance(value, list | None):
            self.wrong(key, "a list")
        return [item for item in value if item is not None] if isinstance(value, list) else []

    def _scalar(self, value: Any, key: str) -> str:
        if isinstance(value, dict | list):
            self.wrong(key, "a single value")
            return ""
        return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)

    def _is_quoted(self, key: str) -> bool:
        return isinstance(self.written, Lined) and bool(self.written.styles.get(self.keys[key]))

    def text(self, key: str) -> str:
        return self._scalar(self.get(key), key)

    def texts(self, key: str) -> list[str]:
        return [self._scalar(item, key) for item in self._list(key)]

    def entries(self, key: str) -> dict[str, str]:
        entries = self._map(self.get(key), key)
        self.lines |= {f"{key}.{name}": line_of(entries, name) or self.line for name in entries}
        return {str(name): self._scalar(value, f"{key}.{name}") for name, value in entries.items()}

    def flag(self, key: str) -> bool | None:
        text = self.text(key).lower()
        if text in ("true", "false") and not self._is_quoted(key):
            return text == "true"
        if key in self.lines and text not in _OLD_BOOLEANS:
            self.wrong(key, "true or false, without quotes")
        return _OLD_BOOLEANS.get(text)

    def count(self, key: str) -> int:
        amount = _number(self.text(key))
        if key not in self.lines:
            return 0
        if amount is None or not 0 <= amount < 2**64 or self._is_quoted(key):
            self.wrong(key, "a whole number, without quotes")
        return min(max(int(amount or 0), 0), 2**63 - 1)

    def one(self, key: str, read: Callable[["_Fields"], T]) -> T | None:
        if (value := self.get(key)) is None:
            return None
        with self.of(value, key) as inner:
            return read(inner)

    def each(self, key: str, read: Callable[["_Fields"], T]) -> list[T]:
        parts = []
        for item in self._list(key):
            if not isinstance(item, dict):
                self.wrong(key, "a list of maps, each with keys such as `name`")
                continue
            with self.of(item, key) as inner:
                parts.append(read(inner))
        return parts

    @property
    def place(self) -> dict[str, Any]:
        return {"line": self.line, "lines": self.lines}


def _number(text: str) -> float | None:
    with suppress(ValueError):
        return int(text, 8 if text.startswith("0") and text.isdigit() else 0)
    with suppress(ValueError):
        return float(text) if isfinite(float(text)) else None
    return None


def _partition(fields: _Fields) -> Partition:
    queues = fields.each("queues", _queue)
    if "queues" not in fields.lines:
        fields.flaws.append(Flaw("no-queues", fields.line))
    has_root = len(queues) == 1 and queues[0].name.lower() == "root"
    partition = Partition(
        name=fields.text("name") or "default",
        root=queues[0] if has_root else QueueConfig(name="root", queues=queues, line=fields.line),
        placement_rules=fields.each("placementrules", _rule),
        limits=fields.each("limits", _limit),
        **fields.place,
    )
    partition.root.parent = True
    fields.text("statedumpfilepath")  # only its line matters: it has no effect, and later releases refuse it
    with fields.section("preemption") as section:
        partition.preemption = section.flag("enabled")
        partition.quota_preemption = section.flag("quotapreemptionenabled")
    with fields.section("usergroupresolver") as section:
        partition.group_resolver = section.text("type")
    with fields.section("nodesortpolicy") as section:
        partition.node_sort_policy = section.text("type")
        for name, text in section.entries("resourceweights").items():
            if (weight := _number(text or "0")) is None or abs(weight) > 1e300:
                section.wrong(f"resourceweights.{name}", "a number")
            else:
                partition.resource_weights[name] = float(weight)
    return partition


def _settings(fields: _Fields) -> dict[str, Any]:
    with fields.section("resources") as section:
        resources = {"maximum": section.entries("max"), "guaranteed": section.entries("guaranteed")}
    others = {"max_applications": fields.count("maxapplications"), "properties": fields.entries("properties")}
    return resources | others | fields.place


def _queue(fields: _Fields) -> QueueConfig:
    template = fields.one("childtemplate", lambda inner: Template(**_settings(inner)))
    if template and not (template.maximum or template.guaranteed or template.max_applications or template.properties):
        template = None  # the scheduler serves an empty one with every queue
    return QueueConfig(
        name=fields.text("name"),
        parent=bool(fields.flag("parent")),
        submit_acl=fields.text("submitacl"),
        admin_acl=fields.text("adminacl"),
        template=template,
        limits=fields.each("limits", _limit),
        queues=fields.each("queues", _queue),
        **_settings(fields),
    )


def _limit(fields: _Fields) -> Limit:
    who = fields.text("limit"), fields.texts("users"), fields.texts("groups")
    return Limit(*who, fields.entries("maxresources"), fields.count("maxapplications"), **fields.place)


def _rule(fields: _Fields) -> PlacementRule:
    return PlacementRule(
        name=fields.text("name"),
        value=fields.text("value"),
        create=bool(fields.flag("create")),
        filter=fields.one("filter", _filter),
        parent=fields.one("parent", _rule),
        **fields.place,
    )


def _filter(fields: _Fields) -> Filter | None:
    found = Filter(fields.text("type"), fields.texts("users"), fields.texts("groups"), **fields.place)
    return found if found.type or found.users or found.groups else None
