"""Any life beside its nearest healthy twin."""

from msgspec.structs import replace

from ykreplay.eventstore.errors import UsageError
from ykreplay.replay.diagnosis.causes.contrast import went_well
from ykreplay.replay.diagnosis.causes.reading import Reading
from ykreplay.replay.diagnosis.causes.twins import nearest_twin, side_by_side
from ykreplay.replay.diagnosis.findings import Twin
from ykreplay.replay.history.archive import StoredArchive
from ykreplay.replay.history.citing import add_citations
from ykreplay.replay.history.navigator import Navigator


def twin_of(incident: Navigator, identifier: str, seq: int) -> Twin:
    """Of a name that has had several lives, the one at that position."""
    focus = incident.focus(identifier)
    keys = focus.uids or sorted(focus.applications | focus.nodes)
    if focus.queue or not keys:
        raise UsageError("only a pod, an application or a node has a twin")
    explanations = [finding.explanation for finding in incident.findings if finding.explanation]
    for explanation in explanations:
        if explanation.twin and explanation.twin.key in keys:
            return replace(explanation.twin)
    positions = [event.seq for event in focus.events if event.origin != "snapshot"]
    lives = []
    if positions:
        finder = Reading(StoredArchive(incident.ordered)).around(positions[0], positions, keys)
        lives = [life for key in keys if (life := finder.lives.find(key, seq)) and life.steps]
    if not lives:
        raise UsageError(f"the evidence has no steps of {identifier}; they are in the scheduler's log")
    begun = [life for life in lives if life.steps[0].seq <= seq]
    life = begun[-1] if begun else lives[0]
    at_fault = {key for finding in incident.findings for key in finding.keys}
    at_fault.update(key for explanation in explanations for key in explanation.culprits)
    twin = nearest_twin(life, went_well([life], finder.lives, at_fault))
    if twin is None:
        raise UsageError(f"the evidence has no other {life.kind} that went well")
    found = side_by_side(life, twin)
    add_citations(found.links, incident.ordered)
    return found
