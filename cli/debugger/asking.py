"""The debugger's commands that ask about all pods."""

import re

from ykreplay.cli.debugger.reply import Reply
from ykreplay.cli.render import statistics as render_statistics
from ykreplay.cli.render.configuration import difference_lines
from ykreplay.cli.render.pending import pending_lines
from ykreplay.cli.render.steps import event_line
from ykreplay.cli.render.terminal import Line
from ykreplay.eventstore.errors import UsageError
from ykreplay.replay.debugger.session import Session

_WORDS = re.compile(r"(?:finding|run) \d+|\S+")


def pending(session: Session, argument: str) -> Reply:
    if argument not in ("", "all"):
        raise UsageError("write pending, or pending all")
    found = session.incident.pending(session.seq)
    return Reply(list(pending_lines(found, bool(argument))), {"groups": found.to_json()["groups"]})


def _grouping(session: Session, argument: str) -> tuple[str, list[int | str]]:
    """`by WHAT`, and then places."""
    words = _WORDS.findall(argument)
    by, places = (words[1], words[2:]) if words[:1] == ["by"] and words[1:] else ("queue", words)
    kept = ("start", "end")
    return by, [
        place if place in kept or session.incident.time_of(place) else session.locate(place) for place in places
    ]


def stats(session: Session, argument: str) -> Reply:
    by, places = _grouping(session, argument)
    if len(places) > 2:
        raise UsageError("write stats [by WHAT] [FROM [TO]]")
    found = session.incident.stats(by, *places)
    return Reply(list(render_statistics.statistics_lines(found)), found.to_json())


def compare(session: Session, argument: str) -> Reply:
    by, places = _grouping(session, argument)
    if len(places) not in (0, 1, 4):
        raise UsageError("write compare [by WHAT], then one place to cut at, or the two ends of each range")
    cut = places[0] if places else session.seq
    ends = places if len(places) == 4 else ["start", cut, cut, "end"]
    found = session.incident.compare(None, by, (ends[0], ends[1]), (ends[2], ends[3]))
    names = (f"{ends[0]} to {ends[1]}", f"{ends[2]} to {ends[3]}")
    return Reply(list(render_statistics.contrast_lines(found, names)), found.to_json())


def changes(session: Session, argument: str) -> Reply:
    incident, lines = session.incident, list[Line]()
    found = incident.configuration_changes()
    for change in found:
        lines.append(event_line(incident, incident.ordered.event(change.at.seq)))
        lines += difference_lines(incident, change, " " * 8)
    return Reply(
        lines or ["The evidence shows no change."], {"configuration_changes": [one.to_json() for one in found]}
    )
