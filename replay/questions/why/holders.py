"""Who has what a pod needs, and whether they are alive."""

from ykreplay.eventstore.model.events import NodeRemoved
from ykreplay.eventstore.model.observations import Usage
from ykreplay.eventstore.model.resources import format_resource
from ykreplay.eventstore.model.shortages import usage
from ykreplay.eventstore.model.times import format_time
from ykreplay.fsm.state import Mark, Pod, State, within
from ykreplay.replay.diagnosis.facts import Fact
from ykreplay.replay.diagnosis.findings import Link, cite
from ykreplay.replay.diagnosis.wording import enumerate_some
from ykreplay.replay.history.focus import Focus
from ykreplay.replay.history.navigator import Navigator
from ykreplay.replay.questions.why.answer import Answer, is_alive
from ykreplay.replay.scheduling.obstacles import ASSUMED
from ykreplay.replay.scheduling.survey import Survey

_MAX_CITED = 10


def held_by(answer: Answer, holders: list[Pod]) -> Answer:
    """Adds them to the answer's sentence and chain, the dead first."""
    answer.holders = sorted(holders, key=lambda pod: not pod.gone)
    answer.chain += cited(answer.holders)
    if dead := [pod for pod in holders if pod.gone]:
        answer.text += f", held by {enumerate_some(pod.short for pod in dead)}, "
        answer.text += "whose pod has ended" if len(dead) == 1 else "whose pods have ended"
        answer.text += f", and by {len(holders) - len(dead):,} more" if len(holders) > len(dead) else ""
    elif holders:
        answer.text += f", held by {enumerate_some(pod.short for pod in holders)}"
        answer.text += ", all alive" if len(holders) > 1 and all(map(is_alive, holders)) else ""
    return answer


def cited(holders: list[Pod]) -> list[Link]:
    return [link for pod in holders[:_MAX_CITED] for link in _links(pod)]


def _links(pod: Pod) -> list[Link]:
    if pod.phase == "pending":
        holding = cite(pod.reserved_at, f"{pod.short} reserves {pod.reserved}")
    else:
        where = f" on {pod.node}" if pod.node else ""
        amount = "an unknown amount" if pod.resource is None else format_resource(pod.resource)
        holding = cite(pod.phase_at, f"{pod.short} holds {amount}{where}")
    return holding + cite(pod.ended_at or pod.missing_at, f"the pod of {pod.short} is gone")


def in_queue(state: State, path: str) -> list[Pod]:
    return [pod for pod in state.pods.values() if within(pod.in_queue, path)]


def foreign_use(state: State, nodes: list[str]) -> str:
    node = state.nodes.get(nodes[0]) if len(nodes) == 1 else None
    return f"; foreign pods occupy {format_resource(node.occupied)} there" if node and node.occupied else ""


def _last_removal(focus: Focus, seq: int) -> NodeRemoved | None:
    removals = [event for event in focus.events if isinstance(event, NodeRemoved) and event.seq <= seq]
    return removals[-1] if removals else None


def _removed(incident: Navigator, removal: NodeRemoved, name: str) -> Answer:
    held = [pod for pod in incident.cursor().seek(removal.seq - 1).pods.values() if pod.on_node == name]
    chain = cited(held)
    chain += cite(Mark(removal.seq, removal.time), f"the core removes {name}")
    pods = enumerate_some((pod.short for pod in held), _MAX_CITED) or "no pod"
    when = f" at {format_time(removal.time)}" if removal.time else ""
    return Answer("node-removed", f"{name} was removed{when}, when it held {pods}", chain, subject=name)


def who_holds(incident: Navigator, state: State, focus: Focus, name: str) -> Answer:
    survey, source, stated = Survey(state), None, None
    if node := state.nodes.get(name):
        used, limit = node.allocated if node.whole else None, node.capacity
        holders = [pod for pod in state.pods.values() if pod.on_node == name]
    elif name in state.queues:
        used, limit, holders = state.queue_total(name), survey.settings.limit_of(name), in_queue(state, name)
        stated = state.queues[name].settings_at if state.queues[name].stated else None
        source = survey.settings.assumed_source(name) if limit else None
    elif focus.nodes and (removal := _last_removal(focus, state.seq)):
        return _removed(incident, removal, name)
    else:
        return Answer("unknown", f"unknown: the scheduler has no {name} here", subject=name)
    amount = "an unknown amount" if used is None else format_resource(used)
    if limit and used:
        amount = usage([resource for resource in limit if resource in used], used, limit) or amount
    unknowns = [f"the maximum of {name}"] if limit is None else []
    answer = held_by(Answer("held", f"{name} has {amount} allocated", [], [], [name], unknowns, name), holders)
    answer.text += foreign_use(state, [name])
    if not node and (pending := state.queue_total(name, "pending")):
        answer.text += f"; {format_resource(pending)} is pending"
    answer.chain += cite(stated, f"the scheduler's totals for {name}")
    if source:
        answer.text += f"; {ASSUMED}"
        answer.chain += cite(source[0], f"{name} may have {format_resource(limit)}", line=source[1])
    if usages := state.queues[name].usages[:_MAX_CITED] if name in state.queues else []:
        told = "; ".join(use_in_words(found) for found, _ in usages)
        answer.text = f"{answer.text}; {told}" if used is not None else f"in {name}, {told}"
        answer.chain += [link for found, at in usages for link in cite(at, use_in_words(found))]
    answer.lacks = [Fact.LIMITS] if unknowns else []
    return answer


def _owner_in_words(found: Usage) -> str:
    if found.user_group:
        return f"group {found.user_group}"
    return f"user {found.user}" if found.user else "a user or group"


def use_in_words(found: Usage) -> str:
    who = _owner_in_words(found)
    limit = found.maximum if any(found.maximum.values()) else {}
    text = f"{who} holds {usage(list(limit), found.resource, limit) or format_resource(found.resource)}"
    if any(found.resource.get(name, 0) >= limit[name] for name in limit):
        text += ", which is the limit"
    text += f", for {enumerate_some(found.admitted)}" if found.admitted else ""
    if found.max_applications:
        text += f" ({len(found.admitted)} of {found.max_applications} applications)"
    return text
