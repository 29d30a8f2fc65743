"""The sentences about a finding that the terminal, a ticket and the report share."""

from collections.abc import Iterable

from ykreplay.eventstore.model import releases
from ykreplay.eventstore.model.times import SECOND, format_duration, format_time
from ykreplay.fsm.state import Completeness, Silence
from ykreplay.replay.diagnosis.findings import Conclusions, Episode, Finding, Remedy, Run, Upstream

HEALINGS = {
    "restart": "the scheduler starts again",
    "pod-ended": "the pod ends",
    "placed": "the pod is placed",
    "released": "the core lets the pod go",
    "moved-on": "the scheduler has moved on",
}


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def enumerate_some(labels: Iterable[str], most: int = 4) -> str:
    listed = list(dict.fromkeys(labels))
    if len(listed) > most:
        listed[most - 1 :] = [f"{len(listed) - most + 1:,} more"]
    return " and ".join([", ".join(listed[:-1]), listed[-1]] if len(listed) > 1 else listed)


def verdict(conclusions: Conclusions) -> str:
    if not conclusions.checked:
        return "Nothing could be checked"
    faults, warnings = conclusions.faults, len(conclusions.findings) - len(conclusions.faults)
    causes, ended = len({fault.cause for fault in faults}), sum(not fault.ongoing for fault in faults)
    text = counted(len(faults), "fault") if faults else "No fault found"
    if causes < len(faults):
        text += f" with {counted(causes, 'cause')}"
    if ended:
        text += f" ({ended:,} ended)"
    if warnings:
        text += f", {counted(warnings, 'warning')}"
    return text


def healing(finding: Finding) -> str:
    link = finding.healed_by
    if link is None:
        return ""
    ends = "The last time ends" if len(finding.episodes) > 1 else "It ends"
    return f"{ends} at {format_time(link.time) or 'an unknown time'}, when {link.text} ({link.source})."


def harm(finding: Finding) -> str:
    """Who waits because of it or, if nobody is known to, how long it has lasted."""
    if proven := [harm for harm in finding.harms if harm.proven]:
        who = enumerate_some(harm.name for harm in proven)
        waited = format_duration(max(harm.until - harm.since for harm in proven))
        if len(proven) > 1:
            return f"{who} {'have waited' if finding.ongoing else 'waited'} up to {waited} for that room."
        return f"{who} {'has waited' if finding.ongoing else 'waited'} {waited} for that room."
    if finding.harms:
        who = enumerate_some(harm.name for harm in finding.harms)
        return f"{who} may {'be' if finding.ongoing else 'have been'} waiting for it, but the evidence cannot tell."
    return finding.effect or _duration(finding)


def _duration(finding: Finding) -> str:
    if len(finding.episodes) > 1:
        text = f"It happened {len(finding.episodes):,} times: {enumerate_some(map(_episode, finding.episodes))}."
        return f"{text} The evidence shows no end of the last." if finding.ongoing else text
    lasted = format_duration(finding.lasted)
    if not finding.ongoing:
        return f"It lasted {lasted}." if finding.lasted > 0 else "It ended."
    if finding.lasted < SECOND:
        return "The evidence shows no end of it."
    return f"It has lasted {lasted}, and the evidence shows no end."


def _episode(episode: Episode) -> str:
    began = format_time(episode.since)
    if began is None:
        return "once at an unknown time"
    return f"for {format_duration(episode.until - episode.since)} from {began[11:19]}"


def cause(finding: Finding) -> str:
    """Empty where the finding or a known issue says all that there is to say."""
    explanation = finding.explanation
    if explanation is None:
        return ""
    if explanation.status == "inferred":
        return f"{'What sets it apart' if finding.upstream else 'Cause'} (inferred): {explanation.text}"
    return "" if finding.upstream else f"Cause unknown: {explanation.text}"


