"""The REST answers that hold no pod, node or queue. Each is told in a sentence."""

from collections.abc import Callable, Iterator

from ykreplay.eventstore.ingest.objects.fields import Fields
from ykreplay.eventstore.model.shortages import usage
from ykreplay.eventstore.model.times import format_time

_UNHEALTHY = "Scheduler is not healthy"


def _partition(answer: Fields) -> str:
    sizes, counts = answer.child("capacity"), answer.child("applications")
    capacity, used = sizes.resource("capacity"), sizes.resource("usedCapacity")
    parts, nodes = [], answer.number("totalNodes")
    if nodes is not None:
        parts.append("1 node" if nodes == 1 else f"{nodes:,} nodes")
    if capacity:
        parts.append(
            f"{usage([name for name in capacity if name in used or name == 'vcore'], used, capacity)} allocated"
        )
    elif not nodes and answer.has("capacity"):
        parts.append("no capacity, so nothing can be placed")
    if states := [f"{counts.number(state)} {state}" for state in sorted(counts.raw) if state != "total"]:
        parts.append(f"applications: {', '.join(states)}")
    state = f" is {answer.text('state')}" if answer.text("state") else ""
    return f"partition {answer.text('name')}{state}: {'; '.join(parts) or 'no figures'}"


def _cluster(answer: Fields) -> str:
    builds = [build.text("buildVersion") for build in answer.children("rmBuildInformation")]
    started = format_time(answer.time("startTime")) or "an unknown time"
    return f"the scheduler is release {next(filter(None, builds), 'unknown')}, and started at {started}"


def _error(answer: Fields) -> str:
    if answer.text("message") == _UNHEALTHY:
        return "a health check is failing; before 1.5.0 the answer hides which (YUNIKORN-1997), and the log has it"
    return f"the REST API answered {answer.text('status_code')}: {answer.text('message')[:300]}"


def _validation(answer: Fields) -> str:
    verdict = "accepts" if answer.flag("allowed") else "refuses"
    return ": ".join(filter(None, (f"YuniKorn {verdict} the configuration", answer.text("reason")[:400])))


def _utilization(answer: Fields) -> str:
    if answer.has("utilizations"):
        return "; ".join(map(_utilization, answer.children("utilizations"))) or "no node is in use"
    parts = []
    for entry in answer.children("utilization"):
        nodes = entry.number("numOfNodes") or 0
        if entry.has("usage"):
            parts.append(f"{entry.text('type')} {entry.text('usage')}")
        elif nodes > 0:
            parts.append(f"{nodes:,} at {entry.text('bucketName')}")
    return f"{'nodes by use of ' + answer.text('type') if answer.has('type') else 'use'}: {', '.join(parts) or 'none'}"


def _rule(rule: Fields) -> str:
    settings = [f"{name} {value}" for name, value in rule.labels("parameters").items()]
    if rule_filter := rule.child("filter"):
        settings.append(f"a filter of type {rule_filter.text('type')}")
    if parent := rule.child("parentRule"):
        settings.append(f"below {_rule(parent)}")
    return rule.text("name") + (f" ({', '.join(settings)})" if settings else "")


# By a key that only that answer has.
_OF_EACH: dict[str, tuple[str, Callable[[Fields], str]]] = {
    "nodeSortingPolicy": ("partitions", _partition),
    "totalContainers totalNodes": ("partitions", _partition),
    "rmBuildInformation": ("clusters", _cluster),
    "status_code message": ("error", _error),
    "utilizations": ("utilization", _utilization),
}
_RULES = ("provided", "user", "tag", "fixed", "recovery")
_HISTORIES = {"totalApplications": "applications", "totalContainers": "containers"}


def summarise(answers: list[Fields]) -> Iterator[tuple[str, str]]:
    """Gives each statement of the answers, with the kind of answer that made it."""
    first = answers[0]
    keys = first.raw.keys()
    if shape := next((shape for needed, shape in _OF_EACH.items() if keys >= set(needed.split())), None):
        yield from ((shape[0], shape[1](answer)) for answer in answers)
    elif "allowed" in keys and keys <= {"allowed", "reason"}:
        yield "validation", _validation(first)
    elif isinstance(first.raw.get("utilization"), list):
        yield from (("utilization", _utilization(answer)) for answer in answers)
    elif first.raw.get("name") in _RULES and keys <= {"name", "parameters", "filter", "parentRule"}:
        yield "placement", f"the placement rules, in order: {'; '.join(map(_rule, answers))}"
    elif key := next((key for key in _HISTORIES if keys == {"timestamp", key}), None):
        counts = [answer.number(key) or 0 for answer in answers]
        since, until = (format_time(answer.time("timestamp")) or "an unknown time" for answer in (first, answers[-1]))
        yield (
            "history",
            f"{counts[0]:,} {_HISTORIES[key]} at {since}, {counts[-1]:,} at {until}, at most {max(counts):,}",
        )
