"""Lists of incidents, and the rows of a query."""

import csv
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from ykreplay.cli.render import waiting
from ykreplay.cli.render.imports import overview_json
from ykreplay.cli.render.terminal import Line, console, count, table, visible
from ykreplay.eventstore.store.event_log import Source
from ykreplay.eventstore.store.pieces import STREAMS
from ykreplay.replay.incident import Incident


def _source_json(source: Source) -> dict[str, Any]:
    """A window reads only part of a file that runs through time, so that file's checksum is not known."""
    window = source.tally.window if source.kind in STREAMS else None
    checksum = None if window else source.checksum
    described = {"name": source.name, "kind": source.kind, "lines": source.tally.lines, "blake3": checksum}
    return described | {"window": window and window.to_json()}


def incident_json(incident: Incident) -> dict[str, Any]:
    sources = [_source_json(source) for source in incident.ordered.sources.values() if not source.tally.is_replaced]
    findings = [
        {"rule": found.rule, "severity": found.severity, "summary": found.summary} for found in incident.findings
    ]
    return overview_json(incident) | {"sources": sources, "findings": findings}


def incident_lines(incidents: list[dict[str, Any]]) -> Iterator[Line]:
    if not incidents:
        yield "The database holds no incident."
    for incident in incidents:
        releases = ", ".join(dict.fromkeys(run["release"] or "unknown" for run in incident["runs"])) or "unknown"
        span = f"{incident['start']} to {incident['end']}" if incident["start"] else "undated"
        yield [(incident["incident"], "bold"), f"  {count(incident['events'], 'event')}, release {releases}, {span}"]
        sources = [
            [
                s["name"],
                s["kind"],
                count(s["lines"], "line"),
                "a window" if s["window"] else (s["blake3"] or "unfinished")[:16],
            ]
            for s in incident["sources"]
        ]
        yield from table(sources, "  ", heading=False)
        yield from (
            f"  {found['severity'].upper()}  {found['rule']}  {found['summary']}" for found in incident["findings"]
        )


@contextmanager
def counting(what: str) -> Iterator[Callable[[int, int], None]]:
    """A progress bar, if there is a terminal to show it."""
    from rich.progress import Progress

    with Progress(console=console(errors=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task(what, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def cell(value: Any) -> Any:
    if isinstance(value, bytes | memoryview):
        return value.hex()
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return value if isinstance(value, str | int | float | None) else str(value)


def write_csv(columns: list[str], rows: Iterable[list[Any]]) -> None:
    def inert(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if value.lstrip().startswith(("=", "+", "-", "@")):
            return "'" + visible(value)
        return visible(value)

    waiting.end()
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(inert, columns))
    writer.writerows(map(inert, row) for row in rows)
