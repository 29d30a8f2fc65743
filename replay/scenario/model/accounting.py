"""The core's accounting: what moves the ledgers of nodes, queues and users, with the events that say so."""

from random import Random

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.resources import add_to
from ykreplay.fsm.tables import Core
from ykreplay.replay.scenario.model import backlog
from ykreplay.replay.scenario.model.clock import Clock
from ykreplay.replay.scenario.model.entities import Host, ModelApp, ModelTask, Shape
from ykreplay.replay.scenario.model.hosts import Hosts
from ykreplay.replay.scenario.model.queues import Queues

PREEMPTED = "PREEMPTED_BY_SCHEDULER"


class Accounting:
    """Keeps the ledgers, and counts the changes that may let a pending ask be placed."""

    def __init__(self, clock: Clock, release: str, seed: int) -> None:
        self.clock, self.release = clock, release
        self.chance = Random(seed)  # stands in for the order of Go's maps, which decides between equals
        self.hosts, self.queues = Hosts(), Queues(release, self.chance)
        self.apps: dict[str, ModelApp] = {}
        self.reserved_shapes: dict[Shape, int] = {}
        self.events: list[e.Event] = []
        self.emit = self.events.append
        self.gains = 0  # goes up whenever something that could not be placed may have become placeable
        self.changes = 0  # goes up with every change

    def draw(self, previous: float, serial: int) -> tuple[float, int]:
        """An application's next lot. The lowest goes first and draws again, which gives equals an even chance."""
        return previous + self.chance.expovariate(1), serial

    def gain(self) -> None:
        self.gains += 1
        self.changes += 1

    def touch(self, host: Host) -> None:
        self.hosts.changed(host)
        backlog.ripen(host)
        self.changes += 1

    def charge_host(self, task: ModelTask, host: Host) -> None:
        task.host = host
        tasks = host.foreign if task.foreign else host.tasks
        tasks[task] = None
        add_to(host.available, task.shape.size, -1)
        self.touch(host)

    def credit_host(self, task: ModelTask) -> Host:
        host = task.host
        assert host is not None
        tasks = host.foreign if task.foreign else host.tasks
        del tasks[task]
        add_to(host.available, task.shape.size)
        task.host = None
        self.touch(host)
        self.gain()
        return host

    def charge_queue(self, task: ModelTask, sign: int) -> None:
        app, size = task.app, task.shape.size
        for queue in app.queue.lineage:
            add_to(queue.allocated, size, sign)
            queue.ranks.clear()
            if task.termination == PREEMPTED:
                add_to(queue.preempting, size, sign)
        for use in app.limits.owners:
            add_to(use.used, size, sign)
        if task.placeholder:
            app.placed += sign
        else:
            add_to(app.used, size, sign)
        if sign > 0:
            self.count_for_user(app, True)

    def count_for_queue(self, app: ModelApp, counted: bool) -> None:
        if counted != app.counted:
            app.counted = counted
            self._count(app, [queue.counted for queue in app.queue.lineage], counted)

    def count_for_user(self, app: ModelApp, holding: bool) -> None:
        if holding != app.holding:
            app.holding = holding
            self._count(app, [use.running for use in app.limits.owners], holding)

    def _count(self, app: ModelApp, counts: list[set[str]], counted: bool) -> None:
        for names in counts:
            if counted:
                names.add(app.name)
            else:
                names.discard(app.name)
        if not counted:
            self.gain()

    def reserve(self, task: ModelTask, host: Host) -> None:
        backlog.unfile(task)
        backlog.file_reserved(task)
        backlog.tally(self.reserved_shapes, task.shape, 1)
        task.reserved, host.reservations[task] = host, None
        self.touch(host)
        task.app.queue.reserved_stuck_at = -1
        if task.app.state == Core.ACCEPTED:
            self.count_for_queue(task.app, True)
        backlog.refile(task.app)
        self.emit(e.Reserved(self.clock.now, pod=task.uid, application=task.app.name, node=host.info.name))

    def unreserve(self, task: ModelTask, still_asks: bool = True) -> None:
        host = task.reserved
        if host is None:
            return
        backlog.unfile_reserved(task)
        backlog.tally(self.reserved_shapes, task.shape, -1)
        del host.reservations[task]
        task.reserved = None
        self.touch(host)
        self.gain()
        if still_asks:
            backlog.file(task)
        self.emit(e.Unreserved(self.clock.now, pod=task.uid, application=task.app.name, node=host.info.name))
