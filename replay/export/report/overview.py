"""A few lines for a manager. They reword the conclusions and what `pending` says, and judge nothing themselves."""

from typing import NamedTuple

import numpy as np

from ykreplay.eventstore.model.times import SECOND, format_duration, format_time
from ykreplay.replay.diagnosis import facts, wording
from ykreplay.replay.diagnosis.findings import Conclusions, Finding
from ykreplay.replay.diagnosis.wording import counted, enumerate_some
from ykreplay.replay.questions.pending import Group, Pending
from ykreplay.replay.questions.shown import Shown, is_thin, next_source
from ykreplay.replay.questions.stats.figures import first_sight
from ykreplay.replay.questions.stats.history_tables import HistoryTables
from ykreplay.replay.questions.stats.statistics import Statistics

_CAPACITY = ("queue", "user-limit", "applications", "nodes", "too-large")
_MAX_ACTIONS = 4


class Point(NamedTuple):
    question: str
    answer: str
    commands: list[str] = []
    finding: int = 0  # the number of the one to link to


def overview(statistics: Statistics, pending: Pending, told: list[Shown]) -> list[Point]:
    conclusions = statistics.incident.conclusions
    # Of each cause, in the order in which `diagnose` prints them, what is still going on.
    leads = [max(members, key=lambda finding: finding.ongoing) for members in conclusions.causes]
    if not leads:
        return _without_findings(statistics, pending, told)
    lead = leads[0]
    wrong = Point("What is wrong", _wrong(lead, leads[1:]), finding=lead.number)
    sure = Point("How sure", f"{_certainty(lead)} {_coverage(statistics)}")
    if lead.is_about_a_file:
        return [wrong, Point("Who is hit", wording.harm(lead)), *_actions(lead, leads[1:]), sure]
    return [
        wrong,
        *_why(lead),
        Point("Since when", _since(lead, statistics) + _after_start(lead, conclusions)),
        Point("Who is hit", _hit(lead, pending)),
        *_actions(lead, leads[1:]),
        Point("Can it recur", _recurrence(lead)),
        sure,
    ]


def moment(time: int) -> str:
    return f"{text[:10]} {text[11:19]} UTC" if (text := format_time(time)) else "an unknown time"


def _wrong(lead: Finding, others: list[Finding]) -> str:
    text = lead.nature if lead.severity == "fault" else "A warning"
    if not lead.is_about_a_file:
        text += ", still going on" if lead.ongoing else ", which has ended"
    text += f": {lead.summary}."
    if not others:
        return text
    ongoing = sum(other.ongoing for other in others)
    tallies = {"still going on": ongoing, "ended": len(others) - ongoing}
    listed = ", ".join(f"{number:,} {course}" for course, number in tallies.items() if number)
    return f"{text} Other causes, below: {listed}."


def _actions(lead: Finding, others: list[Finding]) -> list[Point]:
    """What the leading finding asks for, and what the other causes need besides. Doing nothing comes last."""
    needed = [other for other in others if _adds_an_action(other, lead)]
    distinct: dict[str, Finding] = {}
    for other in needed:
        distinct.setdefault("restart" if other.remedy.action == "restart" else other.advice, other)
    chosen = list(distinct.values())[: _MAX_ACTIONS - 1]
    if not chosen:
        return [Point("What to do", advice(lead), lead.remedy.commands)]
    points: list[Point] = []
    for finding in sorted([lead, *chosen], key=lambda finding: finding.remedy.action == "none"):
        subject = f"{finding.severity} {finding.number}"
        if finding is not lead:
            subject += f" ({finding.summary})"
        question = "" if points else "What to do"
        points.append(Point(question, f"For {subject}: {advice(finding)}", finding.remedy.commands, finding.number))
    if more := len(needed) - len(chosen):
        points.append(Point("", f"Below: {counted(more, 'more cause')} to act on."))
    return points


def _adds_an_action(other: Finding, lead: Finding) -> bool:
    action = other.remedy.action
    if action == "none" or other.advice == lead.advice or action == lead.remedy.action == "restart":
        return False
    is_optional = action == "look" or other.remedy.can_wait
    return lead.remedy.action == "none" or not is_optional


