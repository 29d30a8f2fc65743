"""The core's applications, asks and allocations: what the shim's requests and the core's own timers do to them."""

from itertools import count
from typing import Protocol

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.releases import AGE_FROM_CREATION, TIMEOUT_FROM_CREATION
from ykreplay.eventstore.model.resources import Resource, add_to
from ykreplay.eventstore.model.times import MILLISECOND, MINUTE, SECOND
from ykreplay.fsm.tables import CORE_APPLICATION, Core, Shim
from ykreplay.replay.scenario.format.workload import GangSpec
from ykreplay.replay.scenario.model import backlog
from ykreplay.replay.scenario.model.accounting import PREEMPTED, Accounting
from ykreplay.replay.scenario.model.entities import Host, ModelApp, ModelTask
from ykreplay.replay.scheduling.order import whole_seconds

# The constants of the core's application.go and scheduler.go.
RESERVATION_DELAY = 2 * SECOND
IDLE_CYCLE = 100 * MILLISECOND  # how long the loop sleeps after a cycle that allocated nothing
_PLACEHOLDER_TIMEOUT = 15 * MINUTE

REPLACED, TIMEOUT = "PLACEHOLDER_REPLACED", "TIMEOUT"


class Callbacks(Protocol):
    """What the core tells the shim."""

    def allocated(self, task: ModelTask) -> None: ...
    def delete(self, task: ModelTask) -> None: ...
    def moved(self, app: ModelApp) -> None: ...


def _gang_size(gang: GangSpec | None) -> Resource:
    size: Resource = {}
    if gang:
        for group in gang.groups:
            add_to(size, group.size | {"pods": 1}, group.members)
    return size


