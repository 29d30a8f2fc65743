"""Taking in a state dump or a Kubernetes list.

Where the log was watching, a dump fills in only what was unknown, and leaves alone whatever moved
while it was being written. Where nothing was watching, the dump is all there is, and replaces the state.
"""

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.observations import Claim, DumpedApplication, DumpedNode, DumpedQueue, NodeInfo, PodInfo
from ykreplay.eventstore.model.resources import Resource, minus, total, without_zeros
from ykreplay.eventstore.model.times import MILLISECOND, SECOND
from ykreplay.fsm.handlers.registry import applies
from ykreplay.fsm.handlers.runs import begin_run, lose_sight_of_shim, name_release
from ykreplay.fsm.ledgers import Ledgers
from ykreplay.fsm.moves import enter
from ykreplay.fsm.state import UNSIZED, ForeignPod, Mark, Phase, Pod, State

# A line is written a little after the change that it reports.
_LOG_LAG = 50 * MILLISECOND
_TELLING = ("pod-unknown", "no-victims", "predicate", "user", "queue", "back-off", "unclassified")


def is_watched(state: State, dump: e.DumpTaken) -> bool:
    """A log that covers a dump has at least the line which says that it was requested."""
    return bool(state.run and dump.time and state.log_time >= dump.time - 2 * MILLISECOND)


def is_of_another_run(state: State, dump: e.DumpTaken) -> bool:
    return not state.run or (bool(dump.started) and dump.started > state.clock + SECOND)


def moved_during(dump: e.DumpTaken, changed: int) -> bool:
    return changed >= dump.time - _LOG_LAG


@applies(e.DumpTaken)
def dump_taken(ledgers: Ledgers, dump: e.DumpTaken) -> None:
    # A fragment has no time, so it can only stand for itself.
    if dump.partial and ledgers.state.log_time:
        return
    if is_of_another_run(ledgers.state, dump):
        begin_run(ledgers, seen_from_start=False)
    state = ledgers.state
    watched = is_watched(state, dump)
    if state.release_basis in ("", "inferred"):
        name_release(state, dump.release)
    if state.started_at is None and dump.started:
        state.started_at = Mark(dump.seq, dump.started)
    if not watched:
        lose_sight_of_shim(state)
        state.clock = max(state.clock, dump.time)
    _Absorption(ledgers, dump, watched).run()
    if not dump.partial:
        state.dump_at, state.snapshot_seq = ledgers.now, dump.seq


