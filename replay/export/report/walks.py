"""The events around a finding's chain, each with what it did and where it left its pod and application."""

from bisect import bisect_right
from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

from ykreplay.eventstore.model import events as e
from ykreplay.fsm import tables
from ykreplay.fsm.lifecycle import Releases
from ykreplay.replay.diagnosis.findings import Finding, Link
from ykreplay.replay.history.cursor import Cursor
from ykreplay.replay.history.navigator import Navigator
from ykreplay.replay.history.steps import Step, step_at

MAX_LINKS = 12
_MAX_STEPS = 600  # of all findings together, though each link gets its own
_MOST_NEAR = 6  # on either side of a link


class Stop(NamedTuple):
    step: Step
    releases: Releases
    pod: str | None
    application: str | None
    states: dict[str, str | None]  # by machine


def told_links(finding: Finding) -> list[Link]:
    """Those of the first violation and its end. A long chain loses its middle, but never its first wrong step."""
    links = finding.chain[: finding.lead] + [link for link in [finding.healed_by] if link and finding.count == 1]
    first = next((link for link in links if link.seq == finding.first.seq), None)
    kept = [*links[: MAX_LINKS - 2], *links[-2:], first]
    return [link for link in links if any(link is other for other in kept)]


def walks(incident: Navigator, findings: Sequence[Finding]) -> list[list[Stop]]:
    """One cursor goes forwards through the steps of all of them."""
    chains = [{link.seq for link in (found.first, *told_links(found)) if link.seq} for found in findings]
    chains = [set() if found.is_about_a_file else chain for found, chain in zip(findings, chains, strict=True)]
    near = min(_MOST_NEAR, _MAX_STEPS // (2 * max(sum(map(len, chains)), 1)))
    visits: dict[int, list[tuple[int, e.Event]]] = {}
    subjects: list[tuple[str | None, str | None]] = []
    for index, chain in enumerate(chains):
        links = [incident.ordered.event(seq) for seq in sorted(chain)]
        pod = next((link.pod for link in links if link.pod), None)
        subjects.append((pod, next((link.application for link in links if link.application), None)))
        for event in _around(incident, links, near):
            visits.setdefault(event.seq, []).append((index, event))
    cursor, found = incident.cursor(), [list[Stop]() for _ in findings]
    for seq in sorted(visits):
        step = step_at(cursor, visits[seq][0][1])
        for index, _ in visits[seq]:
            found[index].append(stop := _stop(cursor, step, *subjects[index]))
            subjects[index] = stop.pod, stop.application
    return found


def _around(incident: Navigator, links: list[e.Event], near: int) -> list[e.Event]:
    """Each link, and the nearest events of the chain's subjects. One that names nothing gets its neighbours too."""
    pods = {name for link in links for name in (link.pod, link.alias, link.peer) if name}
    places = {name for link in links for name in (link.application, None if pods else link.node) if name}

    def is_related(event: e.Event) -> bool:
        of_place = not places.isdisjoint((event.application, event.node)) and not (pods and event.pod)
        return of_place or not pods.isdisjoint((event.pod, event.alias, event.peer))

    ordered, chosen = incident.ordered, {link.seq: link for link in links}
    batches = ordered.log.batches_naming(pods or places) if near else set()
    spans = ordered.spans(1, len(ordered), lambda batch: batch.id in batches)
    for link in links if near else ():
        at = bisect_right(spans, link.seq, key=itemgetter(0))
        window = [event for span in spans[max(at - 2, 0) : at + 1] for event in ordered.between(*span)]
        related = list(filter(is_related, window))
        if not (link.pod or link.application or link.node):
            related += ordered.between(link.seq - 2, min(link.seq + 2, len(ordered)))
        related.sort(key=lambda event: abs(event.seq - link.seq))
        for side in ([one for one in related if one.seq < link.seq], [one for one in related if one.seq > link.seq]):
            chosen |= {event.seq: event for event in side[:near]}
    return list(chosen.values())


def _stop(cursor: Cursor, step: Step, uid: str | None, name: str | None) -> Stop:
    """An event that names no pod or application leaves those of the step before in view."""
    state, event = cursor.state, step.event
    if event.application and event.application != name and not event.pod:
        uid = None
    uid = event.pod or uid
    uid = state.allocation_ids.get(uid or "", uid)
    pod = state.pods.get(uid or "")
    name = event.application or (pod and pod.application) or name
    application = state.applications.get(name or "")
    states = {
        tables.TASK.name: pod.task if pod else None,
        tables.SHIM_APPLICATION.name: application.shim_state if application else None,
        tables.CORE_APPLICATION.name: application.state if application else None,
    }
    return Stop(step, state.releases, uid, name, states)
