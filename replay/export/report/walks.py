"""The events of a finding and of its culprits, each with what it did and where it left its pod and application."""

from bisect import bisect_right
from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

from ykreplay.eventstore.model import events as e
from ykreplay.fsm import tables
from ykreplay.fsm.lifecycle import Releases
from ykreplay.fsm.state import State
from ykreplay.replay.diagnosis.findings import Finding, Link
from ykreplay.replay.history.navigator import Navigator
from ykreplay.replay.history.steps import Step, step_at

MAX_LINKS = 12
_MAX_STEPS = 600  # of all findings together, though each link gets its own
_MOST_NEAR = 6  # on either side of a link
_MOST_OF_CULPRITS = 60  # steps


class WalkStop(NamedTuple):
    step: Step
    releases: Releases
    pod: str | None  # its UID or, if the state lacks the pod, what the event calls it
    application: str | None
    states: dict[str, str | None]  # by machine
    line: int = 0  # if set, the stop is at that line of the log, which follows the step and is no event


def told_links(finding: Finding) -> list[Link]:
    """Those of the first violation and its end. A long chain loses its middle, but never its first wrong step."""
    links = finding.chain[: finding.lead]
    if finding.healed_by and finding.count == 1:
        links.append(finding.healed_by)
    kept = [*links[: MAX_LINKS - 2], *links[-2:], first_wrong(finding, links)]
    return [link for link in links if any(link is other for other in kept)]


def first_wrong(finding: Finding, links: list[Link]) -> Link | None:
    return next((link for link in links if (link.seq, link.line) == (finding.first.seq, finding.first.line)), None)


def walks(incident: Navigator, findings: Sequence[Finding]) -> list[list[WalkStop]]:
    """The stops of each finding. One cursor goes forwards through those of all."""
    chains = [_chain(finding) for finding in findings]
    near = min(_MOST_NEAR, _MAX_STEPS // (2 * max(sum(map(len, chains)), 1)))
    of_culprits = min(_MOST_OF_CULPRITS, _MAX_STEPS // max(len(findings), 1))
    visitors: dict[int, list[int]] = {}  # by position, the indexes of the findings that stop there
    subjects = []
    for index, (finding, chain) in enumerate(zip(findings, chains, strict=True)):
        cited = [incident.ordered.event(seq) for seq in sorted({link.seq for link in chain})]
        subjects.append(_subjects(finding, cited))
        positions = {event.seq for event in cited} | _around(incident, cited, near)
        if finding.explanation:
            positions.update(list(dict.fromkeys(finding.explanation.positions))[:of_culprits])
        for seq in positions:
            visitors.setdefault(seq, []).append(index)

    cursor, found = incident.cursor(), [list[WalkStop]() for _ in findings]
    for seq in sorted(visitors):
        step = step_at(cursor, incident.ordered.event(seq))
        for index in visitors[seq]:
            found[index].append(_stop(cursor.state, step, step.event, subjects[index]))
            if step.event.origin == "log":
                lines = sorted({link.line for link in chains[index] if link.seq == seq and link.line})
                nameless = _stop(cursor.state, Step(step.event, [], []), e.Event(), subjects[index])
                found[index] += [nameless._replace(line=line) for line in lines]
    return found


def _chain(finding: Finding) -> list[Link]:
    if finding.is_about_a_file:
        return []
    return [link for link in (finding.first, *told_links(finding)) if link.seq]


def _subjects(finding: Finding, cited: list[e.Event]) -> list[str]:
    """The names of the pods and applications that the finding is about, the most important first."""
    culprits = finding.explanation.culprits if finding.explanation else []
    named = [name for event in cited for name in (event.pod, event.application) if name]
    return [*culprits, *finding.keys, *named]


def _around(incident: Navigator, cited: list[e.Event], near: int) -> set[int]:
    """The positions of the events nearest to each cited one that are about the same pods or, failing those, places."""
    pods = {name for event in cited for name in (event.pod, event.alias, event.peer) if name}
    places = {event.application for event in cited if event.application}
    if not pods:
        places |= {event.node for event in cited if event.node}
    if not near:
        return set()

    def is_related(event: e.Event) -> bool:
        if pods and (event.pod or event.alias):
            return not pods.isdisjoint((event.pod, event.alias, event.peer))
        return not places.isdisjoint((event.application, event.node))

    ordered, chosen = incident.ordered, set[int]()
    batches = ordered.log.batches_naming(pods or places)
    spans = ordered.spans(1, len(ordered), lambda batch: batch.id in batches)
    for own in cited:
        at = bisect_right(spans, own.seq, key=itemgetter(0))
        window = (event for span in spans[max(at - 2, 0) : at + 1] for event in ordered.between(*span))
        related = [event.seq for event in window if is_related(event)]
        chosen.update([seq for seq in related if seq < own.seq][-near:])
        chosen.update([seq for seq in related if seq > own.seq][:near])
        if not (pods or places):  # such as a crash, of which only its neighbours tell
            chosen.update(range(max(own.seq - 2, 1), min(own.seq + 2, len(ordered)) + 1))
    return chosen


def _stop(state: State, step: Step, event: e.Event, subjects: list[str]) -> WalkStop:
    """Shows the pod and application that the event names. If it names none, those of the finding."""
    uid = _pod_named(state, event) or _pod_among(state, subjects, event.application)
    pod = state.pods.get(uid or "")
    name = event.application or (pod.application if pod else None)
    if not (name or uid):
        name = next((subject for subject in subjects if subject in state.applications), None)
    application = state.applications.get(name or "")
    states = {
        tables.TASK.name: pod.task if pod else None,
        tables.SHIM_APPLICATION.name: application.shim_state if application else None,
        tables.CORE_APPLICATION.name: application.state if application else None,
    }
    return WalkStop(step, state.releases, uid, name, states)


def _pod_named(state: State, event: e.Event) -> str | None:
    if event.pod:
        return state.allocation_ids.get(event.pod, event.pod)
    if not event.alias:
        return None
    # Of the pods that have had this name, the newest is meant.
    newest_first = reversed(state.pods.values())
    return next((pod.uid for pod in newest_first if event.alias in (pod.name, pod.short)), event.alias)


def _pod_among(state: State, subjects: list[str], application: str | None) -> str | None:
    for subject in subjects:
        pod = state.pods.get(state.allocation_ids.get(subject, subject))
        if pod and application in (None, pod.application):
            return pod.uid
    return None
