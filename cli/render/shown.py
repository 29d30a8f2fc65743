"""What `diagnose` prints besides findings: what a paste shows, the log's complaints, and what to fetch next."""

from collections.abc import Iterator
from typing import Any

from ykreplay.cli.render import collecting
from ykreplay.cli.render.terminal import Line, count
from ykreplay.eventstore.model.shortages import readable
from ykreplay.eventstore.model.times import format_time
from ykreplay.replay.diagnosis import facts
from ykreplay.replay.diagnosis.complaints import Complaints
from ykreplay.replay.diagnosis.wording import enumerate_some
from ykreplay.replay.incident import Incident
from ykreplay.replay.questions import shown

_FEW, _MANY = 3, 25  # kinds of complaint


def shown_lines(incident: Incident, told: list[shown.Shown]) -> Iterator[Line]:
    if told:
        yield from ("", [("It shows:", "bold")])
        for one in told:
            yield [f"  {one.text}  ", (one.source, "cyan")]
    if complaints := incident.conclusions.complaints:
        fully = shown.is_paste(incident)
        most = _MANY if fully else _FEW
        yield from ("", [("The log also says:", "bold")])
        for found in complaints[:most]:
            yield from _complaint(incident, found, fully)
        if len(complaints) > most:
            yield f"  and {count(len(complaints) - most, 'other message')}; --json has them all"


def _complaint(incident: Incident, found: Complaints, fully: bool) -> Iterator[Line]:
    times = f" ({found.count:,} times)" if found.count > 1 else ""
    if found.is_flood:
        times = f" ({found.count:,} times, about {enumerate_some(map(incident.naming.short, found.names))})"
    message = readable(found.message)[: 400 if fully else 100]
    yield [f"  {found.level} ", (message, "bold" if fully else ""), f"{times}  ", (_source(incident, found), "cyan")]
    if fully and found.detail and found.detail != message:
        yield f"    {found.detail[:400]}"
    if fully and len(found.names) > 1:
        yield f"    among others about {', '.join(found.names)}"


def _source(incident: Incident, found: Complaints) -> str:
    return incident.ordered.source_at(found.first.seq)


def next_step(incident: Incident, told: list[shown.Shown]) -> Iterator[Line]:
    source = shown.next_source(incident, told)
    yield ""
    yield f"This is too little for most rules. {facts.in_words([source]).capitalize()} would tell most:"
    yield [(f"  $ {collecting.one_command(source)}", "dim")]


def shown_json(incident: Incident) -> dict[str, Any]:
    told = shown.shown(incident)
    messages = [
        {"level": found.level, "message": found.message, "detail": found.detail or None, "count": found.count}
        | {"subjects": found.names, "source": _source(incident, found)}
        | {"first": format_time(found.first.time), "last": format_time(found.until)}
        for found in incident.conclusions.complaints
    ]
    return {
        "shown": [{"text": one.text, "source": one.source or None} for one in told],
        "log_messages": messages,
        "next": collecting.one_command(shown.next_source(incident, told)) if shown.is_thin(incident) else None,
    }