def repeats(finding: Finding) -> str:
    others = finding.labels[1:]
    if not others or finding.lead == len(finding.chain) > finding.count:
        return ""
    return f"The same happened {'in' if finding.frames else 'to'} {enumerate_some(others)}."


def upstream(issue: Upstream) -> str:
    name = ", ".join(issue.tickets) or "A known fault with no ticket"
    fix = f"Fixed in {issue.fixed_in}." if issue.fixed_in else "Not fixed."
    return (
        f"{name} ({issue.basis}): {issue.mechanism}. {fix} {' '.join([*issue.addresses[:1], *issue.commits])}".strip()
    )


def safety(remedy: Remedy) -> list[str]:
    if remedy.action != "restart":
        return []
    if remedy.hazards:
        return ["A restart is not safe now.", *remedy.hazards]
    if remedy.restart_is_safe is None:
        return ["Whether a restart is safe now is unknown, as the evidence does not show the whole state."]
    return ["None of the known hazards of a restart is present."]


def notices(conclusions: Conclusions) -> list[str]:
    """What limits every answer about an incident."""
    runs = conclusions.runs
    untested = sorted({run.release for run in runs if run.release and not releases.is_supported(run.release)})
    span = f"{releases.OLDEST} to {releases.NEWEST}"
    found = [
        f"release {release} {'may be' if release.endswith(releases.OR_EARLIER) else 'is'} outside {span}; "
        "it is read as far as its wording is known"
        for release in untested
    ]
    if conclusions.simulated:
        found.insert(0, "this incident is simulated: its events come from ykreplay's model, not from a scheduler")
    if lossy := [run for run in runs if run.completeness.missing]:
        tallies = [run.completeness for run in lossy]
        tally = Completeness(sum(t.expected for t in tallies), sum(t.missing for t in tallies))
        where = f" of run {enumerate_some(str(run.number) for run in lossy)}" if len(lossy) < len(runs) else ""
        found.append(f"{loss(tally)}{where}, so its silence proves nothing there")
    return found + _quiet_loggers(runs)


def _quiet_loggers(runs: list[Run]) -> list[str]:
    """One notice for each set of loggers that were quiet together."""
    together: dict[str, list[Silence]] = {}
    for run in runs:
        for silence in run.completeness.silences:
            if silence.shown_by:
                when = _stretch(silence)
                together.setdefault(f"in run {run.number} {when}" if len(runs) > 1 else when, []).append(silence)
    stretches: dict[tuple[tuple[str, ...], bool], list[str]] = {}
    for when, silences in together.items():
        names = tuple(sorted(silence.logger for silence in silences))
        stretches.setdefault((names, all(silence.is_set for silence in silences)), []).append(when)
    return [_quiet(names, enumerate_some(whens), is_set) for (names, is_set), whens in stretches.items()]


def _stretch(silence: Silence) -> str:
    began = f"the reload at {format_time(silence.since.time)}" if silence.after_reload else "the start"
    if silence.ended and silence.until:
        return f"from {began} to the reload at {format_time(silence.until.time)}"
    return f"from {began}"


def _quiet(names: tuple[str, ...], when: str, is_set: bool) -> str:
    who = f"the logger {names[0]} is" if len(names) == 1 else f"the loggers {enumerate_some(names, most=6)} are"
    why = "set above INFO, as the dump shows" if is_set else "set above INFO, or filtered out of the log"
    setting = f"log.{names[0]}.level" if len(names) == 1 else "log.NAME.level of each"
    return (
        f"{who} silent {when} ({why}). Those steps are unknown and were not checked. "
        f"To log them, set {setting} to INFO in the ConfigMap yunikorn-configs"
    )


def loss(tally: Completeness) -> str:
    """Only some lines can be checked, and the rest are taken to have fared alike."""
    one_in = float(f"{max(tally.expected, tally.missing) / tally.missing:.1g}")
    return "much of the log is missing" if one_in < 3 else f"about 1 line in {one_in:,.0f} is missing from the log"
