"""What an import read, ignored and could not understand."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ykreplay.cli.render.terminal import Line, count, table
from ykreplay.eventstore.model.times import format_time
from ykreplay.eventstore.store.pieces import OUTSIDE

if TYPE_CHECKING:
    from ykreplay.eventstore.ingest.importer import FileReport
    from ykreplay.replay.incident import Incident

_MAX_TROUBLES = 8


def summary(incident: "Incident") -> Iterator[Line]:
    read = [report for report in incident.files if report.recognised and not report.is_outside]
    rows: list[list[Any]] = [["file", "kind", "lines", "events", "new", "repeats", "ignored", "not understood"]]
    for report in read:
        tally = report.tally
        numbers = (
            tally.lines,
            tally.events,
            report.new_events,
            tally.collapsed,
            sum(tally.ignored.values()),
            tally.unreadable,
        )
        rows.append([report.name, report.kind, *(f"{number:,}" for number in numbers)])
    yield from table(rows)
    ignored: Counter[str] = sum((Counter(report.tally.ignored) for report in read), Counter())
    del ignored[OUTSIDE]
    if ignored:
        common = "; ".join(f"{message} ({times:,})" for message, times in ignored.most_common(3))
        yield f"Ignored, as they change no state: {common}" + (
            f"; {len(ignored) - 3} other kinds" if len(ignored) > 3 else ""
        )
    yield from troubles(incident.files, len(incident.files))
    yield from incident.notices()
    conclusions, faults = incident.conclusions, len(incident.conclusions.faults)
    yield [
        (f"{incident.name}: ", "bold"),
        f"{count(len(incident), 'event')}, {runs_in_words(incident)}, ",
        f"{count(faults, 'fault')}, {count(len(conclusions.findings) - faults, 'warning')}",
    ]


def runs_in_words(incident: "Incident") -> str:
    runs = incident.conclusions.runs
    if not runs:
        return "no log, record or dump"
    labels = {f"{run.release} (inferred)" if run.release_basis == "inferred" else run.release: None for run in runs}
    noun = "simulated run" if incident.conclusions.simulated else "run"
    return f"{count(len(runs), noun)} of {', '.join(filter(None, labels)) or 'an unknown release'}"


def troubles(reports: "list[FileReport]", most: int = _MAX_TROUBLES) -> Iterator[Line]:
    lines = []
    for report in reports:
        if report.left_out_as:  # the incident's notices name it
            continue
        tally = report.tally
        facts = [f"{count(tally.unreadable, 'line')} not understood"] if tally.unreadable else []
        facts += [f"{count(tally.partial, 'record')} damaged, read in part"] if tally.partial else []
        if not report.recognised:
            lines.append(f"{report.name}: skipped, {(tally.problems or ['empty'])[0]}")
        elif facts or tally.problems:
            lines.append(f"{report.name}: {'; '.join(facts + tally.problems[:1])}")
    yield from lines[:most]
    if len(lines) > most:
        yield f"and {len(lines) - most} more files; `ykreplay import` lists them all"


def summary_json(incident: "Incident") -> dict[str, Any]:
    counts = ("lines", "events", "collapsed", "ignored", "unreadable", "partial", "problems")
    files = [
        {"name": report.name, "kind": report.kind, "new_events": report.new_events, "outside": report.is_outside}
        | {name: getattr(report.tally, name) for name in counts}
        for report in incident.files
    ]
    return overview_json(incident) | {"files": files}


def overview_json(incident: "Incident") -> dict[str, Any]:
    conclusions = incident.conclusions
    return {
        "incident": incident.name,
        "events": len(incident),
        "start": format_time(conclusions.start),
        "end": format_time(conclusions.end),
        "runs": [
            {"run": run.number, "seq": run.seq, "time": format_time(run.time), "release": run.release}
            | {"release_basis": run.release_basis or None, "from_start": run.from_start}
            | {"lines_checked": run.completeness.expected, "lines_missing": run.completeness.missing}
            for run in conclusions.runs
        ],
        "window": incident.window and incident.window.to_json(),
        "gaps": conclusions.gaps,
        "simulated": conclusions.simulated,
        "faults": len(conclusions.faults),
        "warnings": len(conclusions.findings) - len(conclusions.faults),
    }