def advice(finding: Finding) -> str:
    return " ".join([finding.advice, *wording.safety(finding.remedy)])


def _why(lead: Finding) -> list[Point]:
    cause = wording.cause(lead)
    return [Point("Why", cause)] if cause else []


def _since(lead: Finding, statistics: Statistics) -> str:
    incident, first = statistics.incident, lead.first
    event = incident.ordered.event(first.seq) if first.seq else None
    if not first.time:
        return f"Unknown: {first.source or 'the evidence'} has no time."
    if event and event.origin == "snapshot" and first.time == event.time:
        return f"Since {moment(first.time)} at the latest: {first.source} shows it, but not its beginning."
    if len(lead.episodes) > 1:
        return f"First at {moment(first.time)} ({first.source}), and {len(lead.episodes):,} times in all."
    if not lead.ongoing:
        return f"From {moment(first.time)} to {moment(lead.until)} ({first.source})."
    left = incident.conclusions.end - first.time
    when = f"{format_duration(left)} before" if left >= SECOND else "as"
    return f"Since {moment(first.time)}, {when} the evidence ends ({first.source})."


def _after_start(lead: Finding, conclusions: Conclusions) -> str:
    earlier = [run for run in conclusions.runs if run.seq <= lead.first.seq]
    if not (earlier and earlier[-1].from_start and 0 < earlier[-1].time < lead.first.time):
        return ""
    verb = "started" if len(earlier) == 1 else "restarted"
    return f" The scheduler had {verb} {format_duration(lead.first.time - earlier[-1].time)} earlier."


def _hit(lead: Finding, pending: Pending) -> str:
    named = "" if lead.harms or lead.frames else f"It concerns {enumerate_some(lead.labels)}. "
    told = {*lead.keys, *(harm.uid for harm in lead.harms)}
    if lead.explanation:
        told.update(lead.explanation.culprits)
    blaming = [group for group in pending.groups if any(found.cause == lead.cause for found in group.answer.findings)]
    behind = [pod.label for group in blaming for pod in group.pods if pod.uid not in told]
    others = f" Waiting behind it: {enumerate_some(behind)}." if behind else ""
    tied = told | {pod.uid for group in blaming for pod in group.pods}
    if unrelated := sum(pod.uid not in tied for group in pending.groups for pod in group.pods):
        others += f" Waiting at the end, with no known tie to it: {counted(unrelated, 'pod')}."
    elif lead.ongoing and lead.retains and not (pending.groups or pending.notes or lead.harms):
        others = " No pod waits for that room yet."
    return named + wording.harm(lead) + others


def _recurrence(lead: Finding) -> str:
    if not lead.upstream and lead.explanation and lead.explanation.trigger:
        return f"Yes, whenever {lead.explanation.trigger}. No known ticket matches, so no fix is known."
    if not lead.upstream:
        return "Assume so: no known ticket matches, so no fix is known."
    issue = lead.upstream[0]
    name = issue.tickets[0] if issue.tickets else "a known fault"
    if issue.fixed_in:
        return f"Yes, until an upgrade: it matches {name}, fixed in {issue.fixed_in}."
    return f"Yes: it matches {name}, and no release has a fix."


def _certainty(lead: Finding) -> str:
    inferred = sum(link.inferred for link in lead.chain[: lead.lead])
    steps = f"; {inferred} of its steps {'is' if inferred == 1 else 'are'} inferred" if inferred else ""
    claim = "Proven by the lines cited below" if lead.severity == "fault" else "Not proven to be a fault"
    sentences = [f"{claim}{steps}.", lead.doubt]
    if lead.explanation and lead.explanation.status == "inferred":
        sentences.append("The answer under Why is inferred, not proven.")
    return " ".join(filter(None, sentences))


