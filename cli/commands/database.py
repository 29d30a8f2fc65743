"""The commands that fill and look after a database."""

import re
import shlex
import sys
import time
from typing import TYPE_CHECKING, Any

import click

from ykreplay.cli.commands.options import db_option, imported, json_option, release_option, window_options
from ykreplay.cli.render import waiting

if TYPE_CHECKING:
    from ykreplay.eventstore.ingest.window.bounds import Bounds
    from ykreplay.eventstore.store.database import Database
    from ykreplay.replay.incident import Incident

# A query of the events alone need not wait for the other views.
_DERIVED_NAMES = re.compile(r"(?i)(?:pod|allocation|application|node|finding|queue|wait)(?:s|_rows)|usage")


@click.command("import")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...", type=click.Path(allow_dash=True, readable=False))
@db_option
@click.option("--name", help="The incident to create or join.  [default: made from the evidence]")
@window_options
@release_option
@click.option(
    "--jobs", type=click.IntRange(min=1), metavar="N", help="Processes that read.  [default: one for each core]"
)
@json_option
def import_(
    paths: tuple[str, ...],
    db: str,
    name: str | None,
    bounds: "Bounds",
    release: str | None,
    jobs: int | None,
    as_json: bool,
) -> None:
    """Store evidence in a database, for quick answers later.

    PATH is a file, a folder, an archive, or - for standard input.

    Example: ykreplay import logs/ --name outage
    """
    _show_what_was_read(imported(paths, db, name, release, jobs, bounds=bounds), as_json)


@click.command()
@db_option
@click.option("--incident", metavar="NAME", help="Which incident in the database.  [default: the latest]")
@click.option("--release", metavar="VERSION", help="The YuniKorn release.  [default: as given to import]")
@json_option
def reread(db: str, incident: str | None, release: str | None, as_json: bool) -> None:
    """Read a stored incident's lines again, with today's readers.

    What they read differently is appended, and answers every question from then on. The old reading stays stored.

    Example: ykreplay reread --incident outage
    """
    from ykreplay.cli.render import terminal
    from ykreplay.cli.render.database import counting
    from ykreplay.replay.loading.importing import Options
    from ykreplay.replay.loading.opening import reread_stored

    with counting("reading") as progress:
        opened = reread_stored(db, Options(incident, release, progress=progress, notify=terminal.notice))
    _show_what_was_read(opened, as_json)


def _show_what_was_read(incident: "Incident", as_json: bool) -> None:
    from ykreplay.cli.render import imports as render_import
    from ykreplay.cli.render import terminal

    with incident:
        if as_json:
            terminal.notice_lines(incident.notices())
            terminal.show_json(render_import.summary_json(incident), indent=True)
        else:
            terminal.show(render_import.summary(incident))


@click.group(invoke_without_command=True)
@db_option
@json_option
@click.pass_context
def incidents(context: click.Context, db: str, as_json: bool) -> None:
    """List the incidents in a database, or remove some.

    Example: ykreplay incidents --db audit.db
    """
    if context.invoked_subcommand:
        context.default_map = {"remove": {"db": db}}
        return
    from ykreplay.cli.render import database as render_database
    from ykreplay.cli.render import terminal
    from ykreplay.eventstore.store import upkeep
    from ykreplay.eventstore.store.database import Database
    from ykreplay.eventstore.store.event_log import EventLog
    from ykreplay.replay.incident import Incident
    from ykreplay.replay.loading.refresh import stale_readings

    with Database.open(db, notify=terminal.notice) as database, waiting.shown():
        terminal.notice_lines(stale_readings(database))
        listed = [
            render_database.incident_json(Incident(EventLog(database, name))) for name in upkeep.incident_ages(database)
        ]
    if as_json:
        terminal.show_json({"incidents": listed}, indent=True)
    else:
        terminal.show(render_database.incident_lines(listed))


