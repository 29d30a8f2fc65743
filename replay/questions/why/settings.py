"""A change of the configuration as the cause of a wait."""

from ykreplay.eventstore.model.times import format_time
from ykreplay.fsm.state import State, within
from ykreplay.replay.diagnosis.findings import cite
from ykreplay.replay.history.navigator import Navigator
from ykreplay.replay.questions.configuration import changes
from ykreplay.replay.questions.why.answer import Answer

# The settings that each reason of a wait can come from.
_SETTINGS = {
    "queue": ("maximum",),
    "too-large": ("maximum",),
    "gang": ("maximum", "maxapplications", "limit"),
    "applications": ("maxapplications",),
    "user-limit": ("limit",),
    "policy": ("sort policy", "backoff", "stopped"),
}


def blame(incident: Navigator, state: State, answer: Answer) -> None:
    """Adds the last change to the setting that is in the way, or a reload that may have changed it."""
    reason = answer.waited_for or answer.reason
    if reason not in _SETTINGS or not answer.places or not within(answer.places[0], "root"):
        return
    if not (state.configured_at or state.run > 1 or state.dump_at):
        return
    until = answer.waited_at or state.time
    for change in reversed(changes(incident.settings_history)):
        if change.at.seq > state.seq or change.at.time > until:
            continue
        if change.differences is None:
            answer.chain += cite(change.at, "the configuration is reloaded; no pair of dumps shows what changed")
            return
        mine = [
            d for d in change.differences if d.queue == answer.places[0] and d.setting.startswith(_SETTINGS[reason])
        ]
        if mine:
            exact = change.among == 1 and change.by != "dump"
            when = f"{'at' if exact else 'by'} {format_time(change.at.time)}" if change.at.time else "earlier"
            told = ", and ".join(f"its {one.setting} went from {one.before} to {one.after}" for one in mine)
            answer.text += f"; the configuration of {answer.places[0]} was changed {when}: {told}"
            answer.chain += cite(change.before, f"its {mine[0].setting} is {mine[0].before}")
            answer.chain += cite(change.at, mine[0].text, inferred=change.by != "record")
            return
