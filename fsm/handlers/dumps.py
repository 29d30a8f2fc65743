"""Taking in a state dump.

A dump is the scheduler's own word, so it wins wherever the thing stood still while it was written. That the log said
otherwise proves no lost line, since a bug or a race would look the same.
"""

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.observations import Claim, DumpedApplication, DumpedNode, DumpedQueue
from ykreplay.eventstore.model.resources import Resource, fits, minus, total, without_zeros
from ykreplay.eventstore.model.shortages import is_only_about_selection
from ykreplay.eventstore.model.times import MILLISECOND, MINUTE, SECOND
from ykreplay.fsm.handlers.lists import see_cache, see_nodes
from ykreplay.fsm.handlers.quiet import see_levels
from ykreplay.fsm.handlers.registry import applies
from ykreplay.fsm.handlers.runs import begin_run, begins_run, lose_sight_of_shim, name_release
from ykreplay.fsm.history import SettingsHistory
from ykreplay.fsm.ledgers import Ledgers
from ykreplay.fsm.moves import enter
from ykreplay.fsm.state import (
    LOG_LAG,
    NEVER,
    Application,
    ForeignPod,
    GivenConfiguration,
    Mark,
    Node,
    Phase,
    Pod,
    State,
)
from ykreplay.fsm.tables import Core

_TELLING_CAUSES = ("pod-unknown", "no-victims", "predicate", "user", "queue", "back-off")  # the most telling first


def is_watched(state: State, dump: e.DumpTaken) -> bool:
    """Whether a log covers the dump. It then has at least the line which says that the dump was requested."""
    coarseness = state.log_lag - LOG_LAG
    return bool(state.run and dump.time and state.log_time + coarseness >= dump.time - 2 * MILLISECOND)


def is_whole(dump: e.DumpTaken) -> bool:
    """Whether what it does not list is seen to be absent."""
    return not (dump.partial or dump.unregistered or dump.books_unread)


@applies(e.DumpRequested)
def dump_requested(ledgers: Ledgers, event: e.DumpRequested) -> None:
    """A busy scheduler writes this line well after the time that its dump gives."""
    ledgers.state.unlogged_dump = None


@applies(e.DumpTaken)
def dump_taken(ledgers: Ledgers, dump: e.DumpTaken) -> None:
    # A fragment has no time, so it can only stand for itself.
    if dump.partial and ledgers.state.log_time:
        for dumped in dump.queues or []:  # but a maximum changes seldom
            if (queue := ledgers.state.queues.get(dumped.path)) and queue.maximum is None:
                queue.maximum, queue.settings_at = dumped.settings.maximum, Mark(dump.seq, 0)
        return
    if begins_run(ledgers.state, dump):
        begin_run(ledgers, seen_from_start=False)
    state = ledgers.state
    watched = is_watched(state, dump)
    if state.release_basis in ("", "inferred"):
        name_release(state, dump.release)
    if state.started_at is None and dump.started:
        state.started_at = Mark(dump.seq, dump.started)
    if dump.configuration and (state.given.configurations or state.given.workloads):
        state.given.dumped = GivenConfiguration(dump.configuration, ledgers.now)
    if dump.plugin_mode is not None:
        state.plugin_mode = dump.plugin_mode
    if state.log_time:
        see_levels(state, dump)
    if not watched:
        # Until the shim has registered, it takes no part in a dump and writes no line.
        state.unlogged_dump = ledgers.now if state.log_time and not dump.unregistered else None
        lose_sight_of_shim(state)
        state.clock = max(state.clock, dump.time)
    _DumpMerger(ledgers, dump, watched).run()
    if is_whole(dump):
        state.dump_at, state.snapshot_seq = ledgers.now, dump.seq


