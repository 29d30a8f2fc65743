from collections.abc import Iterable
from functools import partial

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.workloads import PodTemplate, Workload
from ykreplay.fsm.state import GivenConfiguration, Mark
from ykreplay.replay.diagnosis.evidence import BY_DESIGN
from ykreplay.replay.diagnosis.facts import Fact
from ykreplay.replay.diagnosis.file_problems import FileProblem, file_problems
from ykreplay.replay.diagnosis.findings import Remedy
from ykreplay.replay.diagnosis.rule import Rule
from ykreplay.replay.scheduling.preflight import gangs, in_force, queue_fit
from ykreplay.replay.scheduling.preflight.problems import Problem, by_release


class ManifestPitfall(Rule):
    name = "manifest-pitfall"
    invariant = "A workload's pods can take the places that its task groups reserve, and its queue can run it."
    evidence = "The workload's manifest, or a pod list alone. The queue configuration or a dump adds its queue."
    remedy = Remedy("configure", "Correct that line.")
    effect = "This follows from the manifest, whether or not it has run."
    nature = "A mistake in a manifest"
    reports = (FileProblem,)
    needs = (Fact.MANIFESTS,)
    wants = (Fact.QUEUE_TREE,)
    after_kinds = (e.PodsListed,)

    def after(self, event: e.PodsListed) -> None:
        """With a log or a dump, the other rules see what really came of these pods."""
        if self.state.run or self.state.dump_at:
            return
        members = (pod for pod in event.pods if pod.live and not pod.placeholder and (pod.gang or pod.group))
        kinds = {(pod.application, pod.group, str(pod.resource), pod.gang is None): pod for pod in members}
        workloads = (Workload("Pod", pod.name, templates=[PodTemplate(pod)]) for pod in kinds.values())
        self._check([(workload, Mark(event.seq, 0)) for workload in workloads], None)

    def check_at_end(self) -> None:
        if workloads := self.state.given.workloads:
            self._check(workloads, in_force.served(self.state) or in_force.assumed(self.state))

    def _check(self, given: list[tuple[Workload, Mark]], queues: GivenConfiguration | None) -> None:
        state = self.state
        files = {id(template): file for workload, file in given for template in workload.templates}
        applications = gangs.applications([workload for workload, _ in given])
        for application in applications:
            home = files[id(application.leader)]
            self._tell("task-groups", gangs.unused(application), home)
            for template in application.templates:
                too_large = by_release(partial(gangs.oversized, application, template), state.releases)
                self._tell("too-small", too_large, files[id(template)], home)
                self._tell("task-groups", gangs.mismatches(application, template), files[id(template)], home)
        if queues:
            partition, release = queues.configuration.partition, in_force.likeliest_release(state)
            for application in applications:
                for template, problem in queue_fit.unadmitted(application, partition, release):
                    self._tell("queue", [problem], files[id(template)], queues.at)
            for template, problem in queue_fit.deadlocks(applications, partition, release):
                self._tell("deadlock", [problem], files[id(template)], queues.at)

    def _tell(self, pattern: str, problems: Iterable[Problem], file: Mark, other: Mark | None = None) -> None:
        for found in file_problems(pattern, problems, file, other):
            self.report(found, BY_DESIGN)