@incidents.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option(
    "--older-than", metavar="AGE", help="Remove those that have not been written to for this long, such as 30d."
)
@click.option("--yes", is_flag=True, help="Do not ask.")
@db_option
def remove(names: tuple[str, ...], older_than: str | None, yes: bool, db: str) -> None:
    """Remove whole incidents, for good. This works on a full disk too.

    Example: ykreplay incidents remove --older-than 30d --yes
    """
    from ykreplay.cli.render import terminal
    from ykreplay.eventstore.model.times import parse_duration
    from ykreplay.eventstore.store import upkeep
    from ykreplay.eventstore.store.event_log import EventLog

    if bool(names) == bool(older_than):
        raise click.UsageError("give either names or --older-than")
    try:
        before = time.time_ns() - parse_duration(older_than) if older_than else 0
    except ValueError as error:
        raise click.UsageError(str(error)) from error
    chosen: list[str] = []

    def remove_chosen(database: "Database") -> None:
        ages = upkeep.incident_ages(database)
        if not chosen:  # else this is the second try, on a full disk
            chosen.extend(EventLog(database, name).name for name in dict.fromkeys(names))
            chosen.extend(name for name, written in ages.items() if written < before)
            if chosen and not yes:
                _confirm_removal(chosen)
        for name in chosen:
            if name in ages:
                upkeep.remove_incident(database, name)

    is_compact = upkeep.shrink(db, remove_chosen, terminal.notice)
    terminal.show([f"removed {name}" for name in chosen] or ["no incident is that old"])
    if chosen:
        _tell_what_remains(db, is_compact)


def _confirm_removal(names: list[str]) -> None:
    if not sys.stdin.isatty():
        raise click.UsageError(f"this would remove {', '.join(names)}; add --yes")
    click.confirm(f"Remove {', '.join(names)} for good?", abort=True)


def _tell_what_remains(db: str, is_compact: bool) -> None:
    from ykreplay.cli.render import terminal
    from ykreplay.eventstore.store.database import Database
    from ykreplay.eventstore.store.sqlite_files import backups

    with Database(db) as database:
        if not is_compact:
            command = f"ykreplay db compact --db {shlex.quote(database.label)}"
            terminal.notice(f"new evidence will reuse the space; `{command}` gives it back to the disk")
        if database.path:
            for backup in backups(database.path):
                terminal.notice(f"{backup} is a backup, and may still hold what was removed")


@click.command()
@click.argument("statement")
@db_option
@json_option
@click.option("--csv", "as_csv", is_flag=True, help="Write CSV. Text that a spreadsheet would run gets a ' before it.")
def sql(statement: str, db: str, as_json: bool, as_csv: bool) -> None:
    """Query the database, read-only. Its views include events, pods, waits, usage and findings.

    Example: ykreplay sql 'SELECT name, wait_seconds FROM pods ORDER BY 2 DESC LIMIT 5'
    """
    from ykreplay.cli.render import database as render_database
    from ykreplay.cli.render import terminal
    from ykreplay.eventstore.store.database import Database
    from ykreplay.eventstore.store.query import query
    from ykreplay.replay.loading.refresh import refresh, stale_readings

    with Database.open(db, notify=terminal.notice) as database, waiting.shown():
        stale = refresh(database) if _DERIVED_NAMES.search(statement) else []
        terminal.notice_lines([*stale, *stale_readings(database)])
        with query(database, statement) as (columns, found):
            rows = (list(map(render_database.cell, row)) for row in found)
            if as_json:
                terminal.show_json([dict(zip(columns, row, strict=True)) for row in rows], indent=True)
            elif as_csv:
                render_database.write_csv(columns, rows)
            else:
                terminal.show(terminal.table([list[Any](columns), *rows]))


@click.group("db")
def database_commands() -> None:
    """Check or compact a database, or change its format version."""


