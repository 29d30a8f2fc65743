"""The scheduler's counters and its queues' gauges, from `/ws/v1/metrics`."""

import re

from ykreplay.eventstore.ingest.registry import FileContext, Found, TextFormat
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.resources import format_resource

_SAMPLE = re.compile(r"[> \t]*yunikorn_(\w+)\{([^}]*)\} (-?\d{1,19}(?:\.\d+)?(?:e\+?[01]?\d)?)\s*")
_LABEL = re.compile(r'(\w+)="([^"]*)"')
_COUNTED = {
    "scheduler_application_total": "applications",
    "scheduler_application_submission_total": "applications submitted",
    "scheduler_container_allocation_attempt_total": "attempts to allocate",
    "scheduler_node": "nodes",
}


def recognises(text: str) -> bool:
    return "yunikorn_" in text and any(map(_SAMPLE.fullmatch, text.split("\n", 5000)[:5000]))


def read(context: FileContext) -> list[Found]:
    groups: dict[str, tuple[int, dict[str, dict[str, int]]]] = {}
    taken = set()
    for number, line in enumerate(context.text.split("\n"), 1):
        if sample := _SAMPLE.fullmatch(line):
            taken.add(number)
            name, labels, value = sample[1], dict(_LABEL.findall(sample[2])), int(float(sample[3]))
            queue = (labels.get("queue") or name.removesuffix("_queue_resource")) if "queue_resource" in name else None
            if value and (title := f"queue {queue}" if queue else _COUNTED.get(name)):
                states = groups.setdefault(title, (number, {}))[1]
                states.setdefault(labels.get("state") or labels.get("result", ""), {})[labels.get("resource", "")] = (
                    value
                )
    events: list[e.Event] = [
        e.SummaryGiven(line=line, origin="snapshot", about="metrics", message=f"{title}: {_in_words(states)}")
        for title, (line, states) in groups.items()
    ]
    return [Found("answer", [events], taken)] if events else []


def _in_words(states: dict[str, dict[str, int]]) -> str:
    amounts = (format(found[""], ",") if "" in found else format_resource(found) for found in states.values())
    return "; ".join(f"{amount} {state}" for amount, state in zip(amounts, states, strict=True))


FORMAT = TextFormat(recognises, read)
