"""What the commands that write a file share."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ykreplay.cli.commands.options import Command, Evidence

if TYPE_CHECKING:
    from ykreplay.eventstore.timeline.ordered_events import OrderedEvents
    from ykreplay.replay.incident import Incident

_MOST_EVENTS_CHECKED = 100_000  # a second diagnosis would take longer than the export


def _not_standard_output(_: click.Context, __: click.Parameter, path: str | None) -> str | None:
    if path == "-":
        raise click.BadParameter("it takes a file, as the answer goes to standard output")
    return path


html_option = click.option(
    "--html",
    metavar="FILE",
    type=click.Path(dir_okay=False),
    callback=_not_standard_output,
    help="Also write the answer as a page that works offline.",
)


def writes_file(command: Command) -> Command:
    for option in (
        click.option(
            "--mapping", type=click.Path(dir_okay=False), help="With --redact, write each name's pseudonym here."
        ),
        click.option(
            "--redact", is_flag=True, help="Replace names with pseudonyms, and leave out what may not be safe."
        ),
        click.option(
            "-o",
            "--output",
            required=True,
            type=click.Path(dir_okay=False, allow_dash=True),
            help="The file to write, or -.",
        ),
    ):
        command = option(command)
    return command


@contextmanager
def for_others(
    evidence: Evidence,
    output: str,
    redact: bool,
    mapping: str | None,
    finding: int | None = None,
    histories: bool = True,
) -> Iterator["Incident"]:
    with _opened_beside(evidence, output, redact, mapping, histories) as incident:
        if finding is not None:
            incident.finding(finding)  # a wrong number is refused before the long work of masking
        shown, names = _masked(incident, histories) if redact else (incident, {})
        yield shown
        _write_mapping(mapping, names)


@contextmanager
def events_for_others(evidence: Evidence, output: str, redact: bool, mapping: str | None) -> Iterator["OrderedEvents"]:
    from ykreplay.cli.render import terminal
    from ykreplay.replay.export import redacting

    with _opened_beside(evidence, output, redact, mapping, histories=False) as incident:
        if redact and len(incident) > _MOST_EVENTS_CHECKED:
            events, names = redacting.redacted_events(incident)
            terminal.notice("whether pseudonyms change the findings is not checked at this size; diagnose the output")
        else:
            shown, names = _masked(incident, histories=False) if redact else (incident, {})
            events = shown.ordered
        yield events
        _write_mapping(mapping, names)


@contextmanager
def _opened_beside(
    evidence: Evidence, output: str, redact: bool, mapping: str | None, histories: bool
) -> Iterator["Incident"]:
    if mapping and not redact:
        raise click.UsageError("--mapping needs --redact")
    with evidence.opened(histories) as incident:
        refuse_overwriting(evidence, incident, [Path(path).resolve() for path in (output, mapping) if path])
        yield incident


def _masked(incident: "Incident", histories: bool) -> tuple["Incident", dict[str, str]]:
    from ykreplay.cli.render import terminal
    from ykreplay.replay.export import redacting

    masked, names = redacting.redacted(incident, histories)
    if not redacting.same_findings(incident, masked):
        terminal.notice("the findings differ under pseudonyms; read the output before you pass it on")
    return masked, names


def _write_mapping(mapping: str | None, names: dict[str, str]) -> None:
    import json

    if mapping:
        with open(mapping, "w", encoding="utf-8", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            json.dump(names, file, indent=1)


def refuse_overwriting(evidence: Evidence, incident: "Incident", written: list[Path]) -> None:
    given = {Path(path).resolve() for path in evidence.paths or [evidence.db]}
    read = {part for report in incident.files if report.recognised for part in report.name.split("/")}
    for path in written:
        if path in given or written.count(path) > 1 or (path.name in read and not given.isdisjoint(path.parents)):
            raise click.UsageError(f"writing {path} would destroy evidence, or the other output")


def write(output: str, parts: Iterable[str], counted: bool = True) -> None:
    """The lines of a page are not counted, as their number says nothing of it."""
    from ykreplay.cli.render import terminal, waiting

    lines = 0
    with click.open_file(output, "w", encoding="utf-8") as file:
        for part in parts:
            if output == "-":
                waiting.end()
            file.write(terminal.harmless(part))
            lines += part.count("\n")
    if output != "-":
        terminal.notice(f"wrote {output}" + f" ({terminal.count(lines, 'line')})" * counted)
