"""Who waits because room on a node or in a queue is withheld by mistake."""

from ykreplay.eventstore.model.resources import Resource, exceeded, fits, minus, total
from ykreplay.fsm.state import Node, Pod, within
from ykreplay.replay.diagnosis.context import GRACE
from ykreplay.replay.diagnosis.findings import Harm
from ykreplay.replay.diagnosis.memory import Violation
from ykreplay.replay.scheduling.eligibility import admits
from ykreplay.replay.scheduling.survey import Survey

_MAX_HARMED = 200
_MAX_EXAMINED = 2000  # pods
_MAX_PLACES = 50


def attribute(survey: Survey, violations: list[Violation]) -> None:
    """Proven if the pod would fit once the room were given back; suspected if the limit or the fault is in doubt."""
    state = survey.state
    withholding: dict[str, list[Violation]] = {}
    for violation in violations:
        place = violation.evidence.obstructs
        if place and violation.evidence.held and (violation.can_prove or place in state.nodes):
            withholding.setdefault(place, []).append(violation)
    if not withholding:
        return
    waiting = [pod for pod in state.pods.values() if _has_waited(pod, state.clock)][:_MAX_EXAMINED]
    for place, found in list(withholding.items())[:_MAX_PLACES]:
        withheld, harms = total(*(violation.evidence.held for violation in found)), found[0].harms
        for pod in waiting:
            if place in state.nodes:
                proven = found[0].can_prove if _would_fit_node(survey, pod, state.nodes[place], withheld) else None
            else:
                proven = _would_fit_queue(survey, pod, place, withheld)
            if proven is not None and (len(harms) < _MAX_HARMED or pod.uid in harms):
                since = pod.asked_at.time if pod.asked_at else state.clock
                harms[pod.uid] = Harm(pod.uid, pod.label, pod.application, since, state.clock, proven)


def _would_fit_queue(survey: Survey, pod: Pod, path: str, withheld: Resource) -> bool | None:
    """True if it would, False if it might, and None if something else is in its way."""
    obstacle = survey.obstacle(pod)
    if obstacle.queue is None or not within(path, obstacle.queue):
        return None
    limit, used = survey.state.limit_of(obstacle.queue), survey.used(obstacle.queue)
    if obstacle.kind in ("queue", "too-large") and limit and used is not None:
        return None if exceeded(pod.resource or {}, minus(used, withheld), limit) else True
    if limit is None and obstacle.kind in ("nothing", "queue"):
        return False
    return None


def _would_fit_node(survey: Survey, pod: Pod, node: Node, withheld: Resource) -> bool:
    obstacle = survey.obstacle(pod)
    lacks_node = obstacle.kind == "nodes" or (obstacle.kind == "too-large" and obstacle.queue in (None, "root"))
    if not lacks_node or node.available is None or pod.required_node not in (None, node.name):
        return False
    if node.info and pod.info and not admits(node.info, pod.info):
        return False
    return fits(pod.resource or {}, total(node.available, withheld))


def _has_waited(pod: Pod, now: int) -> bool:
    return pod.phase == "pending" and not pod.gone and pod.asked_at is not None and pod.asked_at.time < now - GRACE
