"""The first cuts of a run in which a bug was seen. One that reproduces saves most of the shrinker's tries."""

from contextlib import suppress

from msgspec.structs import replace

from ykreplay.eventstore.errors import ReplayError
from ykreplay.eventstore.model.times import SECOND
from ykreplay.replay.diagnosis.findings import Finding
from ykreplay.replay.incident import Incident
from ykreplay.replay.scenario.format.editing import without_unused_queues
from ykreplay.replay.scenario.format.reading import parse_scenario
from ykreplay.replay.scenario.format.workload import Expected, Scenario
from ykreplay.replay.scenario.format.writing import format_scenario
from ykreplay.replay.scenario.from_finding.deriving import finding_scenario
from ykreplay.replay.scenario.hunt.generator.composing import Composition

# A lack of progress counts after a minute, which may begin only when an application completes.
LONGEST_WAIT_SECONDS = 100


def cuts_for(finding: Finding, incident: Incident, composition: Composition) -> list[str]:
    """What the finding's chain needs, then the plots that it names, and then those with the run's restart."""
    cuts: list[Scenario] = []
    with suppress(ReplayError):
        derived = replace(finding_scenario(incident, finding), assumptions=[], left_out=[])
        cuts.append(parse_scenario(format_scenario(derived)))
    named = _named_by(finding, incident, composition)
    if named.plots:
        cuts.append(named.scenario())
    if restarted := composition.with_its_restart(named):
        cuts.append(restarted.scenario())
    return [expecting(finding, without_unused_queues(cut)) for cut in cuts]


def _named_by(finding: Finding, incident: Incident, composition: Composition) -> Composition:
    culprits = set(finding.explanation.culprits if finding.explanation else ())
    applications = {pod.application for pod in incident.pods() if pod.application and pod.uid in culprits}
    return composition.about({*finding.subjects, *culprits, *applications})


def surroundings_of(finding: Finding, incident: Incident, composition: Composition) -> Scenario:
    """The part of the run that can have had a hand in the finding."""
    named = _named_by(finding, incident, composition)
    return ((composition.with_its_restart(named) or named) if named.plots else composition).scenario()


def expecting(finding: Finding, scenario: Scenario) -> str:
    """The text of a scenario that is to give the finding again, of any pod, since shrinking may change which."""
    expected = Expected(
        finding.rule, finding.pattern, function=finding.crashed_in, within=LONGEST_WAIT_SECONDS * SECOND
    )
    return format_scenario(replace(scenario, release=finding.release, expects=expected))
