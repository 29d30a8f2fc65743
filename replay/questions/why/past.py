"""What an answer says of waits that are over."""

from collections.abc import Iterable

from ykreplay.eventstore.model.times import SECOND, format_duration, format_time
from ykreplay.fsm.history import PodHistory
from ykreplay.replay.diagnosis.findings import Link, cite
from ykreplay.replay.diagnosis.wording import enumerate_some
from ykreplay.replay.history.citing import add_citations
from ykreplay.replay.history.navigator import Navigator
from ykreplay.replay.questions.why import blame, holders, waits
from ykreplay.replay.questions.why.answer import Answer, quoted
from ykreplay.replay.questions.why.next_dump import state_at_time
from ykreplay.replay.questions.why.preemption import victims_of
from ykreplay.replay.questions.why.story import CriticalPath, Part, PodLife, totals
from ykreplay.replay.scheduling.survey import Survey

_STEPS = {
    "shim": "the shim has it",
    "gang": "it waits for its gang",
    "pending": "the core has its ask",
    "replacing": "it starts to replace a placeholder",
    "binding": "it is allocated",
    "restart": "the scheduler's run ends",
    "abandoned": "the scheduler gives it up",
}
_WORTH_EXPLAINING = 3 * SECOND
_LONG_IN_SHIM = 10 * SECOND  # its ticks alone take three
_MAX_EXPLAINED = 2  # parts; each takes a seek


def add_wait(incident: Navigator, answer: Answer, life: PodLife) -> None:
    """How long the pod waited for what, and the cause of the longest parts."""
    parts = [part for part in life.parts if part.is_wait and part.duration]
    if not parts:
        return
    spent = ", ".join(f"{format_duration(time)} {words}" for words, time in totals(parts).items())
    answer.text += f"; it waited {format_duration(sum(part.duration for part in parts))}: {spent}"
    for step in life.history.steps():
        if step.reason in _STEPS:
            answer.chain += cite(step.at, _STEPS[step.reason])
    for part, then in _add_causes(incident, answer, parts):
        answer.chain += then.chain
        if part.cause:
            answer.text += f"; at {_time_of_day(part.moment)}, {part.cause}"


def add_path(incident: Navigator, answer: Answer, path: CriticalPath) -> None:
    """Cites the start of each main part, and the obstacles of the longest. Their holders are given by share."""
    for part in path.main_parts():
        if part.begun_by:
            answer.chain += cite(part.begun_by.at, f"{part.label}: {_STEPS.get(part.begun_by.reason, 'it runs')}")
    for _, then in _add_causes(incident, answer, path.parts):
        of_holders = holders.cited(then.holders)
        answer.chain += [link for link in then.chain if link not in of_holders]


def _time_of_day(time: int) -> str:
    return str(format_time(time))[11:19]


def _add_causes(incident: Navigator, answer: Answer, parts: Iterable[Part]) -> list[tuple[Part, Answer]]:
    """Asks `why` at a moment of the longest part of each main reason. The answer takes over the findings."""
    longest: dict[str, Part] = {}
    for part in sorted(parts, key=lambda part: -part.duration):
        if _is_worth_explaining(part):
            longest.setdefault(part.reason, part)
    found = [(part, _at_its_moment(incident, part)) for part in list(longest.values())[:_MAX_EXPLAINED]]
    for part, then in found:
        part.cause = then.text
        answer.waited_for = answer.waited_for or then.reason
        answer.findings += then.findings
        answer.unknowns += [unknown for unknown in then.unknowns if unknown not in answer.unknowns]
        answer.lacks += then.lacks
    return sorted(found, key=lambda pair: pair[0].moment)


def _is_worth_explaining(part: Part) -> bool:
    if not part.is_wait or part.reason in ("restart", "binding"):
        return False
    return part.duration >= (_LONG_IN_SHIM if part.reason == "shim" else _WORTH_EXPLAINING)


def _at_its_moment(incident: Navigator, part: Part) -> Answer:
    """The answer whose text is the cause alone."""
    seq = max(part.begun_by.at.seq if part.begun_by else 0, incident.position_at(part.moment))
    state = state_at_time(incident, seq, part.moment)
    uid = part.pod.uid if part.pod else ""
    pod = state.pods.get(uid)
    then = Answer(part.reason, "")
    if pod and waits.is_waiting(pod):
        then = waits.cause(Survey(state), pod)
    elif pod and pod.failed_at:
        then.text = f"{'its binding' if pod.bind_failed else 'its task'} has failed: {quoted(pod.failure)}"
    then.uid, then.seq = uid, seq
    blame.add_changed_setting(incident, state, then)
    blame.add_findings(incident, then, part.moment)
    return then


def add_victims(incident: Navigator, answer: Answer, history: PodHistory, now: int) -> None:
    found = victims_of(incident, history, now)
    if not found:
        return
    victims = enumerate_some(one.victim.short for one in found)
    surely = "probably " if any(one.is_inferred for one in found) else ""
    if history.placed:
        answer.text += f"; it {surely}got its place by preempting {victims}"
    else:
        answer.text += f"; it has {surely}preempted {victims}"
    answer.preemptions += found
    answer.chain += [one.chain[0] for one in found if one.chain]


def in_order(incident: Navigator, chain: Iterable[Link]) -> list[Link]:
    """Each link once, in order and with its source."""
    links = sorted({(link.seq, link.text): link for link in chain}.values(), key=lambda link: link.seq)
    add_citations(links, incident.ordered)
    return links
