"""The findings and the changes of configuration that explain an answer."""

from collections.abc import Iterable

from ykreplay.eventstore.model.times import format_time
from ykreplay.fsm.state import State, within
from ykreplay.replay.diagnosis.findings import Finding, cite
from ykreplay.replay.diagnosis.rules import RULES
from ykreplay.replay.diagnosis.rules.gang_deadlock import GangDeadlock
from ykreplay.replay.history.navigator import Navigator
from ykreplay.replay.questions.configuration import ConfigurationChange, changes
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
_ROOM_RULES = {rule.name for rule in RULES if rule.misstates_room}
_ENDINGS = ("failed", "ended", "gone")


def explains(finding: Finding, answer: Answer, now: int) -> bool:
    """Whether the finding is about the answer's subject, or about what is in its way at that time."""
    # What only a dump shows began at some unknown time before that dump.
    has_begun = finding.first.seq <= answer.seq or finding.first.seq == finding.noticed
    is_over = not finding.ongoing and finding.until < now and answer.reason not in _ENDINGS
    if not has_begun or is_over:
        return False
    if finding.rule == GangDeadlock.name:
        return any(pod.placeholder and pod.application in finding.keys for pod in answer.holders)
    if finding.rule in _ROOM_RULES and not set(answer.places).isdisjoint(finding.labels):
        return True
    if any(pod.uid in finding.keys for pod in answer.holders if pod.gone or pod.phase is None):
        return True
    return (answer.uid or answer.subject) in finding.subjects


def with_leaders(incident: Navigator, findings: Iterable[Finding]) -> list[Finding]:
    """The findings and those that lead their causes, each once and in order."""
    numbers = {number for finding in findings for number in (finding.number, finding.cause)}
    return [finding for finding in incident.findings if finding.number in numbers]


def add_findings(incident: Navigator, answer: Answer, now: int) -> None:
    found = [finding for finding in incident.findings if explains(finding, answer, now)]
    answer.findings = with_leaders(incident, answer.findings + found)


def add_changed_setting(incident: Navigator, state: State, answer: Answer) -> None:
    """Adds the last change to the setting that is in the way, or a reload that may have changed it."""
    if answer.reason not in _SETTINGS or not answer.places or not within(answer.places[0], "root"):
        return
    if not (state.configured_at or state.run > 1 or state.dump_at):
        return
    queue, names = answer.places[0], _SETTINGS[answer.reason]
    for change in reversed(changes(incident.settings_history)):
        if change.at.seq > state.seq or change.at.time > state.time:
            continue
        if change.differences is None:
            answer.chain += cite(change.at, "the configuration is reloaded; no pair of dumps shows what changed")
            return
        if own := [one for one in change.differences if one.queue == queue and one.setting.startswith(names)]:
            told = ", and ".join(f"its {one.setting} went from {one.before} to {one.after}" for one in own)
            answer.text += f"; the configuration of {queue} was changed {_when(change)}: {told}"
            answer.chain += cite(change.before, f"its {own[0].setting} is {own[0].before}")
            answer.chain += cite(change.at, own[0].text, inferred=change.by != "record")
            return


def _when(change: ConfigurationChange) -> str:
    if not change.at.time:
        return "earlier"
    is_exact = change.among == 1 and change.by != "dump"
    return f"{'at' if is_exact else 'by'} {format_time(change.at.time)}"