class _Absorption:
    def __init__(self, ledgers: Ledgers, dump: e.DumpTaken, watched: bool) -> None:
        self.ledgers, self.state, self.dump, self.watched = ledgers, ledgers.state, dump, watched
        state = self.state
        # Taken first, because absorbing marks everything as changed.
        self.changes = {uid: pod.changed for uid, pod in state.pods.items()}
        self.application_changes = {name: application.changed for name, application in state.applications.items()}
        self.node_changes = {name: (node.changed, node.roomier) for name, node in state.nodes.items()}
        self.queue_changes = {path: (queue.changed, queue.roomier) for path, queue in state.queues.items()}
        self.was_whole = watched and state.whole
        self.unsized_queues = any(UNSIZED in queue.allocated for queue in state.queues.values())
        self.listed: set[str] = set()

    def _trusts_log(self, mark: Mark | None) -> bool:
        return self.watched and mark is not None and (self.was_whole or mark.seq >= self.state.known_since.seq)

    def _moving(self, changed: int) -> bool:
        return self.watched and moved_during(self.dump, changed)

    def run(self) -> None:
        dump, state = self.dump, self.state
        on_nodes = {claim.uid: node.name for node in dump.nodes or [] for claim in node.allocations}
        live = [application for application in dump.applications or [] if not application.ended]
        for application in live:
            self._application(application, on_nodes)
        for node in dump.nodes or []:
            self._node(node)
        if not dump.partial:
            self._drop_stale(live)
        for node in dump.nodes or []:
            self._node_totals(node)
        self._queues(dump.queues or [])
        see_nodes(state, dump.cached_nodes or [])
        if dump.cached_pods is not None:
            see_pods(self.ledgers, dump.cached_pods, self.ledgers.now, complete=True, cache=True)
        state.whole = state.whole or not dump.partial
        self._restore_marks()

    def _restore_marks(self) -> None:
        state = self.state
        for uid, pod in state.pods.items():
            pod.changed = self.changes.get(uid) or Mark(self.dump.seq, pod.phase_at.time if pod.phase_at else 0)
        for name, application in state.applications.items():
            entered = application.state_at.time if application.state_at else 0
            application.changed = self.application_changes.get(name) or Mark(self.dump.seq, entered)
        for name, node in state.nodes.items():
            node.changed, node.roomier = self.node_changes.get(name, (Mark(self.dump.seq, 0), 0))
        for path, queue in state.queues.items():
            queue.changed, queue.roomier = self.queue_changes.get(path, (0, 0))

    def _application(self, dumped: DumpedApplication, on_nodes: dict[str, str]) -> None:
        application = self.ledgers.application(dumped.id)
        if not self._trusts_log(application.state_at):
            if dumped.state and application.state != dumped.state:
                enter(self.ledgers, application, dumped.state, Mark(self.dump.seq, dumped.since))
            application.in_core = True
        application.whole = True
        application.user, application.user_groups = dumped.user, dumped.user_groups
        self.ledgers.set_queue(application, dumped.queue)
        for claim in dumped.asks:
            pod = self._claim(claim, dumped.id, "pending", None)
            self._refusal(pod, claim)
        for claim in dumped.allocations:
            self._claim(
                claim, dumped.id, "allocated", claim.node if self.dump.nodes is None else on_nodes.get(claim.uid)
            )

    def _claim(self, claim: Claim, application: str | None, phase: Phase, on_node: str | None) -> Pod:
        ledgers = self.ledgers
        self.listed.add(claim.uid)
        # Up to 1.4 a release names only the allocation id, which a log that began later cannot tie to the pod.
        released = self.state.pods.get(claim.allocation_id or "")
        pod = ledgers.pod(claim.uid, application)
        pod.name, pod.group = pod.name or claim.name, pod.group or claim.group
        pod.placeholder, pod.required_node = claim.placeholder, claim.required_node
        ledgers.name_allocation(pod, claim.allocation_id)
        if pod.resource is None or not self.watched:
            ledgers.set_size(pod, claim.resource)
        if self._trusts_log(pod.phase_at) or self._is_released_meanwhile(pod) or self._is_released_meanwhile(released):
            if pod.phase == "allocated" and phase == "allocated":
                ledgers.charge_queue(pod)
                if pod.node is None:
                    pod.node = claim.node
                    ledgers.charge_node(pod, on_node)
            return pod
        if pod.phase != phase:
            ledgers.set_phase(pod, phase)
            pod.phase_at = Mark(self.dump.seq, claim.since)
            pod.placed_at = pod.placed_at and Mark(self.dump.seq, 0)
        if phase == "pending":
            pod.asked_at = pod.asked_at or pod.phase_at
            ledgers.credit_queue(pod)
        else:
            pod.node, pod.released = claim.node, False
            ledgers.charge_queue(pod)
        if on_node is None:
            ledgers.credit_node(pod)
        ledgers.charge_node(pod, on_node)
        return pod

    def _is_released_meanwhile(self, pod: Pod | None) -> bool:
        return pod is not None and pod.released and self._moving(self.changes.get(pod.uid, pod.changed).time)

    def _refusal(self, pod: Pod, claim: Claim) -> None:
        """Of the reasons given in the last attempt, a predicate says the most."""
        if not claim.refusals:
            return
        latest = max(refusal.time for refusal in claim.refusals)
        recent = [refusal for refusal in claim.refusals if refusal.time > latest - 5 * SECOND]
        best = min(recent, key=lambda refusal: _TELLING.index(refusal.cause))
        pod.refusal, pod.refusal_cause, pod.refused_at = best.reason, best.cause, Mark(self.dump.seq, best.time)

    def _node(self, dumped: DumpedNode) -> None:
        ledgers, state = self.ledgers, self.state
        if self.was_whole and dumped.name not in state.nodes:
            return
        node = ledgers.node(dumped.name)
        node.in_core = True
        if node.capacity is None or state.capacity_doubted or not self.was_whole:
            node.capacity = dumped.capacity
        if node.schedulable is None or not self.was_whole:
            node.schedulable = dumped.schedulable
        for claim in dumped.allocations:
            if claim.uid in self.listed or (self.was_whole and claim.uid not in state.pods):
                continue
            if self.dump.applications is None:
                self._claim(claim, claim.application, "allocated", node.name)
            elif not self._trusts_log((pod := ledgers.pod(claim.uid, claim.application)).phase_at):
                self.listed.add(pod.uid)
                pod.name = pod.name or claim.name
                ledgers.set_size(pod, claim.resource)
                ledgers.set_phase(pod, "replacing" if claim.replaces else None)
                ledgers.charge_node(pod, node.name)
        for uid in [uid for uid in node.reservations if uid not in dumped.reservations and not self.was_whole]:
            ledgers.unreserve(state.pods[uid])
        for uid in dumped.reservations:
            if uid in state.pods and state.pods[uid].phase == "pending" and state.pods[uid].reserved is None:
                ledgers.reserve(state.pods[uid], node.name, ledgers.now)

    def _drop_stale(self, live: list[DumpedApplication]) -> None:
        state, ledgers = self.state, self.ledgers
        if self.was_whole:
            return
        for pod in list(state.pods.values()):
            if pod.uid not in self.listed and not self._trusts_log(pod.phase_at):
                ledgers.release(ledgers.pod(pod.uid))
                pod.phase_at = pod.phase_at and Mark(self.dump.seq, 0)
            elif pod.uid not in self.listed and pod.phase is None and not self._trusts_log(pod.on_node_at):
                ledgers.credit_node(pod)
            if pod.task_at and not self._trusts_log(pod.task_at):
                pod.task = pod.task_at = None
        names = {application.id for application in live}
        for application in state.applications.values():
            if application.in_core and application.id not in names and not self._trusts_log(application.state_at):
                ledgers.application(application.id).in_core = False
                application.state = None
        present = {node.name for node in self.dump.nodes or []}
        for name, (changed, _) in self.node_changes.items():
            if name not in present and not self._moving(changed.time):
                del state.nodes[name]

    def _node_totals(self, dumped: DumpedNode) -> None:
        node = self.state.nodes.get(dumped.name)
        changed = self.node_changes.get(dumped.name)
        if node is None or (changed and self._moving(changed[0].time)):
            return
        if not node.whole or UNSIZED in node.allocated or not self.watched:
            node.allocated, node.whole = dict(dumped.allocated), True
        if not node.occupied_known or UNSIZED in node.occupied or not self.watched:
            node.occupied, node.occupied_known = dict(dumped.occupied), True
            node.foreign = {claim.uid: ForeignPod(claim.resource, self.ledgers.now) for claim in dumped.foreign}
        self.ledgers.hand_out_node(node)

    def _queues(self, queues: list[DumpedQueue]) -> None:
        state = self.state
        still = not any(self._moving(changed) for changed, _ in self.queue_changes.values())
        adopt = still and (not self.was_whole or self.unsized_queues)
        below: dict[str, list[DumpedQueue]] = {}
        for dumped in queues:
            below.setdefault(dumped.path.rpartition(".")[0], []).append(dumped)
        for dumped in queues:
            queue = self.ledgers.queue(dumped.path)
            queue.settings, queue.settings_at, queue.maximum = (
                dumped.settings,
                self.ledgers.now,
                dumped.settings.maximum,
            )
            if adopt:
                children = below.get(dumped.path, [])
                queue.allocated = _own(dumped.allocated, [child.allocated for child in children])
                queue.pending = _own(dumped.pending, [child.pending for child in children])
            if dumped.path == "root":
                state.capacity = without_zeros(dumped.settings.maximum)
        if adopt and not self.dump.partial:
            paths = {dumped.path for dumped in queues}
            state.queues = {path: queue for path, queue in state.queues.items() if path in paths}
        state.capacity_doubted = state.capacity_doubted and self.dump.nodes is None


