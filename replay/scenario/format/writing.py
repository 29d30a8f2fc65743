"""Writes a scenario as YAML, with one line for each node, pod and step."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import yaml

from ykreplay.eventstore.ingest.typed_yaml import Dialect
from ykreplay.replay.scenario.format.workload import Scenario

_HEADING = "# A ykreplay scenario. Times count from the start, or from what happens to a pod.\n"
_ONE_LINE_EACH = frozenset({"nodes", "foreign_pods", "pods", "steps", "groups"})
_ONE_LINE = frozenset({"user_groups"})
_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
_RESOLVER = yaml.resolver.Resolver()


def format_scenario(scenario: Scenario) -> str:
    def document() -> Iterator[yaml.Event]:
        yield from (yaml.StreamStartEvent(), yaml.DocumentStartEvent())
        yield from _events(Dialect().write(Scenario, scenario), key="", inline=False)
        yield from (yaml.DocumentEndEvent(), yaml.StreamEndEvent())

    return _HEADING + str(yaml.emit(document(), Dumper=_DUMPER, width=2**30, allow_unicode=True))


def _events(value: Any, key: str, inline: bool) -> Iterator[yaml.Event]:
    if isinstance(value, dict):
        yield yaml.MappingStartEvent(None, None, True, flow_style=inline and "configuration" not in value)
        for name, item in value.items():
            yield _scalar(name)
            yield from _events(item, name, name in _ONE_LINE)
        yield yaml.MappingEndEvent()
    elif isinstance(value, list):
        yield yaml.SequenceStartEvent(None, None, True, flow_style=inline)
        for item in value:
            yield from _events(item, key, key in _ONE_LINE_EACH)
        yield yaml.SequenceEndEvent()
    else:
        yield _scalar(value)


@lru_cache(maxsize=4096, typed=True)
def _scalar(value: str | int | bool) -> yaml.ScalarEvent:
    if not isinstance(value, str):
        return yaml.ScalarEvent(None, None, (True, True), str(value).lower())
    # Other tools would take an unquoted `no` or `1.10` for something else.
    tag = _RESOLVER.resolve(yaml.ScalarNode, value, (True, False))
    plain = tag.endswith(":str") or (value.isdecimal() and value == str(int(value)))
    return yaml.ScalarEvent(None, None, (plain, True), value, style="|" if "\n" in value else None)
