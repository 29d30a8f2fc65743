"""What a window hides from every answer."""

from ykreplay.eventstore.model.events import DumpTaken
from ykreplay.eventstore.model.times import format_time
from ykreplay.eventstore.model.window import NO_END, Window
from ykreplay.replay.diagnosis.wording import enumerate_some
from ykreplay.replay.history.navigator import Navigator


def notices(incident: Navigator) -> list[str]:
    window = incident.window
    if window is None:
        return []
    sentences = [f"only the evidence {window.in_words()} is read"]
    if window.since:
        sentences.append(_before(incident, window))
    if window.until != NO_END:
        sentences.append("What goes on at its end may have ended since")
    if outside := [report.name for report in incident.files if report.is_outside]:
        sentences.append(f"Outside it: {enumerate_some(outside)}")
    if incident.conclusions.end < window.since:
        sentences.append(f"Nothing happened in it, so this answer is as of {format_time(incident.conclusions.end)}")
    return [". ".join(sentences)]


def _before(incident: Navigator, window: Window) -> str:
    if window.dump and (dump := incident.ordered.next_of_kind(0, DumpTaken)):
        name = incident.ordered.sources[dump.source].name
        return (
            f"The state is carried forward from the last dump before it, {name} ({format_time(dump.time)}), "
            "so a fault that was over by the window's start, and any step before that dump, is not seen"
        )
    runs = incident.conclusions.runs
    if runs and runs[0].from_start:
        return "It has the scheduler's start, so only earlier runs are not seen"
    return (
        "There is no dump before it, so older pods and nodes are known only as far as it names them, "
        "and a fault that began earlier may be missed"
    )
