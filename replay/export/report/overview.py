"""A few lines for a manager. They reword the conclusions and what `pending` says, and judge nothing themselves."""

from typing import NamedTuple

from ykreplay.eventstore.model.times import SECOND, format_duration, format_time
from ykreplay.replay.diagnosis import facts, wording
from ykreplay.replay.diagnosis.findings import Conclusions, Finding
from ykreplay.replay.diagnosis.wording import enumerate_some
from ykreplay.replay.questions.pending import Group, Pending
from ykreplay.replay.questions.shown import Shown, is_thin, next_source
from ykreplay.replay.questions.stats.statistics import Statistics

_CAPACITY = ("queue", "user-limit", "applications", "nodes", "too-large")


class Point(NamedTuple):
    question: str
    answer: str
    commands: list[str] = []


def leading(conclusions: Conclusions) -> Finding | None:
    """Of the cause that `diagnose` prints first, what is still going on."""
    members = next(iter(conclusions.causes), [])
    return max(members, key=lambda finding: finding.ongoing, default=None)


def overview(statistics: Statistics, pending: Pending, told: list[Shown]) -> list[Point]:
    conclusions = statistics.incident.conclusions
    if (lead := leading(conclusions)) is None:
        return _without_findings(statistics, pending, told)
    remedy = Point("What to do", " ".join([lead.advice, *wording.safety(lead.remedy)]), lead.remedy.commands)
    sure = Point("How sure", f"{_certainty(lead)} {_coverage(conclusions)}")
    if lead.is_about_a_file:
        return [
            Point("What is wrong", _wrong(lead, conclusions)),
            Point("Who is hit", wording.harm(lead)),
            remedy,
            sure,
        ]
    return [
        Point("What is wrong", _wrong(lead, conclusions)),
        *_why(lead),
        Point("Since when", _since(lead, statistics)),
        Point("Who is hit", _hit(lead, pending)),
        remedy,
        Point("Can it recur", _recurrence(lead)),
        sure,
    ]


def moment(time: int) -> str:
    return f"{text[:10]} {text[11:19]} UTC" if (text := format_time(time)) else "an unknown time"


def _wrong(lead: Finding, conclusions: Conclusions) -> str:
    kind = lead.nature if lead.severity == "fault" else "A warning"
    course = "" if lead.is_about_a_file else ", still going on" if lead.ongoing else ", which has ended"
    others = [members for members in conclusions.causes if members[0].cause != lead.cause]
    live = sum(any(finding.ongoing for finding in members) for members in others)
    tallies = [f"{live:,} still going on"] * bool(live) + [f"{len(others) - live:,} ended"] * (live < len(others))
    more = f" Other causes, below: {', '.join(tallies)}." if others else ""
    return f"{kind}{course}: {lead.summary}.{more}"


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


def _hit(lead: Finding, pending: Pending) -> str:
    named = "" if lead.harms or lead.frames else f"It concerns {enumerate_some(lead.labels)}. "
    told = {*lead.keys, *(harm.uid for harm in lead.harms)}
    blaming = [group for group in pending.groups if any(found.cause == lead.cause for found in group.answer.findings)]
    behind = [pod.label for group in blaming for pod in group.pods if pod.uid not in told]
    others = f" Waiting behind it: {enumerate_some(behind)}." if behind else ""
    tied = told | {pod.uid for group in blaming for pod in group.pods}
    if unrelated := sum(pod.uid not in tied for group in pending.groups for pod in group.pods):
        others += f" Waiting at the end, with no known tie to it: {unrelated:,} pod{'s' * (unrelated > 1)}."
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
    return f"{claim}{steps}. {lead.doubt}".strip()


def _coverage(conclusions: Conclusions) -> str:
    if facts.has_only_files(conclusions.given):
        return "Only the files were checked, against no running scheduler."
    if not conclusions.checked:
        return "Nothing could be checked."
    flawed = conclusions.gaps or any(run.completeness.missing or not run.from_start for run in conclusions.runs)
    if wanted := _wanted(conclusions):
        return f"Some checks lacked {wanted}."
    return "The evidence does not cover the whole time." if flawed else "Every check had the evidence that it needs."


def _wanted(conclusions: Conclusions) -> str:
    return enumerate_some(facts.in_words([source]) for each in conclusions.unchecked for source in each.sources)


def _without_findings(statistics: Statistics, pending: Pending, told: list[Shown]) -> list[Point]:
    conclusions = statistics.incident.conclusions
    sure = Point("How sure", _coverage(conclusions))
    if facts.has_only_files(conclusions.given):
        return [Point("What is wrong", f"Nothing was found in {facts.in_words(conclusions.given)}."), sure]
    whole = conclusions.checked and statistics.tables.is_whole_at(conclusions.end)
    short = [group for group in pending.groups if group.reason in _CAPACITY]
    share = f"{_pods(short):,} of {_pods(pending.groups):,} waiting pods"
    if not whole:
        wrong = "Unknown: the evidence shows too little to tell a fault from a lack of capacity."
        wrong += "".join(f" It shows: {first.text}." for first in told[:1])
    elif short:
        wrong = f"Capacity. No fault was found, and at the end {share} lack room: {short[0].answer.text}."
    else:
        wrong = "No fault was found." + "".join(f" At the end, {group.answer.text}." for group in pending.groups[:1])
    advice = ["Wait for room, or make some: `ykreplay what-if` tries a higher limit or more nodes."] * (
        whole and bool(short)
    )
    if not whole or any(not unchecked.partly for unchecked in conclusions.unchecked):
        thin = is_thin(statistics.incident)
        wanted = facts.in_words([next_source(statistics.incident, told)]) if thin else _wanted(conclusions)
        advice.append(f"To rule out a fault, collect {wanted or 'a state dump'}.")
    return [
        Point("What is wrong", wrong),
        *([Point("Since when", _waiting_since(pending))] if pending.groups else []),
        Point("Who is hit", _waiters(statistics, pending, whole)),
        Point("What to do", " ".join(advice) or "The scheduler needs nothing."),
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
        return f"Waiting at the end: {names}." + " There may be more." * (not whole)
    waits = [(figures["longest_wait"] or 0, queue) for queue, figures in statistics.figures.items()]
    seconds, queue = max(waits, default=(0, ""))
    longest = f" The longest wait was {format_duration(round(seconds * SECOND))}, in {queue}." if seconds else ""
    return ("No pod waits at the end." if whole else "Unknown: not every pod is in the evidence.") + longest
