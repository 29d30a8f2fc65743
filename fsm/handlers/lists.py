"""What Kubernetes has: pods and nodes from a list, or from the shim's cache in a dump.

The cache is as of its dump. A list was taken at some time after the newest one inside it, and no more is known.
"""

from msgspec.structs import replace

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.observations import NodeInfo, PodInfo
from ykreplay.eventstore.model.times import SECOND
from ykreplay.fsm.handlers.registry import applies
from ykreplay.fsm.ledgers import Ledgers
from ykreplay.fsm.moves import set_task
from ykreplay.fsm.state import Mark, Pod, State
from ykreplay.fsm.tables import Task

_NOT_CACHED = (
    "init_containers",
    "complete",
    "tolerations",
    "claims",
    "pod_rules",
    "deleted",
    "resource",
    "other_sizes",
    "controller",
)
_FILTERED_SHARE = 0.2  # a list that lacks more of the pods that are known was made with a selector


def see_nodes(state: State, infos: list[NodeInfo], after_dump: bool = False) -> None:
    for info in infos:
        if node := state.nodes.get(info.name):
            cached = node.cached or node.info
            node.cached = cached if after_dump and cached != info else None
            node.info = info


def _see(ledgers: Ledgers, info: PodInfo, at: Mark, may_add: bool) -> Pod | None:
    """Adds what Kubernetes says of a pod to its record. None for a pod that has no record and gets none."""
    state = ledgers.state
    known = state.pods.get(info.uid)
    if known is None and not (may_add and info.live and info.is_ours(state.releases, state.plugin_mode)):
        return None
    # Being seen is no change.
    changed = known.changed if known else Mark(at.seq, info.changed)
    application = state.applications.get(info.application or "")
    unmoved = application.changed if application else None
    pod = ledgers.pod(info.uid, info.application)
    if application and unmoved:
        application.changed = unmoved
    if pod.info and pod.info.complete and not info.complete:
        info = replace(info, **{name: getattr(pod.info, name) for name in _NOT_CACHED})
    pod.changed, pod.name, pod.info = changed, info.name, info
    pod.listed_at = Mark(at.seq, max(at.time, state.clock))
    pod.group, pod.placeholder = pod.group or info.group, pod.placeholder or info.placeholder
    pod.priority = info.priority if pod.priority is None else pod.priority
    if info.live and not (pod.seen_at and pod.seen_at.time > at.time):
        pod.seen_at = at
    return pod


def _miss(state: State, pod: Pod, at: Mark, by_list: bool) -> None:
    """Notes that a snapshot which should have had the pod alive does not."""
    if pod.missing_at is None or (pod.missing_by_list and not by_list):
        pod.missing_at, pod.missing_by_list = at, by_list
        state.touched_pods[pod.uid] = None
        # What was blamed on it while it counted as alive has lost its ground.
        if pod.task is not None and not pod.ended_at:
            pod.corrected_at = at


def see_cache(ledgers: Ledgers, infos: list[PodInfo], whole: bool) -> None:
    """Takes in the shim's cache of pods. If it is `whole`, a pod that it lacks is gone."""
    state, at = ledgers.state, ledgers.now
    alive = set()
    for info in infos:
        if (pod := _see(ledgers, info, at, may_add=whole)) and info.live:
            alive.add(pod.uid)
            if not pod.missing_by_list:
                pod.missing_at = None
            if info.phase == "Running" and pod.phase == "allocated" and pod.task in (Task.SCHEDULING, Task.ALLOCATED):
                _bound_unlogged(ledgers, pod)
    if not whole:
        return
    for pod in state.pods.values():
        just_added = pod.added_at is not None and state.moved_near(at.time, pod.added_at.time)
        if pod.uid not in alive and not pod.ended_at and not just_added:
            _miss(state, pod, at, by_list=False)


def _bound_unlogged(ledgers: Ledgers, pod: Pod) -> None:
    """A pod that runs was bound, though the log does not say so."""
    state = ledgers.state
    if not state.moved_near(ledgers.now.time, pod.changed.time) and not pod.recovered:
        set_task(ledgers, pod, Task.BOUND)
        pod.corrected_at = ledgers.now


def _see_list(ledgers: Ledgers, listed: e.PodsListed, paired: bool) -> None:
    state, at = ledgers.state, Mark(listed.seq, listed.time)
    dumped = Mark(listed.seq, state.dump_at.time) if paired and state.dump_at else None
    for info in listed.pods:
        pod = _see(ledgers, info, at, may_add=paired)
        if pod and dumped and not info.live:
            _miss(state, pod, dumped, by_list=True)
        elif pod and info.live and pod.missing_by_list and pod.missing_at:
            pod.missing_at, pod.corrected_at = None, at
    if dumped is None or listed.partial:
        return
    # `kubectl get pods` lists one namespace unless told otherwise, and may be older than the dump beside it.
    present, namespaces = {info.uid for info in listed.pods}, {info.name.partition("/")[0] for info in listed.pods}
    expected = [
        pod
        for pod in state.pods.values()
        if pod.info and not pod.gone and pod.info.created < listed.time and pod.label.partition("/")[0] in namespaces
    ]
    phases = {"", *(info.phase for info in listed.pods)}  # it may also have been asked for one phase
    absent = [pod for pod in expected if pod.uid not in present and pod.info and pod.info.phase in phases]
    if len(absent) <= max(1, _FILTERED_SHARE * len(expected)):
        for pod in absent:
            _miss(state, pod, dumped, by_list=True)


def accompany_dump(state: State, event: e.Event) -> bool:
    """Notes whether it was collected with the last dump. The timeline puts undated evidence directly after that."""
    follows = state.dump_at is not None and state.snapshot_seq in (event.seq - 1, event.seq)
    if event.origin != "snapshot" or not follows or event.time > state.clock + 30 * SECOND:
        return False
    state.snapshot_seq = event.seq
    return True


@applies(e.PodsListed, e.NodesListed, e.HealthChecked, e.StacksDumped)
def companion(ledgers: Ledgers, event: e.PodsListed | e.NodesListed | e.HealthChecked | e.StacksDumped) -> None:
    state = ledgers.state
    paired = accompany_dump(state, event)
    if isinstance(event, e.NodesListed):
        see_nodes(state, event.nodes, after_dump=paired)
    elif isinstance(event, e.PodsListed):
        _see_list(ledgers, event, paired)
