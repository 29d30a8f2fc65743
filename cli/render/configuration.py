"""Changes of the queue configuration."""

from collections.abc import Iterator

from ykreplay.cli.render.terminal import Line
from ykreplay.replay.incident import Incident
from ykreplay.replay.questions.configuration import ConfigurationChange

_MAX_DIFFERENCES = 20


def difference_lines(incident: Incident, change: ConfigurationChange, indent: str) -> Iterator[Line]:
    if change.differences is None or not (change.before and change.after):
        sides = " or ".join(side for side, mark in (("before", change.before), ("after", change.after)) if not mark)
        yield [(f"{indent}what changed is unknown: no state dump comes {sides} it", "dim")]
        return
    for queue, setting, before, after in change.differences[:_MAX_DIFFERENCES]:
        yield [indent, ("~ ", "yellow"), f"{setting} of {queue}: {before} -> {after}"]
    text = "between " + " and ".join(incident.ordered.source_at(mark.seq) for mark in (change.before, change.after))
    if not change.differences:
        text = f"no setting of a queue differs {text}"
    elif len(change.differences) > _MAX_DIFFERENCES:
        text = f"and {len(change.differences) - _MAX_DIFFERENCES:,} more, {text}"
    if change.among > 1:
        text += f", which have {change.among} reloads or restarts between them"
    yield [(indent + text, "dim")]
