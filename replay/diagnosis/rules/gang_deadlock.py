from functools import partial
from typing import NamedTuple

from ykreplay.eventstore.model import loggers
from ykreplay.eventstore.model.resources import Resource, exceeded, format_resource, minus, total
from ykreplay.fsm.state import (
    Application,
    Mark,
    Pod,
    latest,
    lineage,
    within,
)
from ykreplay.fsm.tables import Core
from ykreplay.replay.diagnosis.context import PATIENCE
from ykreplay.replay.diagnosis.evidence import Evidence, Story, as_it_is_now, full_names, silence, suspected
from ykreplay.replay.diagnosis.facts import Fact
from ykreplay.replay.diagnosis.findings import Remedy, cite
from ykreplay.replay.diagnosis.rule import Rule
from ykreplay.replay.diagnosis.wording import enumerate_some
from ykreplay.replay.scheduling.obstacles import ASSUMED

_MAX_CITED = 20


class _Gang(NamedTuple):
    application: Application
    placed: list[Pod]
    held: Resource
    wanted: Resource
    moved: Mark


class Deadlock(Evidence):
    tells_as_one = True

    application: str
    rivals: list[str]
    queue: str
    placeholders: list[Pod]
    pods: list[str]  # all that it has in Kubernetes
    holds: Resource
    wants: Resource
    moved: Mark
    limit: Resource | None
    limit_at: Mark | None
    assumed_line: int = 0

    @property
    def label(self) -> str:
        return self.application

    @property
    def subjects(self) -> list[str | None]:
        return [self.application, None if self.queue == "root" else self.queue]

    @property
    def scope(self) -> str:
        return self.queue

    @property
    def obstructs(self) -> str:
        return self.queue

    @property
    def strands(self) -> bool:
        return True

    def tell(self) -> Story:
        name, where = self.application, "the cluster" if self.queue == "root" else self.queue
        chain = [link for p in self.placeholders for link in cite(p.phase_at, f"{name} gets a placeholder on {p.node}")]
        chain += cite(
            self.moved, f"{name} holds {format_resource(self.holds)}, and needs {format_resource(self.wants)} more"
        )
        chain += cite(self.limit_at, f"{where} has {format_resource(self.limit)} in all", line=self.assumed_line)
        outlook = "can finish" if self.limit else "has moved for a minute"
        summary = f"{enumerate_some(self.rivals)} each hold part of {where}, and none {outlook}"
        if self.limit is None:
            return Story(summary, chain, doubt=f"The maximum of {self.queue} is unknown.")
        doubt = f"{ASSUMED.capitalize()}." if self.assumed_line else ""
        return Story(summary, chain, Remedy("delete-pods", GangDeadlock.remedy.text, self.pods), doubt)


class GangDeadlock(Rule):
    name = "gang-deadlock"
    invariant = "Of the partly placed gangs that compete for something, one can still finish."
    evidence = "The log or a state dump. Where the gangs compete for a queue, only the dump has its maximum."
    remedy = Remedy("delete-pods", "Delete one of the gangs.")
    nature = "A limit of the scheduler's design"
    reports = (Deadlock,)
    needs = (Fact.CORE_BOOKS, Fact.PLACEHOLDERS)
    wants = (Fact.LIMITS,)
    relies_on = (*loggers.OF_LEDGERS, loggers.CORE_FSM)

    def check_application(self, application: Application) -> None:
        gang = self._partly_placed(application)
        if gang is None or not self._has_stood(gang) or not self.context.may_scan_nodes():
            return
        self.context.recheck(2 * self.state.clock - gang.moved.time)
        applications, survey = self.state.applications.values(), self.context.survey
        gangs = survey.once(_Gang, lambda: list(filter(None, map(self._partly_placed, applications))))
        for path in lineage(application.queue or "root"):
            rivals = [other for other in gangs if within(other.application.queue, path)]
            if len(rivals) < 2 or not all(map(self._has_stood, rivals)):
                continue
            limit = survey.once((_Gang, path), partial(self._limit, path))
            if limit is None or _is_deadlock(gang, rivals, limit):
                self._report(gang, rivals, path, limit)
                return
        self.explain_away(application.id)

    def _has_stood(self, gang: _Gang) -> bool:
        return self.overdue(Mark(self.state.seq, gang.moved.time), PATIENCE)

    def _partly_placed(self, application: Application) -> _Gang | None:
        if application.state != Core.ACCEPTED or not application.alive or not application.whole:
            return None
        placeholders = [pod for pod in self.state.pods_of(application) if pod.placeholder and not pod.gone]
        placed = [pod for pod in placeholders if pod.phase == "allocated" and not pod.release_asked_at]
        pending = [pod for pod in placeholders if pod.phase == "pending"]
        if not placed or not pending or any(pod.resource is None for pod in placed + pending):
            return None
        held, wanted = (total(*(pod.resource for pod in pods)) for pods in (placed, pending))
        return _Gang(application, placed, held, wanted, latest(*(pod.phase_at for pod in placed + pending)))

    def _limit(self, path: str) -> Resource | None:
        limit = self.context.survey.settings.limit_of(path)
        if path != "root" or limit is None:
            return limit
        occupied = total(*(node.occupied for node in self.state.nodes.values()))
        return {name: minus(limit, occupied).get(name, 0) for name in limit}

    def _report(self, gang: _Gang, rivals: list[_Gang], path: str, limit: Resource | None) -> None:
        state, queue = self.state, self.state.queues.get(path)
        source = self.context.survey.settings.assumed_source(path)
        limit_at, line = source or (queue.settings_at if queue else None, 0)
        deadlock = Deadlock(
            pattern="deadlock",
            first=latest(*(pod.phase_at for pod in gang.placed)),
            application=gang.application.id,
            rivals=[rival.application.id for rival in rivals],
            queue=path,
            placeholders=list(map(as_it_is_now, gang.placed[-_MAX_CITED:])),
            pods=full_names(*(pod for pod in state.pods_of(gang.application) if not pod.gone)),
            holds=gang.held,
            wants=gang.wanted,
            moved=gang.moved,
            limit=limit,
            limit_at=limit_at if limit else None,
            assumed_line=line,
        )
        self.report(deadlock, suspected(Fact.LIMITS) if limit is None or source else silence(gang.moved))


def _is_deadlock(gang: _Gang, rivals: list[_Gang], limit: Resource) -> bool:
    """All other pods end by themselves, so only what the gangs hold is in the way for good."""
    held = total(*(rival.held for rival in rivals))
    return all(exceeded(rival.wanted, held, limit) for rival in rivals) and not exceeded(gang.wanted, gang.held, limit)
