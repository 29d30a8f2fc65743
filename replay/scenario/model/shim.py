"""The shim and the pods under it. It moves each application one step at each tick, so a new one waits three."""

from itertools import count
from typing import Protocol

import msgspec

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.observations import PodInfo
from ykreplay.eventstore.model.resources import without_zeros
from ykreplay.eventstore.model.times import MILLISECOND
from ykreplay.fsm.tables import Core, Shim, Task
from ykreplay.replay.scenario.format.workload import ApplicationSpec, Ending, PodSpec, Timing, kubernetes_name
from ykreplay.replay.scenario.model.core import ModelCore
from ykreplay.replay.scenario.model.entities import Host, ModelApp, ModelTask, Shape
from ykreplay.replay.scheduling.order import whole_seconds


class PodListener(Protocol):
    """Who wants to know what happens to the scenario's pods."""

    def runs(self, task: ModelTask) -> None: ...
    def ends(self, task: ModelTask, ending: Ending) -> None: ...


class ModelShim:
    """Takes pods to the core, and binds or deletes them as the core says."""

    def __init__(self, core: ModelCore, timing: Timing, watcher: PodListener) -> None:
        self.core, self.clock, self.emit, self.timing, self.watcher = core, core.clock, core.emit, timing, watcher
        self.apps: dict[str, ModelApp] = {}
        self._busy: dict[ModelApp, None] = {}  # those that the next tick has work for
        self._first_tick = core.clock.now + timing.first_tick
        self._shapes: dict[bytes, Shape] = {}
        self._serial = count(1)
        core.start(self)

    def new_task(self, pod: PodSpec) -> ModelTask:
        key = msgspec.json.encode(
            (pod.size, pod.selector, pod.affinity, pod.tolerations, pod.priority, pod.required_node)
        )
        if key not in self._shapes:
            rules = PodInfo("", "", selector=pod.selector, node_terms=pod.affinity, tolerations=pod.tolerations)
            self._shapes[key] = Shape(without_zeros(pod.size) | {"pods": 1}, rules, pod.priority, pod.required_node)
        serial = next(self._serial)
        return ModelTask(f"simulated-{serial}", serial, pod, self._shapes[key], self.clock.now)

    # Pods come

    def add(self, task: ModelTask, spec: ApplicationSpec, host: Host | None) -> None:
        app = self.apps.get(spec.name)
        if app is None:
            app = self.apps[spec.name] = ModelApp(spec, spec.name, self.clock.now, self.core.draw(0, task.serial))
            app.originator = task
            self.emit(e.ApplicationAdded(self.clock.now, application=app.name))
        self._add(task, app)
        if host:
            self._recover(task, host)
        elif app.shim == Shim.FAILING:
            self.clock.after(0, self.end, task, "failed")

    def _add(self, task: ModelTask, app: ModelApp) -> None:
        task.app = app
        app.tasks[task] = app.new[task] = None
        name = "/".join(kubernetes_name(task.spec.name))
        self.emit(e.PodAdded(self.clock.now, pod=task.uid, application=app.name, alias=name))
        self._wake(app)

    def _recover(self, task: ModelTask, host: Host) -> None:
        app = task.app
        if app.shim == Shim.NEW:
            self._submit(app)
        if app.shim in (Shim.ACCEPTED, Shim.RESERVING):
            self._move(app, Shim.RUNNING, "RunApplication")
        if app.state in (Core.REJECTED, Core.FAILING):
            self.end(task, "failed")
            return
        self._schedule(task)
        self.core.recover(task, host)
        task.state = Task.BOUND
        self.watcher.runs(task)

    # The tick

    def _wake(self, app: ModelApp) -> None:
        if not self._busy:
            tick = max(self.timing.tick, MILLISECOND)
            self.clock.after(tick - (self.clock.now - self._first_tick) % tick, self._tick)
        self._busy[app] = None

    def _tick(self) -> None:
        busy, self._busy = self._busy, {}
        for app in busy:
            if self.apps.get(app.name) is not app:
                continue
            if app.shim == Shim.NEW:
                self._submit(app)
            elif app.shim == Shim.ACCEPTED and app.spec.gang and app.spec.gang.groups:
                self._reserve(app)
            elif app.shim == Shim.ACCEPTED:
                self._move(app, Shim.RUNNING, "RunApplication")
            elif app.shim in (Shim.RESERVING, Shim.RUNNING):
                tasks = [task for task in app.new if task.placeholder or app.shim == Shim.RUNNING]
                self.core.chance.shuffle(tasks)  # they come from a map, and are sorted only by the second
                for task in sorted(tasks, key=lambda task: whole_seconds(task.created)):
                    self._schedule(task)
                    self.core.add_ask(task)

    def _move(self, app: ModelApp, state: str, trigger: str | None, reason: str = "") -> None:
        """Changes the shim's state of an application. With no trigger there is no event, as in a real log."""
        app.shim = state
        if trigger:
            now = self.clock.now
            self.emit(e.ShimApplicationMoved(now, application=app.name, trigger=trigger, inferred=True, reason=reason))
        if app.new:
            self._wake(app)

    def _submit(self, app: ModelApp) -> None:
        self.emit(e.ApplicationSubmitted(self.clock.now, application=app.name, queue=app.spec.queue))
        if reason := self.core.add_application(app):
            self._move(app, Shim.REJECTED, "RejectApplication", reason)
            self._move(app, Shim.FAILING, "FailApplication", reason)
            self._fail(app)
        else:
            self._move(app, Shim.ACCEPTED, "AcceptApplication")

    def _reserve(self, app: ModelApp) -> None:
        assert app.spec.gang and app.originator
        self._move(app, Shim.RESERVING, "TryReserve")
        first = app.originator.spec
        for group in app.spec.gang.groups:
            for index in range(group.members):
                pod = PodSpec(
                    f"{kubernetes_name(first.name)[0]}/tg-{app.name}-{group.name}-{index}", group.size, group.name,
                    grace=app.spec.gang.grace or 0, priority=first.priority, preempts=first.preempts,
                    selector=group.selector, affinity=group.affinity, tolerations=group.tolerations,
                )  # fmt: skip
                task = self.new_task(pod)
                task.placeholder, app.placeholders[task] = True, None
                self.emit(e.PlaceholderCreated(self.clock.now, application=app.name, alias=pod.name, group=group.name))
                self._add(task, app)
        app.unbound = len(app.placeholders)

    def _task(self, task: ModelTask, state: str, trigger: str) -> None:
        now, name = self.clock.now, task.app.name
        self.emit(e.TaskMoved(now, 0, task.uid, name, from_state=task.state, to_state=state, trigger=trigger))
        task.state = state

    def _schedule(self, task: ModelTask) -> None:
        del task.app.new[task]
        self._task(task, Task.PENDING, "InitTask")
        self._task(task, Task.SCHEDULING, "SubmitTask")

    # What the core says

    def allocated(self, task: ModelTask) -> None:
        assert task.host
        self._task(task, Task.ALLOCATED, "TaskAllocated")
        self.emit(e.BindStarted(self.clock.now, pod=task.uid, node=task.host.info.name))
        self.clock.after(self.timing.binding, self._bound, task)

    def _bound(self, task: ModelTask) -> None:
        if task.gone:
            return
        app = task.app
        self._task(task, Task.BOUND, "TaskBound")
        if task.placeholder:
            app.unbound -= 1
            if not app.unbound and app.shim == Shim.RESERVING:
                self._move(app, Shim.RUNNING, "RunApplication")
        else:
            self.watcher.runs(task)

    def moved(self, app: ModelApp) -> None:
        if app.state == Core.RESUMING:
            self._move(app, Shim.RESUMING, None)
        elif app.state == Core.ACCEPTED and app.shim == Shim.RESUMING:
            self._move(app, Shim.RUNNING, "RunApplication")
        elif app.state == Core.FAILING:
            self._move(app, Shim.FAILING, "FailApplication", "ResourceReservationTimeout")
            self._fail(app)
        elif app.state in (Core.COMPLETED, Core.FAILED):
            if app.state == Core.FAILED:
                self._move(app, Shim.FAILED, "FailApplication")
            self._fail(app)
            del self.apps[app.name]

    def _fail(self, app: ModelApp) -> None:
        real = [task for task in app.tasks if not task.placeholder]
        for task in real:
            self.emit(e.PodFailed(self.clock.now, pod=task.uid, application=app.name))
            self.end(task, "failed")

    # Pods go

    def delete(self, task: ModelTask) -> None:
        """Deletes a pod after its grace period, or at once if it is on no node."""
        grace = task.spec.grace or (self.timing.placeholder_deletion if task.placeholder else self.timing.deletion)
        self.clock.after(grace if task.host else 0, self.end, task, "deleted")

    def end(self, task: ModelTask, ending: Ending, node_removed: bool = False) -> None:
        if task.gone:
            return
        task.gone = True
        if task.foreign:
            self._end_foreign(task)
        else:
            self._end_task(task, ending, node_removed)
        if not task.placeholder:
            self.watcher.ends(task, ending)

    def add_foreign(self, task: ModelTask, host: Host) -> None:
        task.foreign, task.state = True, Task.BOUND
        self.core.charge_host(task, host)
        self.emit(e.ForeignPodAdded(self.clock.now, pod=task.uid, node=host.info.name, resource=task.shape.size))
        self.watcher.runs(task)

    def _end_foreign(self, task: ModelTask) -> None:
        node = self.core.credit_host(task).info.name
        self.emit(e.ForeignPodRemoved(self.clock.now, pod=task.uid, node=node, resource=task.shape.size))

    def _end_task(self, task: ModelTask, ending: Ending, node_removed: bool) -> None:
        app = task.app
        for tasks in (app.tasks, app.new, app.placeholders):
            tasks.pop(task, None)
        self._task(task, Task.COMPLETED, "CompleteTask")
        if task.placeholder and app.shim == Shim.RESERVING:  # the gang can no longer be whole
            self._move(app, Shim.RUNNING, "RunApplication")
        if task is app.originator and ending == "deleted":
            for placeholder in app.placeholders:
                self.delete(placeholder)
        if task.asked:
            self.core.release_task(task, node_removed)
        elif app.state not in (None, Core.REJECTED) and (task.placeholder or app.state == Core.ACCEPTED):
            self.core.settle(app)
        if not app.tasks and app.state in (None, Core.NEW, Core.REJECTED):
            del self.apps[app.name]
            if app.state == Core.NEW:
                self.core.remove_application(app)
