from functools import partial

from ykreplay.replay.diagnosis.evidence import STATED, suspected
from ykreplay.replay.diagnosis.facts import Fact
from ykreplay.replay.diagnosis.file_problems import FileProblem, file_problems
from ykreplay.replay.diagnosis.findings import Remedy
from ykreplay.replay.diagnosis.rule import Rule
from ykreplay.replay.scheduling.preflight.problems import by_release
from ykreplay.replay.scheduling.preflight.settings import fatal_settings
from ykreplay.replay.scheduling.preflight.validation import refusals

_EXCERPT = "It stands among other text and has no queues, so it may be only a part."


class RefusedConfiguration(Rule):
    name = "refused-configuration"
    invariant = "The queue configuration passes YuniKorn's own validation, and the settings let it start."
    evidence = "The queue configuration, bare or in its ConfigMap or Helm values."
    remedy = Remedy("configure", "Correct that line.")
    effect = "A running scheduler keeps its old configuration and tells only its log; a new one cannot schedule."
    nature = "A mistake in the configuration"
    reports = (FileProblem,)
    needs = (Fact.CONFIGURATION,)

    def check_at_end(self) -> None:
        for settings in self.state.given.settings:
            for found in file_problems("settings", fatal_settings(settings, self.state.releases), settings.at):
                self.report(found, suspected() if found.doubt else STATED)
        for given in self.state.given.configurations:
            configuration = given.configuration
            if configuration.served:
                continue
            cut = configuration.pasted and any(flaw.problem == "no-queues" for flaw in configuration.flaws)
            problems = by_release(partial(refusals, configuration), self.state.releases)
            lead = "YuniKorn refuses the whole configuration: "
            for found in file_problems("refused", problems, given.at, lead=lead, doubt=_EXCERPT if cut else ""):
                self.report(found, suspected() if found.doubt else STATED)
