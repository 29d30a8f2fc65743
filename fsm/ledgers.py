"""The only ways in which the fold finds a record or moves a ledger."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from ykreplay.eventstore.model.events import Transition
from ykreplay.eventstore.model.resources import Resource, add_to
from ykreplay.fsm import history
from ykreplay.fsm.lifecycle import MachineStep
from ykreplay.fsm.state import NEVER, UNSIZED, Application, Ledger, Mark, Node, Phase, Pod, Queue, State, lineage

_ONE_UNSIZED = {UNSIZED: 1}


def size_of(resource: Resource | None) -> Resource:
    """What a ledger is charged for a pod, whose size may be unknown."""
    return _ONE_UNSIZED if resource is None else resource


class MachineMove(NamedTuple):
    machine: str
    subject: str
    step: MachineStep


class Ledgers:
    """The state, with the event that is being applied. Finding a record creates it, and marks it as changed."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.now = NEVER  # the event being applied
        # For whoever wants more of the fold than its state.
        self.histories: list[history.History] | None = None
        self.moves: list[MachineMove] | None = None
        self.on_refused: Callable[[Transition, MachineMove], None] | None = None

    def hand_out_application(self, application: Application) -> None:
        if self.histories is not None and (part := history.of_application(self.state, application)):
            self.histories.append(part)
        application.stages = []

    def hand_out_node(self, node: Node, end: Literal["removed"] | None = None) -> None:
        if self.histories is not None and (node.in_core or not self.state.whole):
            self.histories.append(history.of_node(self.state, node, self.now, end))

    def hand_out_settings(self, step: history.SettingsHistory) -> None:
        if self.histories is not None:
            self.histories.append(step)

    def pod(self, key: str, application: str | None = None) -> Pod:
        """The pod with that UID or allocation id. A log that starts mid-run names pods that it never added."""
        state = self.state
        pod = state.pods.get(key)
        if pod is None:
            key = state.allocation_ids.get(key, key)
            pod = state.pods.get(key) or state.pods.setdefault(key, Pod(key))
        pod.changed = self.now
        state.touched_pods[key] = None
        if pod.application is None and application is not None:
            pod.application = application
            self.application(application).pods[key] = None
        return pod

    def application(self, name: str) -> Application:
        state = self.state
        application = state.applications.get(name)
        if application is None:
            application = state.applications[name] = Application(name)
        application.changed = self.now
        state.touched_applications[name] = None
        return application

    def node(self, name: str) -> Node:
        state = self.state
        node = state.nodes.get(name)
        if node is None:
            node = state.nodes[name] = Node(name, whole=state.whole, occupied_known=state.whole)
        node.changed = self.now
        return node

    def queue(self, path: str) -> Queue:
        queues, now = self.state.queues, self.now
        if path not in queues:
            for ancestor in reversed(lineage(path)):
                queues.setdefault(ancestor, Queue(ancestor))
        queue = queues[path]
        queue.changed, queue.touched = now.time, now.seq
        return queue

    def add_to_queue(self, path: str, ledger: Ledger, amount: Resource, sign: int = 1) -> None:
        add_to(getattr(self.queue(path), ledger), amount, sign)
        if self.state.below:
            self.state.add_above(path, ledger, amount, sign)

    def admit(self, name: str | None) -> None:
        """From here on the application counts against maxapplications."""
        if application := self.state.applications.get(name or ""):
            application.admitted = True

    def name_allocation(self, pod: Pod, allocation_id: str | None) -> None:
        if allocation_id is not None and allocation_id != pod.uid:
            # A dump can correct a guess, and give the old id to another pod first.
            if self.state.allocation_ids.get(pod.allocation_id or "") == pod.uid:
                del self.state.allocation_ids[pod.allocation_id or ""]
            self.state.allocation_ids[allocation_id] = pod.uid
            pod.allocation_id = allocation_id

    def set_phase(self, pod: Pod, phase: Phase | None) -> None:
        if pod.application is not None:
            application = self.application(pod.application)
            if phase is not None and application.state is None:
                application.in_core = True
            is_pending, was_pending = phase == "pending", pod.phase == "pending"
            if application.queue is not None and is_pending != was_pending:
                self.add_to_queue(application.queue, "pending", size_of(pod.resource), 1 if is_pending else -1)
        if phase is not None and phase != pod.phase:
            pod.placed_at = self.now if phase == "allocated" else None
        pod.phase, pod.phase_at = phase, self.now
        if pod.reserved is not None and phase is None:
            self.unreserve(pod)

    def set_size(self, pod: Pod, resource: Resource | None) -> None:
        if resource is None or resource == pod.resource:
            return
        application = self.state.application_of(pod)
        for amount, sign in ((size_of(pod.resource), -1), (resource, 1)):
            if pod.on_node:
                add_to(self.node(pod.on_node).allocated, amount, sign)
            if pod.in_queue:
                self.add_to_queue(pod.in_queue, "allocated", amount, sign)
            if pod.phase == "pending" and application and application.queue:
                self.add_to_queue(application.queue, "pending", amount, sign)
        pod.resource = resource

    def set_queue(self, application: Application, path: str | None) -> None:
        """Puts an application in a queue, with what it has pending: the queue may be learnt after the asks."""
        if path is None or path == application.queue:
            return
        for pod in self.state.pods_of(application):
            if pod.phase == "pending":
                if application.queue:
                    self.add_to_queue(application.queue, "pending", size_of(pod.resource), -1)
                self.add_to_queue(path, "pending", size_of(pod.resource))
        application.queue = path

    def charge_node(self, pod: Pod, name: str | None) -> None:
        if name is None or pod.on_node == name:
            return
        self.credit_node(pod)
        node = self.node(name)
        node.in_core = node.in_core or not self.state.whole
        add_to(node.allocated, size_of(pod.resource))
        pod.on_node, pod.on_node_at = name, self.now

    def credit_node(self, pod: Pod) -> None:
        if pod.on_node is not None:
            node = self.node(pod.on_node)
            add_to(node.allocated, size_of(pod.resource), -1)
            node.roomier, pod.on_node = self.now.time, None

    def charge_queue(self, pod: Pod) -> None:
        application = self.state.applications.get(pod.application or "")
        if pod.in_queue is None and application is not None and application.queue is not None:
            self.add_to_queue(application.queue, "allocated", size_of(pod.resource))
            pod.in_queue = application.queue

    def credit_queue(self, pod: Pod) -> None:
        if pod.in_queue is not None:
            self.add_to_queue(pod.in_queue, "allocated", size_of(pod.resource), -1)
            self.state.queues[pod.in_queue].roomier, pod.in_queue = self.now.time, None

    def allocate(self, pod: Pod, node: str | None) -> None:
        self.set_phase(pod, "allocated")
        pod.node, pod.released = node or pod.on_node or pod.node, False
        self.charge_node(pod, pod.node)
        self.charge_queue(pod)

    def release(self, pod: Pod) -> None:
        if pod.phase is not None:
            self.set_phase(pod, None)
        self.credit_node(pod)
        self.credit_queue(pod)
        pod.released = True

    def reserve(self, pod: Pod, name: str, at: Mark) -> None:
        self.unreserve(pod)
        self.node(name).reservations[pod.uid] = None
        pod.reserved, pod.reserved_at = name, at

    def unreserve(self, pod: Pod) -> None:
        if node := self.state.nodes.get(pod.reserved or ""):
            node.reservations.pop(pod.uid, None)
            node.roomier, node.changed = self.now.time, self.now
        if self.histories is not None and (part := history.of_reservation(pod, self.now)):
            self.histories.append(part)
        pod.reserved = pod.reserved_at = None
