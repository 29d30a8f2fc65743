"""Everything that waits at a position, grouped by the reason that `why` gives."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ykreplay.eventstore.model.times import SECOND, format_time
from ykreplay.fsm.history import joined_pods
from ykreplay.fsm.state import Mark, Pod, State
from ykreplay.replay.diagnosis import facts
from ykreplay.replay.diagnosis.findings import Finding
from ykreplay.replay.history.derived.chunks import narrowed, pods_in
from ykreplay.replay.history.navigator import Navigator
from ykreplay.replay.questions.unnamed import unnamed_waits
from ykreplay.replay.questions.why import blame, kubectl_only, past, waits
from ykreplay.replay.questions.why.answer import Answer
from ykreplay.replay.questions.why.next_dump import state_at_time
from ykreplay.replay.scheduling.survey import Survey

# Their words name the pod's own size, node or placeholder, and would make a group of each pod.
_WORDED_BY_POD = ("nodes", "replacing", "released", "not-attempted", "too-large")
_MAX_CITED_GROUPS = 50


class _WaitingPod(NamedTuple):
    pod: Pod
    answer: Answer
    wait: int | None


@dataclass
class Group:
    """Its pods come longest first, and `answer` is that of the first, with the holders and findings of all."""

    answer: Answer
    pods: list[Pod]
    waits: list[int | None]

    @property
    def reason(self) -> str:
        return self.answer.reason

    def __repr__(self) -> str:
        return f"<Group of {len(self.pods):,} ({self.reason}): {self.answer.text!r}>"

    def to_json(self) -> dict[str, Any]:
        told = self.answer.reasons_to_json()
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
    survey: Survey  # of the state there, for further questions about it
    groups: list[Group]
    placeholders: int  # that wait too, and are in no group
    notes: list[str] = field(default_factory=list)
    unnamed: list[str] = field(default_factory=list)  # what waits that the evidence names no pod for
    is_whole: bool = True  # the evidence would show every pod that waits

    def __repr__(self) -> str:
        reasons = Counter(group.reason for group in self.groups for _ in group.pods)
        groups = ", ".join(f"{number:,} for {reason}" for reason, number in reasons.most_common())
        return f"<Pending at event {self.seq}: {groups or 'no pod waits'}>"

    def rows(self) -> list[dict[str, Any]]:
        """A flat row for each pod."""
        return [
            {"uid": pod.uid, "name": pod.name, "application": pod.application, "reason": group.reason}
            | {"wait_seconds": None if wait is None else wait / SECOND}
            | {name: None if pod.resource is None else pod.resource.get(name, 0) for name in ("vcore", "memory")}
            for group in self.groups
            for pod, wait in zip(group.pods, group.waits, strict=True)
        ]

    def to_json(self) -> dict[str, Any]:
        where = {"seq": self.seq, "time": format_time(self.time), "placeholders": self.placeholders}
        return (
            {"groups": [group.to_json() for group in self.groups]}
            | where
            | {"notes": self.notes, "unnamed": self.unnamed}
        )


def pending(incident: Navigator, seq: int, time: int = 0) -> Pending:
    state = state_at_time(incident, seq, min(time, incident.conclusions.end))
    if not state.run and not state.pods:
        state = kubectl_only.state_from_kubectl(incident, state)
    survey, waiting = Survey(state), list(filter(waits.is_waiting, state.pods.values()))
    pods = [pod for pod in waiting if not pod.placeholder]
    earlier = _arrivals_in_earlier_runs(incident, state, pods)
    alike: dict[Hashable, list[_WaitingPod]] = {}
    for pod in pods:
        arrived = earlier.get(pod.uid) or pod.first_added_at or pod.added_at or pod.asked_at
        answer = waits.wait(survey, pod, arrived)
        answer.uid, answer.seq = pod.uid, seq
        alike.setdefault(_key(answer), []).append(_WaitingPod(pod, answer, waits.time_waited(state, pod, arrived)))
    findings = [(finding, set(finding.subjects)) for finding in incident.findings]
    groups = [_group(members, findings, state.time) for members in alike.values()]
    groups.sort(key=lambda group: -(group.waits[0] or 0))
    for index, group in enumerate(groups):
        answer = group.answer
        answer.findings = blame.with_leaders(incident, answer.findings)
        answer.needs = facts.sources_for(answer.lacks, incident.conclusions.given)
        if index < _MAX_CITED_GROUPS:
            blame.add_changed_setting(incident, state, answer)
            answer.chain = past.in_order(incident, answer.chain)
        else:
            answer.chain = []
    unnamed = [] if state.whole else list(unnamed_waits(incident, state, seq, waiting))
    placeholders = len(waiting) - len(pods)
    return Pending(seq, state.time, survey, groups, placeholders, _notes(state), unnamed, is_whole=state.whole)


def _arrivals_in_earlier_runs(incident: Navigator, state: State, pods: list[Pod]) -> dict[str, Mark | None]:
    if state.run < 2 or not pods:
        return {}
    chunks = (narrowed(chunk, state.time, state.time) for chunk in incident.history_chunks())
    parts = [part for part in pods_in(chunks, "uid", {pod.uid for pod in pods}) if part.run < state.run]
    return {pod.uid: pod.arrived for pod in joined_pods(parts)}


def _key(answer: Answer) -> Hashable:
    """The same for pods that wait for the same."""
    place = (*answer.places[:1], len(answer.places))
    if answer.reason == "gang" or not answer.obstacles:
        return answer.reason, place, "" if answer.reason in _WORDED_BY_POD else answer.cause
    first, kinds = answer.obstacles[0], tuple(obstacle.kind for obstacle in answer.obstacles)
    if first.kind == "too-large":
        return kinds, place, tuple(first.short_of)
    return kinds, place, "" if first.kind in _WORDED_BY_POD else first.text


def _group(members: list[_WaitingPod], findings: list[tuple[Finding, set[str]]], now: int) -> Group:
    """`findings` come with their subjects."""
    members.sort(key=lambda member: (-(member.wait or 0), member.pod.label))
    first = members[0]
    answer = replace(first.answer, subject=first.pod.label, text=f"{first.pod.label} {first.answer.text}", findings=[])
    # Answers share their lists of holders.
    held = {id(member.answer.holders): member.answer.holders for member in members}
    answer.holders = list({pod.uid: pod for holders in held.values() for pod in holders}.values())
    for finding, subjects in findings:
        named = next((member.answer for member in members if member.pod.uid in subjects), None)
        if any(own and blame.explains(finding, own, now) for own in (answer, named)):
            answer.findings.append(finding)
    return Group(answer, [member.pod for member in members], [member.wait for member in members])


def _notes(state: State) -> list[str]:
    notes = []
    if state.down_at:
        notes.append("The scheduler is down here; these are the pods that waited when it stopped.")
    if not state.whole and state.seq:
        notes.append("The evidence does not show the whole state here, so more pods may be waiting.")
    elif not state.shim_visible and not state.dump_at and state.seq:
        notes.append("Event records do not show the pods that the shim holds back, nor which are placeholders.")
    return notes
