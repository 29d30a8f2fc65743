"""Who waits because capacity is held by mistake."""

from ykreplay.eventstore.model.resources import exceeded, minus, total
from ykreplay.fsm.state import Pod, within
from ykreplay.replay.diagnosis.context import GRACE
from ykreplay.replay.diagnosis.findings import Harm
from ykreplay.replay.diagnosis.memory import Violation
from ykreplay.replay.scheduling.survey import Survey

_MAX_HARMED = 200


def attribute(survey: Survey, violations: list[Violation]) -> None:
    """Proven if the pod would fit its full queue once the leaks were returned; suspected if the limit is unknown."""
    state = survey.state
    leaks: dict[str, list[Violation]] = {}
    for violation in violations:
        if violation.evidence.held and violation.evidence.scope and violation.can_prove:
            leaks.setdefault(violation.evidence.scope, []).append(violation)
    waiting = [pod for pod in state.pods.values() if _has_waited(pod, state.clock)] if leaks else []
    for scope, found in leaks.items():
        leaked = total(*(violation.evidence.held for violation in found))
        for pod in waiting[: 10 * _MAX_HARMED]:
            obstacle = survey.obstacle(pod)
            if obstacle.queue is None or not within(scope, obstacle.queue) or len(found[0].harms) >= _MAX_HARMED:
                continue
            limit, used = state.limit_of(obstacle.queue), survey.used(obstacle.queue)
            if obstacle.kind == "queue" and limit and used is not None:
                proven = True
                if exceeded(pod.resource or {}, minus(used, leaked), limit):
                    continue
            elif limit is None and obstacle.kind in ("nothing", "queue"):
                proven = False
            else:
                continue
            since = pod.asked_at.time if pod.asked_at else state.clock
            found[0].harms[pod.uid] = Harm(pod.uid, pod.label, pod.application, since, state.clock, proven)


def _has_waited(pod: Pod, now: int) -> bool:
    return pod.phase == "pending" and not pod.gone and pod.asked_at is not None and pod.asked_at.time < now - GRACE
