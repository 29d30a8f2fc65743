"""One pod, application, node or queue under all of its names, and the events about it."""

import difflib
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.timeline.ordered_events import OrderedEvents
from ykreplay.replay.history.queue_events import events_in_queue

_MIN_PREFIX = 4
_MAX_BINDINGS = 2000
_FRAME = (e.ProcessStarted, e.ProcessStopped, e.ProcessCrashed)
_SWAP = (e.ReplacementConfirmed, e.PlaceholderReplaced, e.ReplacementReversed)
_WITH_UID = (e.PodAdded, e.TaskMoved, e.AskAdded, e.AllocationRecovered, e.AskWaiting, e.Allocated, e.KubernetesEvent)
_DROPS = (e.AskRemoved, e.ApplicationRemoved, e.ApplicationLeftQueue)
_ANSWERS = (e.AskRemoved, e.Allocated, e.ReplacementStarted)
_SNAPSHOTS = (e.DumpTaken, e.PodsListed)


@dataclass
class Focus:
    ordered: OrderedEvents
    label: str
    pods: set[str] = field(default_factory=set)  # every name of every pod in focus
    applications: set[str] = field(default_factory=set)
    nodes: set[str] = field(default_factory=set)
    queue: str | None = None
    uids: list[str] = field(default_factory=list)  # of the pods that the identifier itself names, oldest first
    snapshots: list[e.Event] = field(default_factory=list)  # where only a dump or a list has the name

    @cached_property
    def events(self) -> list[e.Event]:
        if self.queue is not None:
            return list(events_in_queue(self.ordered, self.queue))
        found = naming(self.ordered, self.pods | self.applications | self.nodes, self._is_about)
        # The line that completes a replacement names only the placeholder.
        partners = {event.peer for event in found if type(event) is e.ReplacementStarted and event.peer} - self.pods
        found += naming(self.ordered, partners, lambda event: event.pod in partners and isinstance(event, _SWAP))
        if self.nodes:
            found += list(filter(None, map(self._resize_after, found)))
        return in_order(found, self._dropping(found), self.snapshots)

    def _dropping(self, found: list[e.Event]) -> list[e.Event]:
        """The line that drops all asks of an application names none of their pods."""
        asks = {event.pod: event for event in found if type(event) is e.AskAdded and event.pod in self.uids}
        owners = {ask.application for ask in asks.values() if ask.application} - self.applications
        if not owners:
            return []
        drops = naming(
            self.ordered,
            owners,
            lambda other: isinstance(other, _DROPS) and not other.pod and other.application in owners,
        )
        dropping = []
        for uid, ask in asks.items():
            ends: list[e.Event] = [other for other in found if other.pod == uid and isinstance(other, _ANSWERS)]
            ends += [drop for drop in drops if drop.application == ask.application]
            dropping += [end for end in in_order(ends) if end.seq > ask.seq][:1]
        return dropping

    def story(self) -> list[e.Event]:
        """Its events, with the starts and ends of the process, which cut across everything."""
        return in_order(self.events, self.ordered.of_kind(*_FRAME))

    def _is_about(self, event: e.Event) -> bool:
        """A name counts only where there is no UID, since a later pod can have the same name."""
        of_pod = (event.pod or event.alias) in self.pods or event.peer in self.pods
        return of_pod or event.application in self.applications or event.node in self.nodes

    def _resize_after(self, event: e.Event) -> e.Event | None:
        if not isinstance(event, e.NodeAdded | e.NodeResized) or event.capacity is not None:
            return None
        return next(
            (other for other in self.ordered.between(event.seq, event.seq + 10) if type(other) is e.ClusterResized),
            None,
        )


def in_order(*lists: Iterable[e.Event]) -> list[e.Event]:
    """Each event once."""
    by_position = {event.seq: event for events in lists for event in events}
    return [by_position[seq] for seq in sorted(by_position)]


def naming(ordered: OrderedEvents, names: Collection[str], wanted: Callable[[e.Event], bool]) -> list[e.Event]:
    """The wanted events of those batches that have one of the names."""
    if not names:
        return []
    found: list[e.Event] = []
    for batch in ordered.batches_among(ordered.log.batches_naming(names)):
        found += ordered.placed(batch, [row for row, event in enumerate(ordered.log.read(batch)) if wanted(event)])
    return sorted(found, key=lambda event: event.seq)


