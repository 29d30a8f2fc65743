"""Everything that waits at a position, grouped by the reason that `why` gives."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

from ykreplay.eventstore.model.times import SECOND, format_time
from ykreplay.fsm.state import Pod, State, latest
from ykreplay.replay.diagnosis import facts
from ykreplay.replay.diagnosis.findings import Finding
from ykreplay.replay.history.navigator import Navigator
from ykreplay.replay.questions.why import hearsay, is_to_blame, settings, waits
from ykreplay.replay.questions.why.answer import Answer
from ykreplay.replay.questions.why.hindsight import state_at_time
from ykreplay.replay.scheduling.survey import Survey

# Their words name the pod's own size, node or placeholder, and would make a group of each pod.
_WORDED_BY_POD = ("nodes", "replacing", "released", "not-attempted", "too-large")
_MAX_CITED_GROUPS = 50


@dataclass
class Group:
    """Its pods come longest first, and `answer` is that of the first, with the holders and findings of all."""

    answer: Answer
    pods: list[Pod]
    waits: list[int | None]

    @property
    def reason(self) -> str:
        return self.answer.reason

    def to_json(self) -> dict[str, Any]:
        told = {
            key: value for key, value in self.answer.to_json().items() if key not in ("pod", "uid", "seq", "waited_for")
        }
        seconds = [None if wait is None else round(wait / SECOND, 3) for wait in self.waits]
        waiting = [
            {"uid": pod.uid, "pod": pod.name, "application": pod.application, "resource": pod.resource, "wait": wait}
            for pod, wait in zip(self.pods, seconds, strict=True)
        ]
        return told | {"pods": [pod.uid for pod in self.pods], "longest_wait": seconds[0], "waiting": waiting}


@dataclass
class Pending:
    seq: int
    time: int
    groups: list[Group]
    placeholders: int  # that wait too, and are in no group
    notes: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        where = {"seq": self.seq, "time": format_time(self.time), "placeholders": self.placeholders}
        return {"groups": [group.to_json() for group in self.groups]} | where | {"notes": self.notes}


def pending(incident: Navigator, seq: int, time: int = 0) -> Pending:
    state = state_at_time(incident, seq, min(time, incident.conclusions.end))
    if not state.run and not state.pods:
        state = hearsay.told_by_kubectl(incident, state)
    survey, waiting = Survey(state), list(filter(waits.is_waiting, state.pods.values()))
    alike: dict[Hashable, list[tuple[Pod, Answer]]] = {}
    for pod in (pod for pod in waiting if not pod.placeholder):
        answer = waits.wait(survey, pod)
        answer.uid, answer.seq = pod.uid, seq
        cause = "" if answer.reason in _WORDED_BY_POD else answer.cause
        alike.setdefault((answer.reason, cause, *answer.places[:1], len(answer.places)), []).append((pod, answer))
    faults = [(fault, set(fault.subjects)) for fault in incident.conclusions.faults]
    groups = sorted((_group(members, faults, state) for members in alike.values()), key=lambda g: -(g.waits[0] or 0))
    for index, group in enumerate(groups):
        _cite(incident, state, group.answer, index < _MAX_CITED_GROUPS)
    return Pending(seq, state.time, groups, sum(bool(pod.placeholder) for pod in waiting), _notes(state))


def _group(members: list[tuple[Pod, Answer]], faults: list[tuple[Finding, set[str]]], state: State) -> Group:
    members.sort(key=lambda member: (-(_waited(state, member[0]) or 0), member[0].label))
    first, answer = members[0]
    answer = replace(answer, subject=first.label, text=f"{first.label} {answer.text}")
    # Answers share their lists of holders.
    held = {id(own.holders): own.holders for _, own in members}
    answer.holders = list({pod.uid: pod for holders in held.values() for pod in holders}.values())
    for fault, subjects in faults:
        named = next((own for pod, own in members if pod.uid in subjects), None)
        if any(own and is_to_blame(fault, own, state.time) for own in (answer, named)):
            answer.findings = [*answer.findings, fault]
    return Group(answer, [pod for pod, _ in members], [_waited(state, pod) for pod, _ in members])


def _waited(state: State, pod: Pod) -> int | None:
    """In its present step, as `why` says it."""
    since, now = pod.replacing_at or pod.asked_at or pod.added_at, max(state.time, latest(pod.refused_at).time)
    return pod.age or (now - since.time if since and 0 < since.time <= now - pod.hearsay else None)


def _cite(incident: Navigator, state: State, answer: Answer, with_chain: bool) -> None:
    answer.needs = facts.sources_for(answer.lacks, incident.conclusions.given)
    if with_chain:
        settings.blame(incident, state, answer)
    links = {(link.seq, link.text): link for link in answer.chain if with_chain}
    answer.chain = sorted(links.values(), key=lambda link: link.seq)
    for link in answer.chain:
        link.source = link.source or incident.ordered.source_at(link.seq, link.line)


def _notes(state: State) -> list[str]:
    notes = ["The scheduler is down here; these are the pods that waited when it stopped."] * bool(state.down_at)
    if not state.whole and state.seq:
        notes.append("The evidence does not show the whole state here, so more pods may be waiting.")
    elif not state.shim_visible and not state.dump_at and state.seq:
        notes.append("Event records do not show the pods that the shim holds back, nor which are placeholders.")
    return notes
