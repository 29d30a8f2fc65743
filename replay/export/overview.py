"""Five lines for a manager."""

from ykreplay.eventstore.model.times import format_duration
from ykreplay.replay.diagnosis import wording
from ykreplay.replay.diagnosis.findings import Finding
from ykreplay.replay.diagnosis.wording import enumerate_some
from ykreplay.replay.incident import Incident
from ykreplay.replay.scheduling.obstacles import Survey

_CAPACITY = ("queue", "user-limit", "applications", "nodes", "too-large")


def overview(incident: Incident, longest_wait: tuple[str, int] | None) -> list[tuple[str, str]]:
    faults = incident.conclusions.faults
    lead = max(faults, key=lambda finding: (bool(finding.harms), -finding.number)) if faults else None
    return [
        ("Bug or capacity", _verdict(incident, lead)),
        ("Who was hit", _who(lead, longest_wait)),
        (
            "Workaround",
            lead.advice
            if lead
            else incident.findings[0].advice
            if incident.findings
            else "None is needed for the scheduler.",
        ),
        ("Can it recur", _recurrence(lead)),
        ("How sure", _certainty(incident, lead)),
    ]


def _verdict(incident: Incident, lead: Finding | None) -> str:
    if lead:
        others = len(incident.conclusions.faults) - 1
        kind = "A limit of the scheduler's design" if lead.rule == "gang-deadlock" else "A scheduler bug"
        return f"{kind}: {lead.summary}." + (
            f" {others} more {'fault is' if others == 1 else 'faults are'} below." if others else ""
        )
    state = incident.cursor().seek(len(incident))
    survey = Survey(state)
    waiting = [survey.obstacle(pod) for pod in state.pods.values() if pod.phase == "pending" and not pod.gone]
    if short := [obstacle for obstacle in waiting if obstacle.kind in _CAPACITY]:
        share = f"{len(short):,} of {len(waiting):,} waiting pods"
        return f"Capacity. No fault was found; at the end {share} lack room ({short[0].text})."
    return "No fault was found." + (
        f" There is a warning: {incident.findings[0].summary}." if incident.findings else ""
    )


def _who(lead: Finding | None, longest_wait: tuple[str, int] | None) -> str:
    if lead:
        named = not lead.harms and lead.rule != "crash"
        return (f"{enumerate_some(lead.labels)}. " if named else "") + wording.harm(lead)
    if longest_wait:
        pod, waited = longest_wait
        return f"Nobody by a fault. The longest wait for room was {format_duration(waited)}, by {pod}."
    return "Nobody, as far as the evidence shows."


def _recurrence(lead: Finding | None) -> str:
    if lead is None:
        return "There is no fault to recur."
    if not lead.upstream:
        return "Assume so: no known ticket matches, so no fix is known."
    issue = lead.upstream[0]
    name = issue.tickets[0] if issue.tickets else "a known fault"
    return (
        f"Yes, until an upgrade: it matches {name}, fixed in {issue.fixed_in}."
        if issue.fixed_in
        else f"Yes: it matches {name}, and no release has a fix."
    )


def _certainty(incident: Incident, lead: Finding | None) -> str:
    needs = list(dict.fromkeys(unchecked.needs for unchecked in incident.conclusions.unchecked))
    limit = f" Some checks lacked {enumerate_some(needs)}." if needs else " Every check had the evidence that it needs."
    if lead is None:
        return "No rule is broken in this evidence." + limit
    inferred = sum(link.inferred for link in lead.chain[: lead.lead])
    steps = f"; {inferred} of its steps {'is' if inferred == 1 else 'are'} inferred" if inferred else ""
    return f"The fault is proven by the lines cited below{steps}.{limit}"
