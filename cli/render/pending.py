"""Everything that waits, for people."""

from collections.abc import Iterator
from typing import Any

from ykreplay.cli.render.findings import headline
from ykreplay.cli.render.terminal import Line, count, table
from ykreplay.cli.render.why import holder_lines, unknown_lines
from ykreplay.eventstore.model.resources import format_resource, total
from ykreplay.eventstore.model.times import format_duration, format_time
from ykreplay.replay.questions.pending import Group, Pending

_MAX_GROUPS = 20
_MAX_APPLICATIONS = 10


def pending_lines(pending: Pending, everything: bool = False) -> Iterator[Line]:
    pods = sum(len(group.pods) for group in pending.groups)
    waiting = "1 pod waits" if pods == 1 else f"{pods:,} pods wait"
    if not pods and pending.unnamed:
        waiting = "At least one pod waits"
    elif not pods:
        waiting = "No pod waits" if pending.is_whole else "No pod is known to wait"
    besides = f", besides {count(pending.placeholders, 'placeholder')}" if pending.placeholders else ""
    yield [(waiting, "bold"), f" at {format_time(pending.time) or f'event {pending.seq}'}{besides}"]
    shown, told = pending.groups[: None if everything else _MAX_GROUPS], set[Any]()
    for group in shown:
        answer = group.answer
        yield ""
        yield [(group.reason, "bold yellow"), f"  {count(len(group.pods), 'pod')}  {answer.text}"]
        yield from _applications(group, everything)
        # Groups behind one full queue have the same holders and findings, which are told once.
        if (holders := frozenset(pod.uid for pod in answer.holders)) not in told:
            yield from holder_lines(answer)
        yield from (["  ", *headline(finding)] for finding in answer.findings)
        if tuple(answer.unknowns) not in told:
            yield from unknown_lines(answer)
        told |= {holders, tuple(answer.unknowns)}
    if pending.unnamed:
        yield from ["", "Without a pod's name:", *(f"  {sentence}" for sentence in pending.unnamed)]
    notes = list(pending.notes)
    if more := len(pending.groups) - len(shown):
        notes.insert(0, f"{count(more, 'more group')} with shorter waits; --all shows them.")
    if notes:
        yield from ["", *notes]


def _applications(group: Group, everything: bool) -> Iterator[Line]:
    members: dict[Any, list[int]] = {}
    for index, pod in enumerate(group.pods):
        members.setdefault(pod.uid if everything else pod.application, []).append(index)
    rows: list[list[Any]] = []
    for indexes in list(members.values())[: None if everything else _MAX_APPLICATIONS]:
        pods, wait = [group.pods[index] for index in indexes], group.waits[indexes[0]]
        size = total(*(pod.resource for pod in pods)) if all(pod.resource is not None for pod in pods) else None
        name = pods[0].label + (f" and {len(pods) - 1:,} more" if len(pods) > 1 else "")
        asks = size and format_resource({key: amount for key, amount in size.items() if key != "pods"} or size)
        rows.append([name, pods[0].application, asks, None if wait is None else format_duration(wait)])
    yield from table([["waiting", "application", "asks for", "for"], *rows], "  ")
    if len(rows) < len(members):
        yield f"  and {count(len(members) - len(rows), 'more application')}"