class ModelCore(Accounting):
    """Answers the shim's requests, and runs the timers of applications and gangs."""

    shim: Callbacks

    def start(self, shim: Callbacks) -> None:
        self.shim = shim
        self.replaceable: dict[ModelApp, None] = {}
        self.asked: list[ModelTask] = []  # since the last scheduling pass
        self._ages_from_creation = AGE_FROM_CREATION.covers(self.release)
        self.asleep_until = 0
        self._next_aging = 0
        self._turns = count()

    # Applications

    def add_application(self, app: ModelApp) -> str | None:
        """Puts it in its queue, or gives the reason for which it is rejected."""
        now, gang, path = self.clock.now, app.spec.gang, app.spec.queue_path
        app.state = Core.NEW
        if reason := self.queues.refusal(path, _gang_size(gang)):
            self.emit(e.ApplicationRejected(now, application=app.name, reason=reason))
            app.state = Core.REJECTED
            return reason
        self.apps[app.name] = app
        app.queue, app.since, app.submitted = self.queues.get(path), now, now
        self.queues.bind_to_limits(app)
        age = now - whole_seconds(app.created) if TIMEOUT_FROM_CREATION.covers(self.release) else 0
        app.timeout = max(((gang and gang.timeout) or _PLACEHOLDER_TIMEOUT) - age, MILLISECOND)
        self.emit(e.ApplicationPlaced(now, application=app.name, queue=path))
        if app.group:
            self.emit(e.GroupCharged(now, application=app.name, user_group=app.group, user=app.spec.user))
        return None

    def remove_application(self, app: ModelApp) -> None:
        del self.apps[app.name]
        self.emit(e.ApplicationRemoved(self.clock.now, application=app.name))

    def _fire(self, app: ModelApp, trigger: str) -> None:
        (step,) = CORE_APPLICATION.route((self.release,), app.state, None, trigger, "")
        now, old, new = self.clock.now, app.state, step.destination
        if new == old:
            return
        app.state, app.since = new, now
        if new == Core.STARTING:
            app.queue.starting += 1
        self.emit(e.ApplicationMoved(now, application=app.name, from_state=old, to_state=new, trigger=trigger))
        if new not in (Core.ACCEPTED, Core.RESUMING):
            self.count_for_queue(app, new in Core.running)
        if old == Core.STARTING:
            app.queue.starting -= 1
            self.gain()
        if new in Core.table.timers:
            self.clock.after(Core.table.timers[new], self._state_timer, app, new, now)
        elif new in Core.ended:
            del self.apps[app.name]
            self.count_for_user(app, False)
            self.emit(e.ApplicationLeftQueue(now, application=app.name))
        backlog.refile(app)
        self.shim.moved(app)

    def _state_timer(self, app: ModelApp, state: str, since: int) -> None:
        if (app.state, app.since) != (state, since):
            return
        if state == Core.STARTING:
            self._fire(app, "runApplication")
        elif app.placeholders:
            self._release_placeholders(app)
        elif app.tasks:  # a pod has come at the last moment, and its ask is on the way
            self.clock.after(SECOND, self._state_timer, app, state, since)
        else:
            self._fire(app, "completeApplication")

    def settle(self, app: ModelApp, lost_real: bool = False) -> None:
        """Moves an application to its next state, if any, after it has lost an ask or an allocation."""
        if app.state == Core.RESUMING and not app.placeholders:
            self._fire(app, "runApplication")
        if app.priorities or app.replacing or app.used:
            backlog.refile(app)
        elif app.state == Core.FAILING and not app.placeholders:
            self._fire(app, "failApplication")
        elif app.state == Core.COMPLETING and not app.tasks and not lost_real:
            self._fire(app, "completeApplication")
        elif (app.state in Core.running and (lost_real or not app.placed)) or (
            app.state == Core.ACCEPTED and not app.tasks
        ):
            self.count_for_user(app, False)
            self._fire(app, "completeApplication")

    # Asks

    def add_ask(self, task: ModelTask) -> None:
        now, app, group = self.clock.now, task.app, task.spec.group
        if app.state in (Core.NEW, Core.COMPLETING):
            self._fire(app, "runApplication")
        task.asked = whole_seconds(task.created) if self._ages_from_creation else now
        task.turn = next(self._turns)
        app.submitted = min(app.submitted, task.asked)
        if task.placeholder and group:
            app.outstanding[group] = app.outstanding.get(group, 0) + 1
        size, user = task.shape.size, app.spec.user
        self.emit(
            e.AskAdded(now, pod=task.uid, application=app.name, resource=size, placeholder=task.placeholder, user=user)
        )
        self._wait(task)

    def _wait(self, task: ModelTask) -> None:
        app, group = task.app, task.spec.group
        task.phase = "pending"
        backlog.count_pending(task, 1)
        self.queues.waiting[app.queue] = None
        if group in app.outstanding and not task.placeholder:
            app.members.setdefault(group, {})[task] = None
            self.replaceable[app] = None
        else:
            backlog.file(task)
        backlog.refile(app)
        self.asked.append(task)
        self.changes += 1
        aged = task.asked + RESERVATION_DELAY  # from then on it may reserve a node
        if aged > self.clock.now and aged != self._next_aging:
            self._next_aging = aged
            self.clock.at(aged, self.gain)

    def _stop_waiting(self, task: ModelTask) -> None:
        members = task.app.members.get(task.spec.group or "", {})
        if task in members:
            del members[task]
        elif task.reserved:
            self.unreserve(task, still_asks=False)
        else:
            backlog.unfile(task)
        backlog.count_pending(task, -1)
        if not task.app.queue.pending:
            del self.queues.waiting[task.app.queue]
        task.phase = None

    # Allocations

    def _charge(self, task: ModelTask, host: Host) -> None:
        self.charge_host(task, host)
        name, size = host.info.name, task.shape.size
        self.emit(e.NodeCharged(self.clock.now, pod=task.uid, application=task.app.name, node=name, resource=size))

    def _credit(self, task: ModelTask) -> str:
        name, size = self.credit_host(task).info.name, task.shape.size
        self.emit(e.NodeCredited(self.clock.now, pod=task.uid, application=task.app.name, node=name, resource=size))
        return name

    def allocate(self, task: ModelTask, host: Host) -> None:
        now, app = self.clock.now, task.app
        self._stop_waiting(task)
        self._charge(task, host)
        self.charge_queue(task, 1)
        task.phase = "allocated"
        if task.placeholder:
            self._placeholder_placed(task)
        else:
            self._fire(app, "runApplication")
        backlog.refile(app)
        size, node = task.shape.size, host.info.name
        self.emit(
            e.Allocated(now, pod=task.uid, application=app.name, node=node, resource=size, placeholder=task.placeholder)
        )
        self.shim.allocated(task)

    def recover(self, task: ModelTask, host: Host) -> None:
        """Takes on a pod that is already on a node, whatever the limits say."""
        now, app, node = self.clock.now, task.app, host.info.name
        self.emit(e.RunningPodFound(now, pod=task.uid, application=app.name, node=node, resource=task.shape.size))
        self._charge(task, host)
        self.charge_queue(task, 1)
        task.phase, task.asked = "allocated", task.created
        while app.state in (Core.NEW, Core.ACCEPTED, Core.STARTING, Core.COMPLETING):
            self._fire(app, "runApplication")
        backlog.refile(app)
        self.emit(e.AllocationRecovered(now, pod=task.uid, application=app.name, node=node, placeholder=False))

    def ask_to_go(self, task: ModelTask, termination: str) -> None:
        """Asks the shim to delete a pod, which keeps what it has until it is gone."""
        app = task.app
        task.termination = termination
        app.spare.get(task.spec.group or "", {}).pop(task, None)
        if termination == PREEMPTED:
            for queue in app.queue.lineage:
                add_to(queue.preempting, task.shape.size)
        self.emit(e.ReleaseRequested(self.clock.now, pod=task.uid, application=app.name, termination=termination))
        self.shim.delete(task)

    def release_task(self, task: ModelTask, node_removed: bool = False) -> None:
        now, app, held = self.clock.now, task.app, task.phase == "allocated"
        self._unpair(task, node_removed)
        if task.partner:
            self._swap(task, task.partner)
        elif task.phase == "pending":
            self._stop_waiting(task)
            self.emit(e.AskRemoved(now, pod=task.uid, application=app.name))
        elif held:
            why = "NODE_REMOVED" if node_removed else None
            if not node_removed:
                reason = task.termination or "STOPPED_BY_RM"
                self.emit(e.ReleaseReceived(now, pod=task.uid, application=app.name, termination=reason))
            node = self.credit_host(task).info.name if node_removed else self._credit(task)
            self.charge_queue(task, -1)
            self.emit(e.AllocationReleased(now, pod=task.uid, node=node, termination=why))
        task.phase = None
        if task.placeholder and task.asked:
            self._placeholder_gone(task)
        self.settle(app, held and not task.placeholder)

    # Gangs

    def _placeholder_placed(self, task: ModelTask) -> None:
        app = task.app
        app.spare.setdefault(task.spec.group or "", {})[task] = None
        if app.members:
            self.replaceable[app] = None
        if not app.is_timed:
            app.is_timed = True
            self.clock.after(app.timeout, self._gang_timer, app)
        if app.state == Core.ACCEPTED:
            self.count_for_queue(app, True)
            if app.placed == len(app.placeholders):
                self._fire(app, "runApplication")

    def _placeholder_gone(self, task: ModelTask) -> None:
        app, group = task.app, task.spec.group or ""
        app.spare.get(group, {}).pop(task, None)
        app.outstanding[group] -= 1
        if not app.outstanding[group]:
            del app.outstanding[group]
            for member in app.members.pop(group, {}):
                backlog.file(member)
                self.asked.append(member)
            self.gain()

    def _gang_timer(self, app: ModelApp) -> None:
        if not app.placeholders or app.spec.gang is None:
            return
        style = app.spec.gang.style.title() if app.state == Core.ACCEPTED and app.shim == Shim.RESERVING else None
        self.emit(e.PlaceholdersTimedOut(self.clock.now, application=app.name, style=style))
        if style:
            self._fire(app, "failApplication" if style == "Hard" else "resumeApplication")
        self._release_placeholders(app)

    def _release_placeholders(self, app: ModelApp) -> None:
        staying = [task for task in app.placeholders if not task.termination]
        for task in staying:
            if task.phase == "pending":
                self._stop_waiting(task)
                self.emit(e.AskRemoved(self.clock.now, pod=task.uid, application=app.name))
            self.ask_to_go(task, TIMEOUT)
        backlog.refile(app)

    def pair(self, task: ModelTask, placeholder: ModelTask, elsewhere: Host | None) -> None:
        """Starts to replace a placeholder. If the real pod goes to another node, it takes its room there at once."""
        self._stop_waiting(task)
        task.phase, task.partner, placeholder.partner = "replacing", placeholder, task
        task.app.replacing += 1
        if elsewhere:
            self._charge(task, elsewhere)
        backlog.refile(task.app)
        self.emit(e.ReplacementStarted(self.clock.now, pod=task.uid, application=task.app.name, peer=placeholder.uid))
        self.ask_to_go(placeholder, REPLACED)

    def _unpair(self, task: ModelTask, node_removed: bool) -> None:
        """Undoes a replacement if the real pod goes, or the node of either."""
        if task.partner is None or (task.placeholder and not node_removed):
            return
        real, placeholder = (task.partner, task) if task.placeholder else (task, task.partner)
        real.partner = placeholder.partner = None
        real.app.replacing -= 1
        if real.host:
            self.credit_host(real)
        self.emit(e.ReplacementReversed(self.clock.now, pod=real.uid, application=real.app.name))
        self._wait(real)

    def _swap(self, placeholder: ModelTask, real: ModelTask) -> None:
        now, app = self.clock.now, real.app
        self.emit(e.ReplacementConfirmed(now, pod=placeholder.uid, application=app.name))
        vacated = self.credit_host(placeholder)
        self.charge_queue(placeholder, -1)
        if real.host is None:
            self.charge_host(real, vacated)
        # The first replacement does not count as a second allocation.
        if app.used or app.state != Core.STARTING:
            self._fire(app, "runApplication")
        self.charge_queue(real, 1)
        real.phase, real.partner, placeholder.partner = "allocated", None, None
        app.replacing -= 1
        self.emit(e.PlaceholderReplaced(now, pod=placeholder.uid, node=(real.host or vacated).info.name))
        self.shim.allocated(real)
