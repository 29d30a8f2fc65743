"""What the commands that write a file share."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import click

from ykreplay.cli.commands.options import Command, EvidenceOptions
from ykreplay.cli.commands.output_files import STANDARD_OUTPUT, OutputFile, check_distinct, force_option
from ykreplay.eventstore.ingest.own_output import Output
from ykreplay.eventstore.whole_files import OWNER_ONLY

if TYPE_CHECKING:
    from ykreplay.eventstore.timeline.ordered_events import OrderedEvents
    from ykreplay.replay.incident import Incident


def not_standard_output(_: click.Context, __: click.Parameter, path: str | None) -> str | None:
    if path == STANDARD_OUTPUT:
        raise click.BadParameter("it takes a file, not standard output")
    return path


_mapping_option = click.option(
    "--mapping",
    type=click.Path(dir_okay=False),
    callback=not_standard_output,
    help="With --redact, write each name's pseudonym here.",
)


def writes_file(command: Command) -> Command:
    for option in (
        force_option,
        _mapping_option,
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


def writes_page(command: Command) -> Command:
    for option in (
        force_option,
        _mapping_option,
        click.option("--redact", is_flag=True, help="Replace names with pseudonyms on the page, and only there."),
        click.option(
            "--html",
            metavar="FILE",
            type=click.Path(dir_okay=False),
            callback=not_standard_output,
            help="Also write the answer as a page that works offline.",
        ),
    ):
        command = option(command)
    return command


@dataclass(frozen=True)
class Handover:
    """The files that go to other people, from the options of `writes_file` or `writes_page`."""

    output: OutputFile
    redact: bool
    mapping: OutputFile | None

    @classmethod
    def of(
        cls, replaces: Collection[Output], output: str, redact: bool, mapping: str | None, force: bool
    ) -> "Handover":
        if mapping and not redact:
            raise click.UsageError("--mapping needs --redact")
        file = OutputFile(output, replaces, force)
        mapping_file = OutputFile(mapping, [Output.MAPPING], force, OWNER_ONLY) if mapping else None
        check_distinct(file, mapping_file)
        return cls(file, redact, mapping_file)

    @classmethod
    def of_page(
        cls, kind: Output, html: str | None, redact: bool, mapping: str | None, force: bool
    ) -> "Handover | None":
        if html:
            return cls.of([kind], html, redact, mapping, force)
        if redact or mapping:
            raise click.UsageError("--redact and --mapping are for the page, so they need --html")
        return None

    @contextmanager
    def incident(
        self, evidence: EvidenceOptions, finding: int | None = None, histories: bool = True
    ) -> Iterator["Incident"]:
        with evidence.opened(histories) as incident:
            self._check_against(incident)
            if finding is not None:
                incident.finding(finding)  # a wrong number is refused before the long work of masking
            shown, names = _masked(incident, histories) if self.redact else (incident, {})
            yield shown
            self.write_mapping(names)

    @contextmanager
    def events(self, evidence: EvidenceOptions) -> Iterator["OrderedEvents"]:
        from ykreplay.cli.render import terminal
        from ykreplay.replay.export import redacting

        with evidence.opened(histories=False) as incident:
            self._check_against(incident)
            if self.redact and redacting.is_long(incident):
                events, names = redacting.redacted_events(incident)
                terminal.notice(
                    "whether pseudonyms change the findings is not checked at this size; diagnose the output"
                )
            else:
                shown, names = _masked(incident, histories=False) if self.redact else (incident, {})
                events = shown.ordered
            yield events
            self.write_mapping(names)

    def _check_against(self, incident: "Incident") -> None:
        self.output.check_not_read(incident)
        if not incident.conclusions.simulated:  # a simulated run is then not an earlier export of it
            self.output.check_is_not(Output.SIMULATED_RUN)

    def write_mapping(self, names: dict[str, str]) -> None:
        import json

        if self.mapping:
            self.mapping.write([json.dumps(names, indent=1)])


def _masked(incident: "Incident", histories: bool) -> tuple["Incident", dict[str, str]]:
    from ykreplay.cli.render import terminal
    from ykreplay.replay.export import redacting

    masked, names = redacting.redacted(incident, histories)
    if not redacting.same_findings(incident, masked):
        terminal.notice("the findings differ under pseudonyms; read the output before you pass it on")
    return masked, names


def write(output: OutputFile, parts: Iterable[str], counted: bool = True) -> None:
    """Writes the file and says so. The lines of a page are not counted, as their number says nothing of it."""
    from ykreplay.cli.render import terminal

    lines = output.write(parts)
    if output.name != STANDARD_OUTPUT:
        size = f" ({terminal.count(lines, 'line')})" if counted else ""
        terminal.notice(f"wrote {output.name}{size}")
