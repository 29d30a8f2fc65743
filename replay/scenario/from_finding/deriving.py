"""Puts a finding's scenario together."""

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.model.times import SECOND
from ykreplay.replay.diagnosis.findings import Finding
from ykreplay.replay.incident import Incident
from ykreplay.replay.scenario.format.workload import Expected, Scenario, Timing
from ykreplay.replay.scenario.from_finding import actions
from ykreplay.replay.scenario.from_finding.cast import Cast, cast_of
from ykreplay.replay.scenario.from_finding.script import Script
from ykreplay.replay.scenario.from_finding.surroundings import Surroundings
from ykreplay.replay.scenario.from_finding.waits import WaitStaging
from ykreplay.replay.scenario.from_incident.extract import extract

_SPARE = 20 * SECOND
_LONGEST_LEAD, _LONGEST_PROOF = 45 * SECOND, 75 * SECOND  # the rules count a lack of progress after 60 s
_MANY_PODS = 200


def finding_scenario(incident: Incident, finding: Finding) -> Scenario:
    extracted = extract(incident)
    whole, cast, script = extracted.scenario, cast_of(incident, finding, extracted), Script()
    starts = actions.starts_of(incident, cast.horizon)
    cast.add_events([incident.ordered.event(start.seq) for start in starts])
    actions.add_milestones(script, cast)
    actions.add_comings_and_goings(script, cast, {pod.name: pod for pod in whole.pods()}, starts)
    actions.add_restarts(script, starts)
    waits = WaitStaging(incident, cast, extracted, script)
    around = Surroundings(incident, cast, extracted, script, waits, starts)
    actions.add_restarts(script, starts)  # again, as what was added may begin before an earlier one
    actions.drop_premature_milestones(script, cast)
    actions.add_refused_bindings(script, cast, starts)
    actions.add_holds(script, cast)
    actions.shorten_timeouts(script, cast, starts)
    if not (cast.applications or around.foreign_pods):
        raise UsageError(
            f"the evidence does not show the pods behind finding {finding.number}; add the log that leads up to it"
        )
    if cast.preemptions:
        _give_time_to_terminate(cast, whole.timing.deletion)
    kept, every = sum(len(home.pods) for home in cast.applications.values()), len(extracted.names)
    if every - kept > _MANY_PODS:
        cast.notes.append(f"It keeps {kept:,} of {every:,} pods. If load causes the fault, use the whole workload.")
    if finding.explanation and finding.explanation.status == "unknown" and not finding.upstream:
        cast.notes.insert(0, "The cause of the finding is unknown, so these steps may lack what set it off.")
    return Scenario(
        release=whole.release,
        expects=_expected(incident, finding, cast, script),
        assumptions=[
            *cast.notes,
            *(f"Of the whole workload: {text}" for text in extracted.assumed.sentences(without="running times")),
        ],
        left_out=extracted.left_out.sentences(without="failed bindings"),
        timing=Timing(placeholder_deletion=whole.timing.placeholder_deletion),
        configuration=around.configuration,
        nodes=list(around.nodes.values()),
        foreign_pods=around.foreign_pods,
        applications=list(cast.applications.values()),
        steps=script.steps(finding.first.seq),
    )


def _give_time_to_terminate(cast: Cast, usual: int) -> None:
    """Gives every pod the longest grace period, as the scheduler may choose another victim this time."""
    pods = [pod for home in cast.applications.values() for pod in home.pods]
    longest = max(usual, *(pod.grace or 0 for pod in pods))
    for pod in pods:
        pod.grace = longest or pod.grace


def _expected(incident: Incident, finding: Finding, cast: Cast, script: Script) -> Expected:
    last = max((action.time for action in script.actions), default=finding.first.time)
    logged, noticed = (incident.ordered.event(seq).time for seq in (cast.last_logged, finding.noticed))
    lead = min(max(logged - last, 0), _LONGEST_LEAD)
    within = (lead + min(max(noticed - max(logged, last), 0) + _SPARE, _LONGEST_PROOF)) // SECOND * SECOND
    return Expected(finding.rule, finding.pattern, finding.severity, _about(finding, cast), finding.crashed_in, within)


def _about(finding: Finding, cast: Cast) -> list[str]:
    """The most exact of its subjects that has a counterpart. A placeholder has none, so its application stands in."""
    for name in (*finding.keys[:1], *finding.subjects):
        if name in cast.pods or name in cast.placeholders:
            return [cast.subject(name).name]
        if name in finding.subjects and name not in cast.histories:
            return [name]
    return []