def _own(whole: Resource, children: list[Resource]) -> Resource:
    return minus(whole, total(*children))


def see_nodes(state: State, infos: list[NodeInfo]) -> None:
    for info in infos:
        if node := state.nodes.get(info.name):
            node.info = info


def see_pods(ledgers: Ledgers, infos: list[PodInfo], at: Mark, complete: bool, cache: bool) -> None:
    """`complete` says that the time is known, so that a pod's absence or end means something."""
    state, present = ledgers.state, {info.uid: info for info in infos}
    for info in infos:
        known = state.pods.get(info.uid)
        if known is None and not (info.ours and info.live and complete):
            continue
        changed = known.changed if known else Mark(at.seq, info.changed)
        application = state.applications.get(info.application or "")
        unmoved = application.changed if application else None
        pod = ledgers.pod(info.uid, info.application)
        if application and unmoved:
            application.changed = unmoved
        pod.changed, pod.name, pod.info = changed, info.name, info
        pod.group = pod.group or info.group
        pod.placeholder = pod.placeholder or info.placeholder
        if not info.live:
            pod.missing_at = pod.missing_at or (at if complete else None)
        else:
            pod.seen_at, pod.missing_at = at, None
    if not complete:
        return
    # `kubectl get pods` lists one namespace unless told otherwise, and may be older than the dump beside it.
    namespaces = {info.name.partition("/")[0] for info in infos}
    newest = max((info.changed for info in infos), default=0)
    for pod in state.pods.values():
        if pod.uid in present or pod.ended_at or (pod.added_at and moved_since(pod.added_at, at)):
            continue
        if cache or (pod.info and pod.info.created < newest and pod.label.partition("/")[0] in namespaces):
            pod.missing_at = pod.missing_at or at
            state.touched_pods[pod.uid] = None


def moved_since(change: Mark, observation: Mark) -> bool:
    return change.time >= observation.time - _LOG_LAG


def follows_dump(state: State, event: e.Event) -> bool:
    """The timeline puts undated evidence directly after the dump that it was collected with."""
    return (
        state.snapshot_seq in (event.seq - 1, event.seq)
        and state.dump_at is not None
        and event.time <= state.clock + 30 * SECOND
    )


@applies(e.PodsListed, e.NodesListed, e.HealthChecked, e.StacksDumped)
def companion(ledgers: Ledgers, event: e.PodsListed | e.NodesListed | e.HealthChecked | e.StacksDumped) -> None:
    state = ledgers.state
    paired = event.origin == "snapshot" and follows_dump(state, event)
    if paired:
        state.snapshot_seq = event.seq
    if isinstance(event, e.NodesListed):
        see_nodes(state, event.nodes)
    elif isinstance(event, e.PodsListed):
        at = Mark(event.seq, state.dump_at.time if paired and state.dump_at else event.time)
        see_pods(ledgers, event.pods, at, complete=paired and not event.partial, cache=False)
