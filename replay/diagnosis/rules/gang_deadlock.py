from functools import partial
from typing import Any, NamedTuple

from ykreplay.eventstore.model.resources import Resource, exceeded, format_resource, minus, total
from ykreplay.fsm.state import Application, Mark, Pod, lineage, within
from ykreplay.replay.diagnosis.findings import Violation, cite
from ykreplay.replay.diagnosis.rules.base import DUMP, PATIENCE, Rule, enumerate_some, latest, warning
from ykreplay.replay.scheduling.obstacles import is_gone


class _Gang(NamedTuple):
    application: Application
    placed: list[Pod]
    held: Resource
    wanted: Resource
    moved: Mark


class GangDeadlock(Rule):
    name = "gang-deadlock"
    invariant = "Of the partly placed gangs that compete for something, one can still finish."
    evidence = "The log or a state dump. Where the gangs compete for a queue, only the dump has its maximum."
    advice = "Delete one of the gangs."
    tells_as_one = True

    def check_application(self, application: Application) -> None:
        gang = self._partly_placed(application)
        if gang is None or not self._has_stood(gang) or not self.checker.may_scan_nodes():
            return
        self.checker.recheck(f"application:{application.id}", 2 * self.state.clock - gang.moved.time)
        applications = self.state.applications.values()
        gangs = self.checker.survey.once(_Gang, lambda: list(filter(None, map(self._partly_placed, applications))))
        for path in lineage(application.queue or "root"):
            rivals = [other for other in gangs if within(other.application.queue, path)]
            if len(rivals) < 2 or not all(map(self._has_stood, rivals)):
                continue
            limit = self.checker.survey.once((_Gang, path), partial(self._limit, path))
            if limit is None:
                doubt = f"The maximum of {path} is unknown; {DUMP} has it."
                self._report(gang, rivals, path, None, **warning(doubt, tentative=True))
                return
            # All other pods end by themselves, so only what the gangs hold is in the way for good.
            held = total(*(rival.held for rival in rivals))
            if all(exceeded(rival.wanted, held, limit) for rival in rivals) and not exceeded(
                gang.wanted, gang.held, limit
            ):
                self._report(gang, rivals, path, limit)
                return
        self.checker.retract(self.name, application.id)

    def _has_stood(self, gang: _Gang) -> bool:
        return self.overdue(Mark(self.state.seq, gang.moved.time), PATIENCE)

    def _partly_placed(self, application: Application) -> _Gang | None:
        if application.state != "Accepted" or not application.alive or not application.whole:
            return None
        placeholders = [pod for pod in self.state.pods_of(application) if pod.placeholder and not is_gone(pod)]
        placed = [pod for pod in placeholders if pod.phase == "allocated" and not pod.release_asked_at]
        pending = [pod for pod in placeholders if pod.phase == "pending"]
        if not placed or not pending or any(pod.resource is None for pod in placed + pending):
            return None
        held, wanted = (total(*(pod.resource for pod in pods)) for pods in (placed, pending))
        return _Gang(application, placed, held, wanted, latest(*(pod.phase_at for pod in placed + pending)))

    def _limit(self, path: str) -> Resource | None:
        limit = self.state.limit_of(path)
        if path != "root" or limit is None:
            return limit
        occupied = total(*(node.occupied for node in self.state.nodes.values()))
        return {name: minus(limit, occupied).get(name, 0) for name in limit}

    def _report(self, gang: _Gang, rivals: list[_Gang], path: str, limit: Resource | None, **strength: Any) -> None:
        name, where = gang.application.id, "the cluster" if path == "root" else path
        chain = [
            link for pod in gang.placed[-20:] for link in cite(pod.phase_at, f"{name} gets a placeholder on {pod.node}")
        ]
        chain += cite(
            gang.moved, f"{name} holds {format_resource(gang.held)}, and needs {format_resource(gang.wanted)} more"
        )
        if limit and (queue := self.state.queues.get(path)):
            chain += cite(queue.settings_at, f"{where} has {format_resource(limit)} in all")
        who = enumerate_some(rival.application.id for rival in rivals)
        summary = f"{who} each hold part of {where}, and none {'can finish' if limit else 'has moved for a minute'}"
        first = latest(*(pod.phase_at for pod in gang.placed))
        queues = [] if path == "root" else [path]
        self.report_on(name, "deadlock", summary, first, chain, also=queues, scope=path, **strength)

    def summarise(self, violations: list[Violation]) -> str:
        return violations[0].summary

    def missing(self, kinds: set[str]) -> str | None:
        return None if "DumpTaken" in kinds else DUMP
