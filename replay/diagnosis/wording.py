"""The sentences about a finding that the terminal, a ticket and the report share."""

from ykreplay.eventstore.model.times import format_duration
from ykreplay.replay.diagnosis.findings import Finding, Upstream
from ykreplay.replay.diagnosis.rules.base import enumerate_some


def harm(finding: Finding) -> str:
    if proven := [harm for harm in finding.harms if harm.proven]:
        waited = format_duration(max(harm.until - harm.since for harm in proven))
        verb = "waited" if not finding.ongoing else "has waited" if len(proven) == 1 else "have waited"
        who = enumerate_some(harm.name for harm in proven)
        return f"{who} {verb} {'up to ' * (len(proven) > 1)}{waited} for that quota."
    if finding.harms:
        who = enumerate_some(harm.name for harm in finding.harms)
        return f"{who} may be waiting for it; the queue's maximum is unknown."
    if finding.rule == "crash":
        return "Nothing is scheduled until the process has restarted and recovered."
    if finding.rule == "illegal-transition":
        return "The step is replayed as it was logged."
    lasted = finding.until - finding.first.time if finding.first.time else 0
    if finding.ongoing:
        return (
            f"It has lasted {format_duration(lasted)}, and the evidence shows no end."
            if lasted >= 10**9
            else "The evidence shows no end of it."
        )
    return f"It lasted {format_duration(lasted)}." if lasted > 0 else "It ended."


def repeats(finding: Finding) -> str:
    others = finding.labels[1:]
    if not others or finding.lead == len(finding.chain) > finding.count:
        return ""
    return f"The same happened {'in' if finding.rule == 'crash' else 'to'} {enumerate_some(others)}."


def upstream(issue: Upstream) -> str:
    name = ", ".join(issue.tickets) or "A known fault with no ticket"
    fix = f"Fixed in {issue.fixed_in}." if issue.fixed_in else "Not fixed."
    return f"{name} ({issue.basis}): {issue.mechanism}. {fix}"
