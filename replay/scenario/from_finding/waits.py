"""Makes a pod wait where it waited: behind a missing node label, or else behind the pods that held its room."""

from dataclasses import dataclass
from math import inf

from msgspec.structs import replace

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.times import SECOND
from ykreplay.fsm.history import PodHistory
from ykreplay.replay.history.positions import at_time
from ykreplay.replay.incident import Incident
from ykreplay.replay.scenario.format import steps as s
from ykreplay.replay.scenario.format.workload import ApplicationSpec, PodSpec, TaskGroupSpec
from ykreplay.replay.scenario.from_finding.cast import Cast, by_steps_only
from ykreplay.replay.scenario.from_finding.script import Action, Milestone, Script
from ykreplay.replay.scenario.from_incident.extract import Extracted
from ykreplay.replay.scenario.from_incident.lives import bare

_OF_WAITING = (e.AskWaiting, e.Reserved, e.Preempted)


@dataclass
class LabelGate:
    """Labels that the nodes lack until the step that adds them."""

    labels: dict[str, str]
    nodes: set[str]
    opens: Action | None


class WaitStaging:
    def __init__(self, incident: Incident, cast: Cast, extracted: Extracted, script: Script) -> None:
        self._incident, self._cast, self._extracted, self._script = incident, cast, extracted, script
        self._specs = {pod.name: (pod, home) for home in extracted.scenario.applications for pod in home.pods}
        self.holders: dict[str, PodSpec] = {}  # by UID
        self.gates: list[LabelGate] = []
        self.for_room = False  # some pod waits for room, so all that takes room matters
        # Decided first, as the steps of one pod's stand-ins would make the next seem to have waited.
        self._waiting = {pod.uid for _, members in self._selector_owners() for pod in members if self._waited(pod)}
        gated = [(owner, members) for owner, members in self._selector_owners() if self._hold_back(members)]
        for owner, members in gated:
            self._gate(owner, members)

    def _selector_owners(self) -> list[tuple[PodSpec | TaskGroupSpec, list[PodHistory]]]:
        """What has a selector of its own, with the pods that stand for it."""
        cast = self._cast
        selector_owners: list[tuple[PodSpec | TaskGroupSpec, list[PodHistory]]] = [
            (pod, [cast.histories[uid]]) for uid, pod in cast.pods.items() if not cast.histories[uid].replacing
        ]
        for home in cast.applications.values():
            for group in home.task_groups:
                uids = [uid for uid, subject in cast.placeholders.items() if subject.covers(home.name, group.name)]
                selector_owners.append((group, [cast.histories[uid] for uid in uids]))
        return selector_owners

    def _waited(self, pod: PodHistory) -> bool:
        """Whether the pod waited long enough to matter: for good, or while something else was done."""
        if pod.asked is None or pod.asked.seq > self._cast.horizon:
            return False
        if any(preemption.peer == pod.uid for preemption in self._cast.preemptions):
            return True
        return pod.placed is None or bool(self._script.between(pod.asked.seq, pod.placed.seq))

    def _hold_back(self, members: list[PodHistory]) -> bool:
        """Brings in the holders, or says that a gate is wanted. A gate cannot let just a part of a group through."""
        cast, waiting = self._cast, [pod for pod in members if pod.uid in self._waiting]
        if not waiting:
            return False
        places = [pod.placed.seq if pod.placed else inf for pod in members]
        first, last = min(places), max(places)
        all_waited = len(waiting) == len(members)
        together = all_waited and not (first < inf == last or self._script.between(first, last))
        cited = {uid for link in cast.links if isinstance(link, _OF_WAITING) for uid in (link.pod, link.peer)}
        is_the_point = first == inf and any(pod.uid in cast.named for pod in waiting)
        is_the_point |= any(pod.uid in cited for pod in waiting)
        if together and not is_the_point:
            return True
        self.for_room = True
        holders = self._holders_of(waiting[-1])
        for uid in holders:
            self._stand_in(cast.histories[uid])
        return all_waited and not (holders or is_the_point)

    def _holders_of(self, pod: PodHistory) -> list[str]:
        assert pod.asked
        incident, cast = self._incident, self._cast
        soon = at_time(incident.ordered, incident.snapshots, pod.asked.time + SECOND // 2)
        ends = [mark.seq - 1 for mark in (pod.placed, pod.ended) if mark]
        seq = max(pod.asked.seq, min([soon, *ends]))
        if preemptions := [found for found in cast.preemptions if found.peer == pod.uid]:
            return self._beside_victims(preemptions[0].seq)
        holders = [holder.uid for holder in incident.why(pod.uid, seq).holders]
        if not holders and pod.uid in cast.named and pod.placed is None:
            # Nothing explains the wait, which may be the fault. Then all that its queue holds may play a part.
            holders = [other.uid for other in cast.histories.values() if other.queue == pod.queue and holds(other, seq)]
        return [uid for uid in holders if uid in cast.histories]

    def _beside_victims(self, seq: int) -> list[str]:
        """The pods on the victims' nodes. A pod preempts only when no node has room, so all are kept."""
        cast = self._cast
        cited = {uid for preemption in cast.preemptions for uid in (preemption.pod, preemption.peer)}
        nodes = {history.node for uid, history in cast.histories.items() if uid in cited}
        return [uid for uid, history in cast.histories.items() if history.node in nodes and holds(history, seq)]

    def _stand_in(self, history: PodHistory) -> None:
        """Adds a plain pod that holds the same room, until the room goes to one of the cast."""
        cast, uid = self._cast, history.uid
        if uid in cast.pods or uid in cast.placeholders or uid in self.holders or not history.placed:
            return
        spec, home = self._specs.get(self._extracted.names.get(uid, ""), (None, None))
        namespace = (history.name or "default/").partition("/")[0]
        pod = (
            replace(by_steps_only(spec), group=None, node=None)
            if spec
            else PodSpec(f"{namespace}/holder-{uid[:8]}", bare(history.resource))
        )
        name = history.application or pod.name
        known = home or ApplicationSpec(name, history.queue or "root.default", history.user or "nobody")
        cast.applications.setdefault(name, replace(known, gang=None, pods=[])).pods.append(pod)
        self.holders[uid] = pod
        asks = [other.asked.seq for uid in (*cast.pods, *cast.placeholders) if (other := cast.histories[uid]).asked]
        place = history.placed.seq - 0.5 if history.placed.time or history.placed.seq < min(asks) else 0
        place = min(place, self._before_preemptors())
        self._script.add(Action(place, history.placed.time, s.CreatePod(pod.name)))
        self._script.milestones.append(Milestone(place + 0.1, history.placed.time, "runs", s.Subject("pod", pod.name)))
        freed = history.released.seq if history.released else inf
        if taken := next(
            (event for event in cast.events if isinstance(event, e.Allocated) and event.seq > freed), None
        ):
            self._script.add(Action(taken.seq - 0.5, taken.time, s.FinishPod(pod.name)))

    def _before_preemptors(self) -> float:
        """A place before the first preemptor, which would just take any room that it found."""
        cast = self._cast
        preemptors = [cast.pods[found.peer].name for found in cast.preemptions if found.peer in cast.pods]
        return min((self._script.creation_of(name) for name in preemptors), default=inf) - 0.2

    def _gate(self, owner: PodSpec | TaskGroupSpec, members: list[PodHistory]) -> None:
        cast = self._cast
        placed = min((pod.placed for pod in members if pod.placed), key=lambda mark: mark.seq, default=None)
        asked = min(pod.asked.seq for pod in members if pod.asked)
        if placed is None and not (owner.selector or self._script.between(asked, cast.horizon)):
            return
        others = {key for other, _ in self._selector_owners() if other is not owner for key in other.selector}
        labels = {key: value for key, value in owner.selector.items() if key not in others}
        if not labels:
            labels = {f"example.com/gate-{len(self.gates) + 1}": "open"}
            owner.selector = owner.selector | labels
            cast.notes.append(f"A missing node label stands in for whatever made {owner.name} wait.")
        opens = None
        if placed and placed.seq <= cast.horizon:
            # A pod that is placed as soon as room is made could already go there.
            last = self._script.between(asked, placed.seq)[-1]
            makes_room = isinstance(last.step, s.FinishPod | s.DeletePod) and placed.time - last.time < SECOND
            opens = Action(
                last.place - 0.1 if makes_room else placed.seq - 0.5, placed.time, s.Wait(), unseen=makes_room
            )
        self.gates.append(LabelGate(labels, {pod.node for pod in members if pod.node}, opens))


def holds(pod: PodHistory, seq: float) -> bool:
    return pod.placed is not None and pod.placed.seq <= seq and (pod.released is None or pod.released.seq > seq)
