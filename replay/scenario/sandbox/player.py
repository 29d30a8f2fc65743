"""Plays a scenario: its steps in their order and, beside them, each pod and node as its own triggers say."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from ykreplay.eventstore.model.times import SECOND
from ykreplay.replay.scenario.format import manifests
from ykreplay.replay.scenario.format import steps as s
from ykreplay.replay.scenario.format.wording import step_in_words
from ykreplay.replay.scenario.format.workload import ApplicationSpec, PodSpec, Scenario
from ykreplay.replay.scenario.sandbox.cluster import SandboxCluster
from ykreplay.replay.scenario.sandbox.programs import SandboxError
from ykreplay.replay.scenario.sandbox.proxy import Proxy
from ykreplay.replay.scenario.sandbox.scheduler import Scheduler
from ykreplay.replay.scenario.sandbox.sightings import Sightings

_TICK_SECONDS, _LATE_SECONDS = 0.02, 5
_STILL_SECONDS = 60  # with no change for this long, what a step waits for is not coming


@dataclass(eq=False)
class _Planned:
    trigger: s.Trigger
    action: Callable[[], None]
    due: float | None = None
    is_arrival: bool = False


class Player:
    def __init__(
        self,
        scenario: Scenario,
        cluster: SandboxCluster,
        scheduler: Scheduler,
        proxy: Proxy,
        sightings: Sightings,
        progress: Callable[[str], None],
    ) -> None:
        self.scenario, self.cluster, self.scheduler, self.seen = scenario, cluster, scheduler, sightings
        self._proxy, self._progress = proxy, progress
        self.notes: list[str] = []
        self.on_cue: set[int] = set()  # the numbers of the steps that were taken, and whose trigger came
        self._nodes = {node.name: node for node in scenario.nodes}
        self._pods: dict[str, tuple[PodSpec, ApplicationSpec | None]] = {
            pod.name: (pod, None) for pod in scenario.foreign_pods
        }
        self._pods |= {pod.name: (pod, home) for home in scenario.applications for pod in home.pods}
        self._agenda: list[_Planned] = []
        self._reviewed = self._lateness = 0.0

    def play(self) -> None:
        """Plays until the steps are done, and no pod or node is due to come or go."""
        for manifest in manifests.groundwork(self.scenario):
            self.cluster.api.create(manifest, tolerated=(409,))
        later = self._create_initial()
        steps = self.scenario.steps
        if not s.starts_late(steps):
            self._progress("start the scheduler")
            self.do(s.StartScheduler())
        self.seen.start = time.monotonic()
        self._agenda += later
        for number, step in enumerate(steps, 1):
            self._progress(f"step {number} of {len(steps)}: {step_in_words(step)}")
            self._await(step, number)
            self.do(step)
        if self._agenda:
            self._progress("wait for the remaining pods and nodes to arrive and end")
        self._until(lambda: not self._agenda or self._has_run_its_course() or self._is_still())
        if absent := sum(entry.is_arrival for entry in self._agenda):
            self.notes.append(f"{absent:,} of the pods and nodes were never created, as their triggers did not happen")
        if self._lateness > _LATE_SECONDS:
            self.notes.append(f"this machine fell up to {self._lateness:.0f} s behind the scenario")
        self._agenda.clear()

    def _has_run_its_course(self) -> bool:
        """Whether the scenario's time is up. It still waits for an arrival that is merely late."""
        duration = self.scenario.duration
        if duration is None or time.monotonic() < self.seen.start + self.seen.seconds(duration):
            return False
        waiting = (
            any(entry.is_arrival for entry in self._agenda) and time.monotonic() < self.seen.latest + _LATE_SECONDS
        )
        return not (waiting or any(entry.is_arrival and entry.due is not None for entry in self._agenda))

    def _create_initial(self) -> list[_Planned]:
        """Makes what is there before the scheduler, and returns the other arrivals."""
        nodes = s.nodes_brought_by(self.scenario.steps)
        pods = {step.pod for step in self.scenario.steps if isinstance(step, s.CreatePod)}
        arrivals: list[tuple[s.Trigger, s.ScenarioStep, bool]] = [
            *((node.arrives, s.AddNode(node.name), True) for node in self.scenario.nodes if node.name not in nodes),
            *(
                (pod.arrives, s.CreatePod(pod.name), bool(pod.node))
                for pod in self.scenario.pods()
                if pod.name not in pods
            ),
        ]
        later = []
        for trigger, step, placed in arrivals:
            if placed and trigger == s.START:
                self.do(step)
            else:
                later.append(_Planned(trigger, partial(self.do, step), is_arrival=True))
        return later

    def _await(self, step: s.ScenarioStep, number: int) -> None:
        begun = time.monotonic()

        def is_over() -> bool:
            if (due := self.seen.due(step.when)) is not None:
                return due <= time.monotonic()
            if step.patience is not None:
                return time.monotonic() > begun + step.patience / SECOND
            return time.monotonic() > begun + _STILL_SECONDS and self._is_still()

        self._until(is_over)
        if self.seen.due(step.when) is None:
            missed = f"step {number} was to come {s.write_trigger(step.when)}, which did not happen"
            if step.patience is None:
                raise SandboxError(missed)
            self.notes.append(missed)
        else:
            self.on_cue.add(number)
        self.pause(step.pause / SECOND)

    def _is_still(self) -> bool:
        still = time.monotonic() - self.seen.latest
        if still < _STILL_SECONDS / 4 or any(entry.due is not None for entry in self._agenda):
            return False
        return still > _STILL_SECONDS or not self.cluster.has_waiting_pods

    def _until(self, done: Callable[[], bool]) -> None:
        while not done():
            self._tick()
            if self.scheduler.process and not self.scheduler.running:
                self._tick()
                raise SandboxError(self.scheduler.process.last_words())

    def pause(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end and self.scheduler.running:
            self._tick()

    def _tick(self) -> None:
        self.cluster.tend(_TICK_SECONDS)
        for event in self.scheduler.news():
            self.seen.read(event)
        now, changed = time.monotonic(), self.seen.latest >= self._reviewed
        self._reviewed = now
        for entry in self._agenda:
            if entry.due is None and (changed or not entry.trigger.pods):
                entry.due = self.seen.due(entry.trigger)
        ripe = {entry: entry.due for entry in self._agenda if entry.due is not None and entry.due <= now}
        self._agenda = [entry for entry in self._agenda if entry not in ripe]
        for entry in sorted(ripe, key=ripe.__getitem__):
            self._lateness = max(self._lateness, time.monotonic() - ripe[entry])
            entry.action()

    def do(self, step: s.ScenarioStep) -> None:
        cluster, api = self.cluster, self.cluster.api
        match step:
            case s.CreatePod():
                self._create(*self._pods[step.pod])
            case s.BindPod():
                for pod in cluster.named(step.pod):
                    cluster.bind(pod, step.node)
            case s.FinishPod():
                for pod in cluster.named(step.pod)[: s.read_subject(step.pod).number]:
                    api.patch(pod, {"status": {"phase": step.ending.capitalize()}}, "/status")
            case s.DeletePod():
                for pod in cluster.named(step.pod)[: s.read_subject(step.pod).number]:
                    cluster.delete(pod, step.cascade)
            case s.Hold():
                cluster.hold(step.pod)
            case s.LetGo():
                cluster.let_go(step.pod)
            case s.FailCall() | s.DelayCall():
                self._proxy.arm(step)
            case s.AddNode():
                self._add_node(step.node)
            case s.RemoveNode():
                cluster.remove_node(step.node)
            case s.ChangeNode():
                self._change_node(step)
            case s.Configure():
                settings = manifests.config_map(step.configuration)
                api.patch(settings, {"data": settings["data"]})
            case s.StopScheduler():
                self._stop()
            case s.StartScheduler() | s.RestartScheduler():
                self._stop()
                self.scheduler.start()
                if isinstance(step, s.StartScheduler) or step.waits:
                    self._await_scheduler()

    def delete_and_await(self, names: list[str]) -> None:
        """Deletes pods by `namespace/name` and waits, as `kubectl delete` does. The scheduler may be down."""
        pods = {
            uid: pod
            for uid, pod in self.cluster.pods.items()
            if "{namespace}/{name}".format_map(pod["metadata"]) in names
        }
        for pod in pods.values():
            self.cluster.api.delete(pod)
        deadline = time.monotonic() + _STILL_SECONDS / 4
        while pods.keys() & self.cluster.pods.keys() and time.monotonic() < deadline:
            self._tick()

    def _stop(self) -> None:
        if self.scheduler.process:
            self.scheduler.snapshot()
            self.scheduler.keep_snapshot()
            self.scheduler.kill()
            self.seen.forget_log()

    def _await_scheduler(self) -> None:
        deadline = time.monotonic() + _STILL_SECONDS
        self._until(lambda: self.scheduler.ready or time.monotonic() > deadline)
        if not self.scheduler.ready:
            raise SandboxError(
                f"the scheduler had not loaded the cluster after {_STILL_SECONDS} s; "
                "it may need another release of Kubernetes"
            )

    def _add_node(self, name: str) -> None:
        node = self._nodes[name]
        self.cluster.add_node(manifests.node_object(node))
        if node.ends:
            self._plan(node.ends, partial(self.cluster.remove_node, name))

    def _change_node(self, step: s.ChangeNode) -> None:
        self._nodes[step.node], change, status = manifests.node_patches(self._nodes[step.node], step)
        for patch, part in ((change, ""), (status, "/status")):
            if patch and step.node in self.cluster.nodes:
                self.cluster.api.patch(self.cluster.nodes[step.node], patch, part)

    def _create(self, pod: PodSpec, home: ApplicationSpec | None) -> None:
        owner = next(iter(self.cluster.named(pod.owner)), None) if pod.owner else None
        self.cluster.create_pod(pod.name, manifests.pod_object(pod, home, owner), self.seen.seconds(pod.grace))
        if pod.ends:
            others = tuple(other.name for other in home.pods if other is not pod) if home else ()
            words = {s.ITSELF: (pod.name,), s.OTHERS: others}
            trigger = replace(pod.ends, pods=tuple(name for word in pod.ends.pods for name in words.get(word, (word,))))
            ending = s.DeletePod(pod.name) if pod.ending == "deleted" else s.FinishPod(pod.name, pod.ending)
            self._plan(trigger, partial(self._end, pod.name, ending))
        if pod.gives_up is not None:
            self._plan(s.Trigger(pod.gives_up, "arrives", (pod.name,)), partial(self._give_up, pod.name))

    def _plan(self, trigger: s.Trigger, action: Callable[[], None]) -> None:
        self._agenda.append(_Planned(trigger, action, self.seen.due(trigger) if trigger.pods else None))

    def _end(self, name: str, ending: s.ScenarioStep) -> None:
        """Ends a pod. One that has not run cannot finish, and is deleted."""
        self.do(ending if self.seen.has("runs", self.seen.uids[name]) else s.DeletePod(name))

    def _give_up(self, name: str) -> None:
        if not self.seen.has("runs", self.seen.uids[name]):
            self.do(s.DeletePod(name))