def find_focus(ordered: OrderedEvents, queues: list[str], identifier: str) -> Focus:
    identifier = identifier.strip()
    if identifier in queues:
        return Focus(ordered, identifier, queue=identifier)
    similar = ordered.log.names_like(identifier) if identifier and identifier.isprintable() else []
    focus = Focus(ordered, identifier)
    names = {name for name in similar if _is_called(name, identifier)}
    if not names:
        known = _from_snapshots(focus, identifier)
        names = set(focus.uids)
        if not focus.snapshots:
            names = _by_prefix(identifier, similar) or _bound_as(ordered, identifier)
        if not focus.snapshots and not names:
            raise UsageError(_not_found(ordered, identifier, [*queues, *known]))
    _add_names(focus, names)
    return focus


def _bound_as(ordered: OrderedEvents, name: str) -> set[str]:
    """The UIDs of pods with this name. In a log without the tasks' steps, only the line of its binding has that."""
    if "TaskMoved" in ordered.kinds():
        return set()
    bindings = ordered.of_kind(e.BindStarted)[-_MAX_BINDINGS:]
    return {event.pod for event in bindings if event.pod and f'"podName": "{name}"' in ordered.line_of(event)}


def _is_called(name: str | None, identifier: str) -> bool:
    return name is not None and identifier in (name, name.rpartition("/")[2])


def _is_uid_prefix(identifier: str, uid: str) -> bool:
    return len(identifier) >= _MIN_PREFIX and uid.startswith(identifier) and len(uid) == 36 and uid.count("-") == 4


def _by_prefix(identifier: str, similar: list[str]) -> set[str]:
    uids = {name for name in similar if _is_uid_prefix(identifier, name)}
    if len(uids) > 1:
        raise UsageError(f"{identifier} is the start of several UIDs: {', '.join(sorted(uids)[:4])}")
    return uids


def _add_names(focus: Focus, names: set[str]) -> None:
    """An event that has a pod's UID and its alias ties the two together."""
    ordered, own = focus.ordered, set(focus.uids)
    for event in naming(
        ordered,
        names,
        lambda other: not names.isdisjoint((other.pod, other.alias, other.peer, other.application, other.node)),
    ):
        if event.application in names:
            focus.applications.add(event.application)
            focus.pods.update(filter(None, (event.pod, event.alias)))
        if event.node in names:
            focus.nodes.add(event.node)
            if isinstance(event, e.Allocated | e.BindStarted):
                focus.pods.update(filter(None, (event.pod, event.alias)))
        if event.pod in names or event.alias in names:
            own.update(filter(None, (event.pod, event.alias)))
        elif event.peer in names:
            own.add(event.peer)
    uids = list(focus.uids)
    # A name leads to its UIDs and a UID to its allocation ids, but a UID not to others that once had its name.
    keys = {name for name in own if "/" not in name}
    for event in naming(ordered, keys, lambda other: other.pod in keys or other.alias in keys):
        own.update(filter(None, (event.pod, event.alias)))
        if event.pod and isinstance(event, _WITH_UID):
            uids.append(event.pod)
    focus.pods |= own
    focus.uids = list(dict.fromkeys(uids)) or sorted(keys - names or keys)[:1]


def _from_snapshots(focus: Focus, identifier: str) -> list[str]:
    """What a dump or a list holds is not indexed. Returns every name in them."""
    known: list[str] = []
    for event in focus.ordered.of_kind(*_SNAPSHOTS):
        dump = event if isinstance(event, e.DumpTaken) else e.DumpTaken(cached_pods=getattr(event, "pods", []))
        claims = [claim for found in dump.applications or [] for claim in (*found.asks, *found.allocations)]
        claims += [claim for node in dump.nodes or [] for claim in node.allocations]
        pods = {pod.uid: pod.name or "" for pod in claims} | {pod.uid: pod.name for pod in dump.cached_pods or []}
        applications, nodes = {found.id for found in dump.applications or []}, {node.name for node in dump.nodes or []}
        uids = [uid for uid, name in pods.items() if _is_called(name, identifier) or _is_uid_prefix(identifier, uid)]
        focus.uids += [uid for uid in uids if uid not in focus.uids]
        focus.applications |= applications & {identifier}
        focus.nodes |= nodes & {identifier}
        if uids or identifier in applications | nodes:
            focus.snapshots.append(event)
        known += [*(name.rpartition("/")[2] for name in pods.values()), *applications, *nodes]
    return known


def _not_found(ordered: OrderedEvents, identifier: str, known: list[str]) -> str:
    start = identifier.rpartition("/")[2][:2]
    indexed = ordered.log.names_like(start, 2000) if start.isprintable() else []
    candidates = {*known[:20_000], *indexed, *(name.rpartition("/")[2] for name in indexed)}
    close = difflib.get_close_matches(identifier, sorted(candidates), 3)
    hint = f"; did you mean {', '.join(close)}?" if close else ""
    return f"no pod, application, node or queue is called {identifier!r}{hint}"
