"""What was done to make the evidence fit together, in words: clocks corrected, and schedulers kept apart."""

from ykreplay.eventstore.model.times import format_duration
from ykreplay.eventstore.timeline.clocks import ClockStep, Offset, SourceLine
from ykreplay.eventstore.timeline.ordered_events import OrderedEvents
from ykreplay.replay.diagnosis.wording import enumerate_some

_MAX_TOLD = 5
_SIGNS = {
    "timer": "as the core's 30 s timer shows",
    "files": "as the times of the same steps in the other files show",
    "order": "as the lines after it go on from those before",
    "pace": "it seems, as all work stops in mid-step and goes on with nothing to catch up on",
}


def notices(ordered: OrderedEvents) -> list[str]:
    clocks = ordered.timeline.clocks
    told = [_offset(offset, ordered) for offset in clocks.offsets] + [_step(step, ordered) for step in clocks.steps]
    if len(told) > _MAX_TOLD:
        told[_MAX_TOLD:] = [f"clocks are corrected in {len(told) - _MAX_TOLD} more places"]
    if described := schedulers(ordered):
        each = "; ".join(f"({number}) {files}" for number, files in enumerate(described, 1))
        told.append(
            f"the evidence is from {len(described)} schedulers that ran at the same time, "
            f"and each is judged by itself: {each}. `diagnose` answers for all of them, "
            "and other commands for the first unless --scheduler N is given"
        )
    return told


def schedulers(ordered: OrderedEvents) -> list[str]:
    described = []
    for scheduler in ordered.timeline.schedulers:
        files = enumerate_some(ordered.sources[source].name for source in scheduler.sources)
        described.append(f"partition {scheduler.partition} of {files}" if scheduler.partition else files)
    return described


def _cited(line: SourceLine, ordered: OrderedEvents) -> str:
    return f"{ordered.sources[line.source].name}:{line.number}"


def _offset(offset: Offset, ordered: OrderedEvents) -> str:
    log, other = ordered.sources[offset.in_log.source].name, ordered.sources[offset.in_other.source].name
    shared = f"{offset.steps:,} steps that both have, such as" if offset.steps > 1 else "a step that both have, at"
    direction = "ahead of" if offset.ahead > 0 else "behind"
    return (
        f"the stamps of {log} are {format_duration(abs(offset.ahead))} {direction} the times in {other}, "
        f"by {shared} {_cited(offset.in_log, ordered)} and "
        f"{_cited(offset.in_other, ordered)}; this is corrected, and a cited line keeps its own stamp"
    )


def _step(step: ClockStep, ordered: OrderedEvents) -> str:
    direction = "forward" if step.by > 0 else "back"
    text = (
        f"the clock steps {direction} by {format_duration(abs(step.by))} at {_cited(step.at, ordered)}, "
        f"{_SIGNS[step.basis]}; durations leave the step out, and a cited line keeps its own stamp"
    )
    if step.basis == "pace":
        return f"{text}. A pause of the whole machine would look the same"
    return text
