"""Following every life through some events, beside a fold of its own."""

import re
from collections.abc import Iterable

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.observations import DumpedApplication, PodInfo
from ykreplay.fsm.fold import Fold
from ykreplay.fsm.state import Mark, Pod
from ykreplay.fsm.tables import Core
from ykreplay.replay.diagnosis.causes import steps
from ykreplay.replay.diagnosis.causes.archive import Archive
from ykreplay.replay.diagnosis.causes.life import NO_BOOKS, Life, LifeStep
from ykreplay.replay.diagnosis.causes.lives import Flood, Lives, LoggedRefusal
from ykreplay.replay.diagnosis.causes.node_steps import OF_FOREIGN_PODS, OF_NODES, NodeSteps
from ykreplay.replay.diagnosis.causes.pod_steps import PodSteps
from ykreplay.replay.diagnosis.drift import Book

_RUNNING = frozenset[Book]({"running"})
_BEGINNINGS = (e.ApplicationAdded, e.ApplicationPlaced)
_SNAPSHOTS = (e.DumpTaken, e.PodsListed, e.NodesListed)
_UID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def follow(events: Iterable[e.Event], archive: Archive | None = None) -> Lives:
    """With an archive, the messages between the events are steps too."""
    follower = _Follower()
    previous: dict[int, e.Event] = {}  # by source
    for event in events:
        if archive is not None and event.origin == "log":
            if earlier := previous.get(event.source):
                for remark in archive.remarks_between(earlier, event):
                    follower.take_notice(remark, line=remark.line)
            previous[event.source] = event
        follower.take(event)
    return follower.lives


class _TellingFold(Fold):
    """A fold that tells which pods an event has touched."""

    def __init__(self) -> None:
        super().__init__()
        self.touched: dict[str, Pod] = {}

    def pod(self, key: str, application: str | None = None) -> Pod:
        pod = super().pod(key, application)
        self.touched[pod.uid] = pod
        return pod


class _Follower:
    def __init__(self) -> None:
        self.lives, self._fold = Lives(), _TellingFold()
        self._begin_run()

    def _begin_run(self) -> None:
        state = self._state = self._fold.state
        self.lives.begin_run(state.run)
        self._pods, self._nodes = PodSteps(self.lives, state), NodeSteps(self.lives, state)

    def take(self, event: e.Event) -> None:
        fold = self._fold
        fold.touched.clear()
        resized = fold.state.resizes[0].node if fold.state.resizes else None  # the next change of the total is its
        fold.apply(event)
        if fold.state is not self._state or fold.state.run != self.lives.run:
            self._begin_run()
        if isinstance(event, _SNAPSHOTS):
            self._take_snapshot(event)
        elif isinstance(event, e.Notice):
            self.take_notice(event)
        elif isinstance(event, steps.NO_STEPS):
            if isinstance(event, e.AskWaiting) and event.cause == "queue":
                self._note_refusal(event, self.lives.current("pod", event.pod))
        elif isinstance(event, OF_FOREIGN_PODS):
            self._nodes.take_foreign(event)
        elif isinstance(event, e.ConfigurationReloaded):
            self.lives.reloads.append(LifeStep(steps.RELOAD, event.seq, event.time))
        else:
            for pod in fold.touched.values():
                self._pods.take(event, pod)
            if isinstance(event, OF_NODES):
                if node := event.node or resized:
                    self._nodes.take(event, node)
            elif event.application and not event.pod:
                self._take_application_step(event, event.application)

    def _take_application_step(self, event: e.Event, name: str) -> None:
        record = self._state.applications.get(name)
        if record is None or isinstance(event, e.AskRemoved):
            return
        life = self.lives.current_or_new("application", name)
        if isinstance(event, _BEGINNINGS) and life.end:
            life = self.lives.begin("application", name)
            life.seen_from_start = True
            life.steps.append(LifeStep(steps.REUSES_ID, event.seq, event.time))
        if not life.steps:
            life.seen_from_start = isinstance(event, _BEGINNINGS)
        life.queue_path = record.queue or life.queue_path
        books = _RUNNING if record.alive and record.state in Core.running else NO_BOOKS
        life.steps.append(LifeStep(steps.trait_of(event), event.seq, event.time, books))
        if record.state in Core.ended or isinstance(event, e.ApplicationRemoved):
            life.end = life.end or event.seq
        if isinstance(event, e.ApplicationHeld) and event.held and event.by == "queue":
            self._note_refusal(event, life)

    def take_notice(self, notice: e.Notice, line: int = 0) -> None:
        subjects = self._subjects_of(notice)
        if notice.meaning == "refusal":
            self._note_refusal(notice, next(iter(subjects), None))
            return
        for life in subjects:
            step = LifeStep(steps.trait_of(notice), notice.seq, notice.time, life.books, line=line)
            life.steps.append(step)
            if notice.count > 1:
                flood = self.lives.floods.setdefault((life, step.trait), Flood(life, step))
                flood.count, flood.until = flood.count + notice.count, notice.until

    def _subjects_of(self, notice: e.Notice) -> list[Life]:
        """The pods that it names anywhere; failing that, its application or node."""
        lives, ids = self.lives, self._state.allocation_ids
        keys = dict.fromkeys(ids.get(key, key) for key in (notice.pod or "", *_UID.findall(notice.fields)))
        if pods := [life for key in keys if (life := lives.current("pod", key))]:
            return pods
        other = (
            self._pods.by_name.get(notice.alias or "")
            or lives.current("application", notice.application)
            or lives.current("node", notice.node)
        )
        return [other] if other else []

    def _note_refusal(self, event: e.Event, life: Life | None) -> None:
        if life:
            self.lives.refusals.setdefault(life, LoggedRefusal(Mark(event.seq, event.time), life))

    def _take_snapshot(self, event: e.Event) -> None:
        self.lives.snapshots.add(event.seq)
        if isinstance(event, e.PodsListed):
            self._take_infos(event.pods, None)
        elif isinstance(event, e.DumpTaken):
            self.lives.dumps[event.seq] = event
            for pod in self._fold.touched.values():
                self._pods.see_in_dump(pod)
            for dumped in event.applications or []:
                if dumped.state not in Core.ended:
                    self._take_dumped(dumped)
            self._take_infos(event.cached_pods or [], event)

    def _take_dumped(self, dumped: DumpedApplication) -> None:
        life = self.lives.current_or_new("application", dumped.id)
        life.queue_path, life.owner = dumped.queue, dumped.user
        if not life.steps and dumped.state in Core.running:
            life.books_before = _RUNNING

    def _take_infos(self, infos: list[PodInfo], dump: e.DumpTaken | None) -> None:
        by_key = self.lives.by_key
        for info in infos:
            for life in by_key.get(info.uid) or by_key.get(info.name) or self._nodes.lives_of(info, dump):
                if info.complete or life.info is None or not life.info.complete:
                    life.info = info