class _DumpMerger:
    """Corrects the state by one dump, leaving alone whatever was moving while the dump was written."""

    def __init__(self, ledgers: Ledgers, dump: e.DumpTaken, watched: bool) -> None:
        self.ledgers, self.state, self.dump, self.watched = ledgers, ledgers.state, dump, watched
        state = self.state
        # Taken first, because merging marks everything as changed.
        self.changes = {uid: pod.changed for uid, pod in state.pods.items()}
        self.application_changes = {name: application.changed for name, application in state.applications.items()}
        self.node_changes = {name: (node.changed, node.roomier) for name, node in state.nodes.items()}
        self.queue_changes = {path: (queue.changed, queue.roomier) for path, queue in state.queues.items()}
        self.was_whole = watched and state.whole
        self.listed: set[str] = set()
        self.disturbed: set[str | None] = set()  # the nodes and queues of pods that the dump corrected

    def _moving(self, changed: int) -> bool:
        return self.watched and self.state.moved_near(self.dump.time, changed)

    def _pod_moving(self, key: str | None) -> bool:
        return self._moving(self.changes.get(key or "", NEVER).time)

    def _application_moving(self, name: str) -> bool:
        return self._moving(self.application_changes.get(name, NEVER).time)

    def _node_moving(self, name: str) -> bool:
        return self._moving(self.node_changes.get(name, (NEVER, 0))[0].time)

    def _contradicts_log(self, believed: Mark | None) -> bool:
        """Whether the log was in a position to know what the dump corrects."""
        return self.was_whole or (self.watched and believed is not None and believed.seq >= self.state.known_since.seq)

    def _correct(self, pod: Pod) -> bool:
        """Marks a pod as corrected if the log knew otherwise, and says whether it did."""
        if not self._contradicts_log(pod.phase_at):
            return False
        self.disturbed |= {pod.on_node, pod.in_queue}
        pod.corrected_at, pod.lines = self.ledgers.now, 0
        if application := self.state.application_of(pod):
            application.corrected_at = self.ledgers.now
        return True

    def run(self) -> None:
        dump, state = self.dump, self.state
        on_nodes = {claim.uid: node.name for node in dump.nodes or [] for claim in node.allocations}
        for node in dump.nodes or []:
            for claim in node.allocations:
                self._join_stand_in(claim)
        for application in dump.applications or []:
            if application.state not in Core.ended:
                self._application(application, on_nodes)
            elif application.state == Core.REJECTED and not state.log_time:
                self._rejected(application)
        for node in dump.nodes or []:
            self._node(node)
        if is_whole(dump):
            self._drop_pods()
            self._drop_applications_and_nodes()
        for node in dump.nodes or []:
            self._node_totals(node)
        self._queues(dump.queues or [])
        see_nodes(state, dump.cached_nodes or [])
        self._restore_marks()
        if dump.cached_pods is not None and not dump.unregistered:
            # The shim fills its cache as it recovers.
            see_cache(self.ledgers, dump.cached_pods, is_whole(dump) and not state.recovering)
        state.whole = state.whole or is_whole(dump)

    def _join_stand_in(self, claim: Claim) -> None:
        """Gives a pod what the log has said of its allocation id, so that later lines with that id reach the pod.

        Up to 1.4 some lines name only the id. A log that began after the allocation took it for a pod of its own.
        """
        state = self.state
        stand_in = state.pods.get(claim.allocation_id or "")
        if stand_in is None or stand_in.uid == claim.uid or stand_in.released or stand_in.phase or stand_in.on_node:
            return
        pod = self.ledgers.pod(claim.uid, claim.application)
        pod.partner, pod.replacing_at = pod.partner or stand_in.partner, pod.replacing_at or stand_in.replacing_at
        pod.confirmed_at = pod.confirmed_at or stand_in.confirmed_at
        pod.termination = pod.termination or stand_in.termination
        pod.release_asked_at = pod.release_asked_at or stand_in.release_asked_at
        pod.victim_at = pod.victim_at or stand_in.victim_at
        if partner := state.pods.get(stand_in.partner or ""):
            partner.partner = pod.uid
        if application := state.application_of(stand_in):
            application.pods.pop(stand_in.uid, None)
        del state.pods[stand_in.uid]
        self.changes.pop(stand_in.uid, None)

    def _restore_marks(self) -> None:
        """Being in a dump is no change, so whatever it did not correct keeps the time of its last one."""
        state, now = self.state, self.ledgers.now
        for uid, pod in state.pods.items():
            if pod.corrected_at != now:
                pod.changed = self.changes.get(uid) or Mark(now.seq, pod.phase_at.time if pod.phase_at else 0)
        for name, application in state.applications.items():
            if application.corrected_at != now:
                entered = application.state_at.time if application.state_at else 0
                application.changed = self.application_changes.get(name) or Mark(now.seq, entered)
        for name, node in state.nodes.items():
            if name not in self.disturbed:
                node.changed, node.roomier = self.node_changes.get(name, (Mark(now.seq, 0), 0))
        for path, queue in state.queues.items():
            if path not in self.disturbed:
                queue.changed, queue.roomier = self.queue_changes.get(path, (0, 0))

    def _application(self, dumped: DumpedApplication, on_nodes: dict[str, str]) -> None:
        application = self.ledgers.application(dumped.id)
        if not self._application_moving(dumped.id) or application.state is None:
            if dumped.state and application.state != dumped.state:
                enter(self.ledgers, application, dumped.state, self._correct_application(application, dumped.since))
            application.in_core = True
        application.whole = True
        application.user, application.user_groups = dumped.user, dumped.user_groups
        self.ledgers.set_queue(application, dumped.queue)
        for claim in dumped.asks:
            take_refusal(self._claim(claim, dumped.id, "pending", None), claim, self.dump)
        for claim in dumped.allocations:
            node = claim.node if self.dump.nodes is None else on_nodes.get(claim.uid)
            self._claim(claim, dumped.id, "allocated", node)

    def _correct_application(self, application: Application, since: int = 0) -> Mark:
        changed = self.application_changes.get(application.id, self.state.known_since)
        if self._moving(changed.time) or not self._contradicts_log(application.state_at):
            return Mark(self.dump.seq, since)
        application.corrected_at = self.ledgers.now
        return self.ledgers.now

    def _rejected(self, dumped: DumpedApplication) -> None:
        if not (application := self.ledgers.application(dumped.id)).alive and application.state != Core.REJECTED:
            enter(self.ledgers, application, Core.REJECTED, Mark(self.dump.seq, dumped.since))
            application.rejection = dumped.rejection or ""

    def _describe(self, claim: Claim, application: str | None) -> Pod:
        self.listed.add(claim.uid)
        pod = self.ledgers.pod(claim.uid, application)
        pod.name, pod.group = pod.name or claim.name, pod.group or claim.group
        pod.placeholder, pod.required_node, pod.priority = claim.placeholder, claim.required_node, claim.priority
        self.ledgers.name_allocation(pod, claim.allocation_id)
        if pod.resource is None or not self._pod_moving(pod.uid):
            self.ledgers.set_size(pod, claim.resource)
        return pod

    def _claim(self, claim: Claim, application: str | None, phase: Phase, on_node: str | None) -> Pod:
        ledgers, pod = self.ledgers, self._describe(claim, application)
        # Up to 1.4 a release names only the allocation id, which a log that began later cannot tie to the pod.
        released = any(self._pod_moving(key) and self.state.pods[key].released for key in _keys(claim))
        is_log_ahead = pod.phase_at is not None or (phase == "pending" and pod.unseen_ask_removed)
        if released or (is_log_ahead and self._pod_moving(pod.uid)):
            if pod.phase == phase == "allocated" and not released:
                ledgers.charge_queue(pod)
                if pod.node is None:
                    pod.node = claim.node
                    ledgers.charge_node(pod, on_node)
            return pod
        if pod.phase != phase:
            since = Mark(self.dump.seq, claim.since)
            if not self._pod_moving(pod.uid) and self._correct(pod):
                since = Mark(self.dump.seq, max(claim.since, self.changes.get(pod.uid, NEVER).time))
            ledgers.set_phase(pod, phase)
            pod.phase_at, pod.placed_at = since, pod.placed_at and Mark(self.dump.seq, 0)
        if phase == "pending":
            pod.asked_at = pod.asked_at or Mark(self.dump.seq, claim.since)
            ledgers.credit_queue(pod)
        else:
            pod.node, pod.released = claim.node, False
            ledgers.charge_queue(pod)
        if on_node is None:
            ledgers.credit_node(pod)
        ledgers.charge_node(pod, on_node)
        return pod

    def _node(self, dumped: DumpedNode) -> None:
        ledgers, state = self.ledgers, self.state
        if dumped.name not in state.nodes and self._moving(state.node_removed_time):
            return
        node = ledgers.node(dumped.name)
        still = not self._node_moving(node.name)
        node.in_core = True
        if still or node.capacity is None:
            node.capacity = dumped.capacity
        if still or node.schedulable is None:
            node.schedulable = dumped.schedulable
        for claim in dumped.allocations:
            if claim.uid in self.listed or any(map(self._pod_moving, _keys(claim))):
                continue
            if self.dump.applications is None:
                self._claim(claim, claim.application, "allocated", node.name)
            else:
                self._only_on_node(claim, node.name)
        if still:
            self._reservations(node, dumped)

    def _reservations(self, node: Node, dumped: DumpedNode) -> None:
        pods = self.state.pods
        for uid in [uid for uid in node.reservations if uid not in dumped.reservations]:
            self.ledgers.unreserve(pods[uid])
        for pod in filter(None, map(pods.get, dumped.reservations)):
            if pod.phase == "pending" and pod.reserved is None:
                self.ledgers.reserve(pod, node.name, self.ledgers.now)

    def _only_on_node(self, claim: Claim, node: str) -> None:
        """Takes in a pod that no application lists: an orphan, or one that is replacing a placeholder elsewhere."""
        pod = self._describe(claim, claim.application)
        if pod.phase != "replacing" and (pod.phase or pod.on_node != node):
            self.ledgers.set_phase(pod, "replacing" if claim.replaces else None)
        self.ledgers.charge_node(pod, node)

    def _drop_pods(self) -> None:
        leaking = _leaking_queues(self.dump)
        for pod in list(self.state.pods.values()):
            if pod.task_at and not self.was_whole and pod.task_at.seq < self.state.known_since.seq:
                pod.task = pod.task_at = None
            if pod.uid in self.listed or self._pod_moving(pod.uid):
                continue
            # A dump lists neither a replacement in flight nor what only a queue's total still holds.
            in_flight = pod.phase == "replacing" and (pod.partner in self.listed or self.was_whole)
            leaked = pod.phase is None and pod.on_node is None and pod.in_queue in leaking
            if (pod.phase or pod.on_node or pod.in_queue) and not in_flight and not leaked:
                since = self.ledgers.now if self._correct(pod) else Mark(self.dump.seq, 0)
                self.ledgers.release(self.ledgers.pod(pod.uid))
                pod.phase_at = since

    def _drop_applications_and_nodes(self) -> None:
        state, dumped = self.state, self.dump.applications or []
        live = {one.id for one in dumped if one.state not in Core.ended}
        ended = {one.id: one for one in dumped if one.state in Core.ended}
        for name, application in state.applications.items():
            if application.alive and name not in live and not self._application_moving(name):
                found = ended.get(name)
                since = self._correct_application(self.ledgers.application(name), found.since if found else 0)
                application.in_core, application.state = False, None
                if found and found.state:
                    enter(self.ledgers, application, found.state, since)
        present = {node.name for node in self.dump.nodes or []}
        for name, (changed, _) in self.node_changes.items():
            # The shim can count a foreign pod on a node that the core does not have yet.
            if (
                name not in present
                and not self._moving(changed.time)
                and (state.nodes[name].in_core or not self.was_whole)
            ):
                self.ledgers.hand_out_node(state.nodes.pop(name), "removed")

    def _node_totals(self, dumped: DumpedNode) -> None:
        node = self.state.nodes.get(dumped.name)
        if node is None or self._node_moving(dumped.name):
            return
        if node.occupied != dumped.occupied or not node.occupied_known:
            if node.occupied_known and self.watched:
                node.corrected_at, node.uncounted, node.uncharged = self.ledgers.now, {}, {}
                self.disturbed.add(node.name)
            node.foreign = {claim.uid: ForeignPod(claim.resource, self.ledgers.now) for claim in dumped.foreign}
        node.allocated, node.occupied = dict(dumped.allocated), dict(dumped.occupied)
        node.whole = node.occupied_known = True
        self.ledgers.hand_out_node(node)

    def _queues(self, queues: list[DumpedQueue]) -> None:
        state = self.state
        still = not any(self._moving(changed) for changed, _ in self.queue_changes.values())
        below: dict[str, list[DumpedQueue]] = {}
        for dumped in queues:
            below.setdefault(dumped.path.rpartition(".")[0], []).append(dumped)
        reloaded = self._moving((state.configured_at or NEVER).time)
        if queues and not reloaded:
            settings = {dumped.path: dumped.settings for dumped in queues}
            self.ledgers.hand_out_settings(SettingsHistory("dump", self.ledgers.now, settings, self.dump.partition))
        for dumped in queues:
            queue = self.ledgers.queue(dumped.path)
            if not reloaded:
                queue.settings, queue.maximum = dumped.settings, dumped.settings.maximum
                queue.settings_at = self.ledgers.now
            if still:
                children = below.get(dumped.path, [])
                queue.allocated = _own(dumped.allocated, [child.allocated for child in children])
                queue.pending = _own(dumped.pending, [child.pending for child in children])
            if self.dump.partial and not self.dump.books_unread:
                queue.stated = {"allocated": dumped.allocated, "pending": dumped.pending}
            if dumped.path == "root":
                state.capacity = without_zeros(dumped.settings.maximum)
        if still and is_whole(self.dump):
            paths = {dumped.path for dumped in queues}
            state.queues = {path: queue for path, queue in state.queues.items() if path in paths}
        self.ledgers.state.below.clear()
        state.capacity_doubted = state.capacity_doubted and self.dump.nodes is None