def _coverage(statistics: Statistics) -> str:
    conclusions = statistics.incident.conclusions
    if facts.has_only_files(conclusions.given):
        return "Only the files were checked, against no running scheduler."
    if not conclusions.checked:
        return "Nothing could be checked."
    lacks = []
    if wanted := _wanted(conclusions):
        lacks.append(f"Some checks lacked {wanted}.")
    if conclusions.gaps or any(run.completeness.missing or not run.from_start for run in conclusions.runs):
        lacks.append("The evidence does not cover the whole time.")
    if queues := _without_known_limits(statistics.tables):
        names = enumerate_some(queues)
        lacks.append(f"Some pods could not be checked against limits: no dump shows those of {names} at their time.")
    return " ".join(lacks) or "Every check had the evidence that it needs."


def _without_known_limits(tables: HistoryTables) -> list[str]:
    """The queues in which a pod arrived while their settings were unknown."""
    names, periods = tables.pods.labels("queue"), tables.periods
    starts = [period.since.time for period in periods[1:]]
    period_of_pod = np.searchsorted(starts, tables.dated(first_sight(tables.pods)), side="right")
    unknown = set()
    for pair in np.unique(period_of_pod * len(names) + tables.pods["queue"]).tolist():
        period, queue = divmod(pair, len(names))
        if names[queue] and names[queue] not in periods[period].queues:
            unknown.add(names[queue])
    return sorted(unknown)


def _wanted(conclusions: Conclusions) -> str:
    return enumerate_some(facts.in_words([source]) for each in conclusions.unchecked for source in each.sources)


def _without_findings(statistics: Statistics, pending: Pending, told: list[Shown]) -> list[Point]:
    conclusions = statistics.incident.conclusions
    sure = Point("How sure", _coverage(statistics))
    if facts.has_only_files(conclusions.given):
        return [Point("What is wrong", f"Nothing was found in {facts.in_words(conclusions.given)}."), sure]
    whole = conclusions.checked and statistics.tables.is_whole_at(conclusions.end)
    short = [group for group in pending.groups if group.reason in _CAPACITY]
    share = f"{_pods(short):,} of {_pods(pending.groups):,} waiting pods"
    if not whole:
        wrong = "Unknown: the evidence shows too little to tell a fault from a lack of capacity."
        if told:
            wrong += f" It shows: {told[0].text}."
    elif short:
        wrong = f"Capacity. No fault was found, and at the end {share} lack room: {short[0].answer.text}."
    elif pending.groups:
        wrong = f"No fault was found. At the end, {pending.groups[0].answer.text}."
    else:
        wrong = "No fault was found."
    steps = []
    if whole and short:
        steps.append("Wait for room, or make some: `ykreplay what-if` tries a higher limit or more nodes.")
    if not whole or any(not unchecked.partly for unchecked in conclusions.unchecked):
        thin = is_thin(statistics.incident)
        wanted = facts.in_words([next_source(statistics.incident, told)]) if thin else _wanted(conclusions)
        steps.append(f"To rule out a fault, collect {wanted or 'a state dump'}.")
    return [
        Point("What is wrong", wrong),
        *([Point("Since when", _waiting_since(pending))] if pending.groups else []),
        Point("Who is hit", _waiters(statistics, pending, whole)),
        Point("What to do", " ".join(steps) or "The scheduler needs nothing."),
        sure,
    ]


def _pods(groups: list[Group]) -> int:
    return sum(len(group.pods) for group in groups)


def _waiting_since(pending: Pending) -> str:
    if (wait := pending.groups[0].waits[0]) is None:
        return "Unknown: the evidence does not show when the waits began."
    if pending.time <= wait:
        return f"The evidence is undated. Its longest wait is {format_duration(wait)}."
    return f"The longest wait began at {moment(pending.time - wait)}, {format_duration(wait)} before the end."


def _waiters(statistics: Statistics, pending: Pending, whole: bool) -> str:
    if pending.groups:
        names = enumerate_some(pod.label for group in pending.groups for pod in group.pods)
        return f"Waiting at the end: {names}." if whole else f"Waiting at the end: {names}. There may be more."
    waits = [(figures["longest_wait"] or 0, queue) for queue, figures in statistics.figures.items()]
    seconds, queue = max(waits, default=(0, ""))
    longest = f" The longest wait was {format_duration(round(seconds * SECOND))}, in {queue}." if seconds else ""
    return ("No pod waits at the end." if whole else "Unknown: not every pod is in the evidence.") + longest
