from collections.abc import Iterator
from functools import partial

from ykreplay.fsm.state import GivenConfiguration
from ykreplay.replay.diagnosis.evidence import BY_DESIGN
from ykreplay.replay.diagnosis.facts import Fact
from ykreplay.replay.diagnosis.file_problems import FileProblem, file_problems
from ykreplay.replay.diagnosis.findings import Remedy
from ykreplay.replay.diagnosis.rule import Rule
from ykreplay.replay.diagnosis.wording import enumerate_some
from ykreplay.replay.scheduling.preflight import in_force
from ykreplay.replay.scheduling.preflight.pitfalls import pitfalls
from ykreplay.replay.scheduling.preflight.problems import Problem, by_release
from ykreplay.replay.scheduling.preflight.settings import idle_settings

_NOT_IN_FORCE = "Its limits were not used. Apply it, or give the file that is in force."


class ConfigurationPitfall(Rule):
    name = "configuration-pitfall"
    invariant = "A queue configuration that is accepted does what it seems to say, and is the one in force."
    evidence = "The queue configuration. A log or a dump adds the cluster's size."
    remedy = Remedy("configure", "Correct that line.")
    effect = "It is legal, so YuniKorn gives no error."
    nature = "A mistake in the configuration"
    reports = (FileProblem,)
    needs = (Fact.CONFIGURATION,)

    def check_at_end(self) -> None:
        state = self.state
        for settings in state.given.settings:
            for found in file_problems("settings", idle_settings(settings), settings.at):
                self.report(found, BY_DESIGN)
        for given in state.given.configurations:
            # What is refused may be misread, and its other troubles would only hide the one that matters.
            if in_force.is_accepted(given.configuration, in_force.likeliest_release(state)):
                problems = by_release(partial(pitfalls, given.configuration, capacity=state.capacity), state.releases)
                for found in (*file_problems("pitfall", problems, given.at), *self._not_in_force(given)):
                    self.report(found, BY_DESIGN)

    def _not_in_force(self, given: GivenConfiguration) -> Iterator[FileProblem]:
        configuration, own = given.configuration, in_force.served(self.state)
        if own and (paths := list(in_force.differences(configuration, own.configuration))):
            other, against = own.at, (own.configuration.line, "the scheduler's own configuration")
            text = f"this is not the configuration in force: the scheduler's differs in {enumerate_some(paths)}"
        elif not own and (paths := list(in_force.unlisted(self.state, configuration))):
            other = self.state.queues[paths[0]].configured_at or given.at
            against = 0, f"the scheduler configures {paths[0]}"
            text = f"this is not the configuration in force: it lacks {enumerate_some(paths)}"
        else:
            return
        queue = dict(configuration.partition.walk()).get(paths[0])
        problem = Problem(queue.line if queue else configuration.line, text, _NOT_IN_FORCE, tuple(paths), against)
        yield from file_problems("not-in-force", [problem], given.at, other)
