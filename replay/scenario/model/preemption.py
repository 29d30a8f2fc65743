"""When an ask tries to preempt: once its queue's delay is over, then every 15 s until it has succeeded once."""

from bisect import bisect_left, insort
from dataclasses import dataclass, field

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.resources import fits
from ykreplay.eventstore.model.times import SECOND
from ykreplay.replay.scenario.model import victims
from ykreplay.replay.scenario.model.accounting import PREEMPTED
from ykreplay.replay.scenario.model.core import IDLE_CYCLE, ModelCore
from ykreplay.replay.scenario.model.entities import Host, ModelTask

_ATTEMPT_INTERVAL = 15 * SECOND  # the core's preemptAttemptFrequency


@dataclass(eq=False, slots=True)
class _Alike:
    """Asks that would all succeed or all fail. After a failure none tries until something has changed."""

    turns: list[tuple[int, int, ModelTask]] = field(default_factory=list)  # by their moment within the interval
    failed_at: int = -1
    waking: bool = False


class PreemptionAttempts:
    def __init__(self, core: ModelCore) -> None:
        self.core = core
        self._alike: dict[object, _Alike] = {}
        self._due: list[tuple[_Alike, ModelTask]] = []
        self._pinned: dict[ModelTask, int] = {}  # with the version of its node when it last tried

    def watch(self, task: ModelTask) -> None:
        queue = task.app.queue
        if task.shape.required_node:
            self._pinned[task] = -1
        elif task.spec.preempts and any(above.settings.guaranteed for above in queue.lineage):
            self.core.clock.at(task.asked + queue.settings.preemption_delay, self._first_turn, task)

    def _first_turn(self, task: ModelTask) -> None:
        if self._wants(task):
            alike = self._alike.setdefault((task.app.queue, task.shape, task.app.filed[1]), _Alike())
            turn = self.core.clock.now % _ATTEMPT_INTERVAL, task.serial
            insort(alike.turns, (*turn, task), key=lambda found: found[:2])
            self._due.append((alike, task))

    def _later_turn(self, alike: _Alike, task: ModelTask) -> None:
        alike.waking = False
        self._due.append((alike, task))

    @staticmethod
    def _wants(task: ModelTask) -> bool:
        is_member = task in task.app.members.get(task.spec.group or "", ())
        return task.phase == "pending" and not (task.has_preempted or is_member)

    def run(self) -> None:
        """Lets the asks whose turn it is try. Called after the cycle has placed all that it can."""
        core = self.core
        for task in list(self._pinned):
            self._try_pinned(task)
        due, self._due = self._due, []
        for alike, task in due:
            if alike.failed_at != core.changes and self._wants(task) and not self._try(task):
                alike.failed_at = core.changes
        for key, alike in list(self._alike.items()):
            if not alike.waking and alike.failed_at != core.changes and not self._wake(alike):
                del self._alike[key]

    def _wake(self, alike: _Alike) -> bool:
        soonest, turns = self.core.clock.now + IDLE_CYCLE, alike.turns
        while turns:
            index = bisect_left(turns, (soonest % _ATTEMPT_INTERVAL,)) % len(turns)
            moment, _, task = turns[index]
            if self._wants(task):
                alike.waking = True
                self.core.clock.at(soonest + (moment - soonest) % _ATTEMPT_INTERVAL, self._later_turn, alike, task)
                return True
            del turns[index]
        return False

    def _try(self, task: ModelTask) -> bool:
        core, app = self.core, task.app
        if core.queues.partition.preemption is False or not app.may_run():
            return False
        # Victims can make room in a queue, but never under the limit of a user or a group.
        owners = ((quota, use) for quota, use in app.limits.on_resources if not quota.pool.is_whole_queue)
        if any(quota.short_of(task.shape.size, use.used) for quota, use in owners):
            return False
        found = victims.for_guarantee(task, core.hosts, core.release)
        if found:
            self._preempt(task, *found)
        return bool(found)

    def _try_pinned(self, task: ModelTask) -> None:
        host, size = task.reserved, task.shape.size
        if task.phase != "pending" or task.has_preempted:
            del self._pinned[task]
            return
        if host is None or host.version == self._pinned[task] or fits(size, host.available):
            return
        if task.app.limits.admit(size):
            self._pinned[task] = host.version
            if chosen := victims.for_required_node(task, host):
                self._preempt(task, host, chosen)

    def _preempt(self, task: ModelTask, host: Host, chosen: list[ModelTask]) -> None:
        core = self.core
        task.has_preempted = True
        if task.reserved is not host:
            core.unreserve(task)
            core.reserve(task, host)
        for victim in chosen:
            node = (victim.host or host).info.name
            core.emit(
                e.Preempted(core.clock.now, pod=victim.uid, application=victim.app.name, node=node, peer=task.uid)
            )
            core.ask_to_go(victim, PREEMPTED)
        core.changes += 1
