"""Events and pods as kubectl prints them for people, down to one row or its message; and events in cut YAML."""

import re
from collections.abc import Iterator
from itertools import groupby

from ykreplay.eventstore.ingest import limits
from ykreplay.eventstore.ingest.documents import is_json, parse_yaml
from ykreplay.eventstore.ingest.kubectl import pods, rows, stories
from ykreplay.eventstore.ingest.kubectl.objects import is_event, read_event
from ykreplay.eventstore.ingest.logs.reflow import unmark
from ykreplay.eventstore.ingest.objects.fields import Fields
from ykreplay.eventstore.ingest.pasted_yaml import blocks, unquoted
from ykreplay.eventstore.ingest.registry import FileContext, Found, TextFormat
from ykreplay.eventstore.model import events as e

_SUBJECT = "(?:involvedObject|regarding): *$"
_HEADING = re.compile(r"\s*(?:Events:|Type\s+Reason\s|-+\s+-+\s|(?:NAMESPACE\s+)?(?:LAST SEEN|NAME)\s)")
_OF_DESCRIPTION = re.compile(r" |[A-Z][\w -]{0,30}:")
_ENOUGH_TO_TELL = limits.MEGABYTE // 4


def recognises(text: str) -> bool:
    if len(text) > _ENOUGH_TO_TELL and is_json(text):
        return False
    text = _plain(text[:_ENOUGH_TO_TELL])
    return rows.has_rows(text) or pods.has_pods(text) or any(blocks(text, _SUBJECT))


def _plain(text: str) -> str:
    """The text without markup, and without the bars of a Markdown or Jira table or of a terminal's frame."""
    return unmark(unquoted(text)).replace("│", " ").replace("|", " ").replace("\t", "  ")


def read(context: FileContext) -> list[Found]:
    text, taken = _plain(context.text), set[int]()
    events, described, written = [], list(pods.listed(text)), text.split("\n")
    taken.update(number for number, line in enumerate(written, 1) if _HEADING.match(line))
    for event, length in rows.read_rows(text):
        events.append(event)
        taken.update(range(event.line, event.line + length))
    owners: dict[int, tuple[int, str | None]] = {}
    workloads = []
    for lines, found in pods.described(text, context):
        pod = found.pod if found else None
        if found and found.workload:
            workloads.append(found.workload)
        if pod:
            described.append(pod)
            taken.update(number for number in lines if _OF_DESCRIPTION.match(written[number - 1]))
        owners |= dict.fromkeys(lines, (lines.start, pod.alias if pod else None))
    for (_, name), alike in groupby(
        _by_table(events, text), lambda row: (row[0], owners.get(row[1].line, (0, None))[1])
    ):
        stories.name_alike([event for _, event in alike if not (event.owner or _is_of_node(event))], name)
    events += _in_yaml(unquoted(context.text), context)
    taken.update(pod.line for pod in described)
    told = stories.in_order(events, described)
    gangs: list[e.Event] = [e.WorkloadsGiven(line=1, origin="snapshot", workloads=workloads, release=context.release)]
    return [Found("kubectl", [told, gangs] if workloads else [told], taken)] if told else []


def _is_of_node(event: e.KubernetesEvent) -> bool:
    return bool(event.node and not event.alias)


def _by_table(events: list[e.KubernetesEvent], text: str) -> Iterator[tuple[int, e.KubernetesEvent]]:
    """Pairs each event with the number of `Events:` headings before it."""
    headings = [number for number, line in enumerate(text.split("\n"), 1) if line.strip() == "Events:"]
    passed = 0
    for event in events:
        while passed < len(headings) and headings[passed] < event.line:
            passed += 1
        yield passed, event


def _in_yaml(text: str, context: FileContext) -> Iterator[e.KubernetesEvent]:
    for line, block in blocks(text, _SUBJECT):
        if is_event(item := parse_yaml(block, "the event")):
            yield read_event(Fields(item, context.tally), line)


FORMAT = TextFormat(recognises, read)