@database_commands.command()
@db_option
@json_option
def status(db: str, as_json: bool) -> None:
    """Show the database's format version. Changes nothing."""
    from ykreplay.cli.render import terminal
    from ykreplay.eventstore.store.database import Database
    from ykreplay.eventstore.store.schema import REVISIONS

    with Database(db) as database:
        revision = database.revision()
    standing = {None: "empty", REVISIONS[-1]: "current"}.get(revision, "older" if revision in REVISIONS else "newer")
    if as_json:
        terminal.show_json(
            {"database": database.label, "format": revision, "current": REVISIONS[-1], "status": standing}
        )
    else:
        found = f"{standing}, format {revision}" if revision else standing
        terminal.show([f"{database.label}: {found}; this ykreplay writes {REVISIONS[-1]}"])


@database_commands.command()
@db_option
def upgrade(db: str) -> None:
    """Create the tables, or bring them to the current format."""
    from ykreplay.cli.render import terminal
    from ykreplay.eventstore.store.database import Database
    from ykreplay.eventstore.store.schema import REVISIONS
    from ykreplay.replay.loading.refresh import refresh, stale_readings

    with Database(db, terminal.notice) as database, waiting.shown():
        database.migrate(REVISIONS[-1])
        terminal.notice_lines([*refresh(database), *stale_readings(database)])
    terminal.show([f"{database.label} has format {REVISIONS[-1]}"])


@database_commands.command()
@click.argument("revision", metavar="FORMAT")
@click.option("--yes", is_flag=True, help="Needed for `base`, which drops every table.")
@db_option
def downgrade(revision: str, yes: bool, db: str) -> None:
    """Go back to an earlier format. A SQLite file is backed up first."""
    from ykreplay.cli.render import terminal
    from ykreplay.eventstore.store.database import Database

    if revision == "base" and not yes:
        raise click.UsageError("`base` drops every table with its incidents; add --yes")
    with Database(db, terminal.notice) as database:
        if database.known_revision() is None:
            raise click.UsageError(f"{database.label} is empty")
        database.migrate(revision)
    terminal.show([f"{database.label} has format {revision}"])


@database_commands.command()
@db_option
@json_option
def check(db: str, as_json: bool) -> int:
    """Recompute every hash, to find any changed or missing row. Exits 3 on damage."""
    from ykreplay.cli.render import terminal
    from ykreplay.eventstore.store import integrity
    from ykreplay.eventstore.store.database import Database

    with Database.open(db, notify=terminal.notice) as database:
        problems, heads, sources = integrity.check(database)
    if as_json:
        verdict = {"sound": not problems, "problems": problems, "heads": heads, "source_hashes": sources}
        terminal.show_json(verdict, indent=True)
    else:
        hashes = (f"  {name}  {head}  sources {sources[name]}" for name, head in heads.items())
        terminal.show(problems or [f"{database.label} is sound", *hashes])
    return 3 if problems else 0


@database_commands.command()
@db_option
def rebuild(db: str) -> int:
    """Work out every incident's timeline, histories and findings again from its events."""
    from ykreplay.cli.render import terminal
    from ykreplay.eventstore.store.database import Database
    from ykreplay.replay.loading.refresh import refresh

    with Database.open(db, notify=terminal.notice) as database, waiting.shown():
        database.require_changeable()
        failures = refresh(database, from_scratch=True)
    terminal.show(failures or [f"rebuilt the timelines, histories and findings in {database.label}"])
    return 3 if failures else 0


@database_commands.command()
@db_option
def compact(db: str) -> None:
    """Give unused space back to the disk, and erase what is left of removed incidents."""
    from ykreplay.cli.render import terminal
    from ykreplay.eventstore.store import upkeep

    with waiting.shown():
        upkeep.shrink(db, upkeep.compact, terminal.notice)
    terminal.show(["compacted the database"])
    _tell_what_remains(db, is_compact=True)


COMMANDS = (import_, reread, incidents, sql, database_commands)
