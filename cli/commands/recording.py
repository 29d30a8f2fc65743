"""The commands that talk to a running scheduler."""

import os
import signal
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import click

from ykreplay.cli.commands.options import Command, db_option

if TYPE_CHECKING:
    from ykreplay.eventstore.live.client import Client
    from ykreplay.replay.diagnosis.findings import Finding


def _reaches_scheduler(command: Command) -> Command:
    for option in (
        click.option(
            "--ca-file",
            type=click.Path(exists=True, dir_okay=False),
            help="The authority that signed the server's certificate.",
        ),
        click.option(
            "--token-file",
            type=click.File(encoding="utf-8-sig", errors="replace"),
            help="Holds a bearer token; or set YKREPLAY_TOKEN.",
        ),
        click.argument("url"),
    ):
        command = option(command)
    return command


def _client(url: str, token_file: TextIO | None, ca_file: str | None) -> "Client":
    from ykreplay.eventstore.live.client import Client

    return Client(url, token_file.read().strip() if token_file else os.environ.get("YKREPLAY_TOKEN") or None, ca_file)


def _seconds(context: click.Context, parameter: click.Parameter, text: str) -> float:
    from ykreplay.eventstore.model.times import SECOND, parse_duration

    try:
        return max(parse_duration(text + "s" * text[-1:].isdecimal()) / SECOND, 0.01)
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


@click.command()
@_reaches_scheduler
@db_option
@click.option("--name", default="live", show_default=True, help="The incident to create or go on with.")
@click.option("--daily", is_flag=True, help="Start a new incident, NAME-DATE, at each midnight UTC.")
@click.option(
    "--log",
    type=click.Path(exists=True, dir_okay=False, allow_dash=True),
    help="Also follow this log across rotation, or - for standard input.",
)
@click.option(
    "--dump-every", metavar="TIME", default="5m", show_default=True, callback=_seconds, help="Between state dumps."
)
@click.option(
    "--poll", metavar="TIME", default="1s", show_default=True, callback=_seconds, help="Between writes to the database."
)
@click.option("--json", "as_json", is_flag=True, help="Write findings as JSON Lines.")
def record(
    url: str,
    token_file: TextIO | None,
    ca_file: str | None,
    db: str,
    name: str,
    daily: bool,
    log: str | None,
    dump_every: float,
    poll: float,
    as_json: bool,
) -> None:
    """Follow a running scheduler into a database. Findings are printed as they arise.

    Example: ykreplay record http://localhost:9080 --db audit.db --daily
    """
    from ykreplay.cli.render import findings as render_findings
    from ykreplay.cli.render import terminal
    from ykreplay.eventstore.store.database import Database
    from ykreplay.replay.live.recorder import Plan, Recorder

    def tell(finding: "Finding") -> None:
        if as_json:
            terminal.show_json(finding.to_json())
        else:
            terminal.show([*render_findings.finding_lines(finding), ""])
        sys.stdout.flush()

    def stop(number: int, _: object) -> None:
        recorder.stop.set()
        signal.signal(number, signal.SIG_DFL)  # a second signal does not wait

    with closing(_client(url, token_file, ca_file)) as client, Database.open(db, True, terminal.notice) as database:
        recorder = Recorder(client, database, Plan(name, daily, log, dump_every, poll), tell, terminal.notice)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop)
        terminal.notice(f"recording {client.label} as {recorder.journal.log.name} in {database.label}; Ctrl-C stops")
        recorder.run()


@click.command()
@_reaches_scheduler
@click.option(
    "-o", "--output", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The archive to write."
)
def collect(url: str, token_file: TextIO | None, ca_file: str | None, output: Path) -> None:
    """Take one snapshot of a scheduler, for a ticket. It has the dump, health, goroutines and event records.

    Example: ykreplay collect http://localhost:9080 -o bundle.tgz
    """
    from ykreplay.cli.render import terminal
    from ykreplay.eventstore.live.collect import collect as collect_into

    with closing(_client(url, token_file, ca_file)) as client:
        names = collect_into(client, output, terminal.notice)
    terminal.notice(f"wrote {output}: {', '.join(names)}. It has real names; the scheduler's log is not in it.")


COMMANDS = (record, collect)