def take_refusal(pod: Pod, claim: Claim, dump: e.DumpTaken) -> None:
    """Takes the reason why an ask waits. An ask is tried many times a second, so an old reason does not hold."""
    latest = max((refusal.time for refusal in claim.refusals), default=0)
    current = [r for r in claim.refusals if r.cause in _TELLING_CAUSES and r.time > latest - 5 * SECOND]
    if current and not 0 < latest < dump.time - MINUTE:
        best = min(current, key=lambda one: (_TELLING_CAUSES.index(one.cause), is_only_about_selection(one.reason)))
        pod.refusal, pod.refusal_cause, pod.refused_at = best.reason, best.cause, Mark(dump.seq, best.time)
    elif pod.refused_at and pod.refused_at.time < dump.time - MINUTE:
        pod.refusal, pod.refusal_cause, pod.refused_at = "", "", None


def _keys(claim: Claim) -> list[str]:
    return [claim.uid, claim.allocation_id] if claim.allocation_id else [claim.uid]


def _own(whole: Resource, children: list[Resource]) -> Resource:
    return minus(whole, total(*children))


def _leaking_queues(dump: e.DumpTaken) -> set[str]:
    """The queues with more allocated than their applications and children hold."""
    held: dict[str | None, list[Resource]] = {}
    for application in dump.applications or []:
        held.setdefault(application.queue, []).extend(
            c.resource for c in application.allocations if application.state not in Core.ended
        )
    for queue in dump.queues or []:
        held.setdefault(queue.path.rpartition(".")[0], []).append(queue.allocated)
    return {queue.path for queue in dump.queues or [] if not fits(queue.allocated, total(*held.get(queue.path, [])))}
