"""The options that commands share, and opening the incident that they name."""

import os
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from ykreplay.eventstore.errors import UsageError

if TYPE_CHECKING:
    from ykreplay.replay.incident import Incident

Command = Callable[..., Any]

DEFAULT_DB = "ykreplay.db"
_DB_HELP = f"A SQLite file or a PostgreSQL URL.  [default: {DEFAULT_DB}]"

db_option = click.option("--db", metavar="DB", envvar="YKREPLAY_DB", default=DEFAULT_DB, help=_DB_HELP)
json_option = click.option("--json", "as_json", is_flag=True, help="Write JSON.")
release_option = click.option("--release", metavar="VERSION", help="The YuniKorn release, if the log does not say.")
at_option = click.option(
    "--at", metavar="POSITION", default="end", help="An event number, a time, FILE:LINE, start or end.  [default: end]"
)


@dataclass(frozen=True)
class EvidenceOptions:
    """PATHs to read directly, or an incident in a database."""

    paths: tuple[str, ...]
    db: str
    incident: str | None
    release: str | None
    scheduler: int | None = None

    @classmethod
    def named(cls, name: str, db: str, release: str | None = None) -> "EvidenceOptions":
        """A path or a stored incident. Where the name is that of both, the path wins unless --db is given."""
        as_path = cls((name,), db, None, release)
        is_path = name == "-" or os.path.exists(name)
        if is_path and not _is_db_given():
            return as_path
        from ykreplay.cli.render import terminal
        from ykreplay.eventstore.store.database import Database
        from ykreplay.eventstore.store.event_log import EventLog

        try:
            with Database.open(db, notify=terminal.notice) as database:
                return cls((), db, EventLog(database, name).name, release)
        except UsageError as error:
            if is_path:
                return as_path
            raise UsageError(f"{name}: no such file or folder, nor stored incident ({error})") from error

    @contextmanager
    def opened(self, histories: bool = True) -> Iterator["Incident"]:
        """`histories` says whether they are likely to be asked for."""
        from ykreplay.cli.render import imports as render_import
        from ykreplay.cli.render import terminal, waiting

        if self.paths:
            incident = imported(self.paths, None, None, self.release, histories=histories)
            terminal.notice_lines(render_import.troubles(incident.files))
        else:
            from ykreplay.replay.loading.opening import open_stored

            with waiting.shown():
                incident = open_stored(self.db, self.incident, terminal.notice)
        with incident, waiting.shown():
            incident = incident.of_scheduler(self.scheduler or 1)
            heading = incident.choice() if _answers_in_words() else []
            terminal.show(heading)
            terminal.notice_lines(notice for notice in incident.notices() if notice not in heading)
            yield incident

    def arguments(self, incident: "Incident") -> str:
        """What names the same evidence in another command."""
        timeline = incident.ordered.timeline
        scheduler = ["--scheduler", str(timeline.scheduler)] if timeline.schedulers else []
        if len(self.paths) > 4:
            return shlex.join(["PATH...", *scheduler])
        if self.paths:
            return shlex.join([*self.paths, *(["--release", self.release] if self.release else []), *scheduler])
        db = [] if self.db == DEFAULT_DB else ["--db", incident.ordered.log.database.label]
        named = ["--incident", incident.name] if self.incident or incident.choice() else []
        return shlex.join([*db, *named, *scheduler])


def _is_db_given() -> bool:
    return click.get_current_context().get_parameter_source("db") == click.core.ParameterSource.COMMANDLINE


def _answers_in_words() -> bool:
    """Whether this command's standard output is for a person. JSON, CSV and files must hold nothing else."""
    given = click.get_current_context().params
    return given.get("as_json") is False and not given.get("as_csv") and "output" not in given


def reads_evidence(command: Command) -> Command:
    @click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(allow_dash=True, readable=False))
    @db_option
    @click.option(
        "--incident", metavar="NAME", help="A stored incident; its name also works as PATH.  [default: the latest]"
    )
    @release_option
    @click.option(
        "--scheduler", type=click.IntRange(1), metavar="N", help="Which scheduler, if the evidence is from several."
    )
    @wraps(command)
    def with_evidence(
        paths: tuple[str, ...], db: str, incident: str | None, release: str | None, scheduler: int | None, **rest: Any
    ) -> Any:
        evidence = EvidenceOptions(paths, db, incident, release)
        if len(paths) == 1 and not incident:
            evidence = EvidenceOptions.named(paths[0], db, release)
        if evidence.paths and (_is_db_given() or incident):
            raise click.UsageError("give PATHs or --db and --incident, not both; `ykreplay import` stores PATHs")
        if release and not evidence.paths:
            raise click.UsageError("--release applies when PATHs are read")
        return command(replace(evidence, scheduler=scheduler), **rest)

    return with_evidence


def imported(
    paths: tuple[str, ...],
    db: str | None,
    name: str | None,
    release: str | None,
    jobs: int | None = None,
    histories: bool = True,
) -> "Incident":
    from ykreplay.cli.render import terminal
    from ykreplay.replay.loading.importing import Options, import_paths

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with _progress() as progress:
        return import_paths(paths, db, Options(name, release, jobs or cores, progress, terminal.notice, histories))


@contextmanager
def _progress() -> Iterator[Callable[[int, int], None]]:
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

    from ykreplay.cli.render import waiting
    from ykreplay.cli.render.terminal import console

    waiting.end()
    # With no thread of its own, the bar is safe beside the worker processes.
    columns = ("reading", BarColumn(), DownloadColumn(), TimeRemainingColumn())
    bar = Progress(*columns, console=console(errors=True), transient=True, auto_refresh=False)
    task = bar.add_task("reading", total=None)

    def advance(done: int, total: int) -> None:
        if done < total:
            bar.update(task, completed=done, total=total, refresh=True)
        elif bar.live.is_started:  # work may go on for long after the last byte
            shown.close()
            shown.enter_context(waiting.shown())

    with ExitStack() as shown:
        shown.enter_context(bar)
        yield advance
