"""The options that commands share, and opening the incident that they name."""

import os
import shlex
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from ykreplay.eventstore.errors import UsageError

if TYPE_CHECKING:
    from ykreplay.eventstore.ingest.window.bounds import Bounds
    from ykreplay.replay.incident import Incident

Command = Callable[..., Any]

DEFAULT_DB = "ykreplay.db"
_MOST_PATHS_REPEATED = 4  # in a command that an answer suggests
_SLOW_SECONDS = 3
_DB_HELP = f"A SQLite file or a PostgreSQL URL.  [default: {DEFAULT_DB}]"

db_option = click.option("--db", metavar="DB", envvar="YKREPLAY_DB", default=DEFAULT_DB, help=_DB_HELP)
json_option = click.option("--json", "as_json", is_flag=True, help="Write JSON.")
release_option = click.option("--release", metavar="VERSION", help="The YuniKorn release, if the log does not say.")
at_option = click.option(
    "--at", metavar="POSITION", default="end", help="An event number, a time, FILE:LINE, start or end.  [default: end]"
)


def window_options(command: Command) -> Command:
    """Adds --since and --until, and hands them on as `bounds`."""

    @click.option("--since", metavar="TIME", help="Read PATHs from this time, or only their last 15m, 2h...")
    @click.option("--until", metavar="TIME", help="Read PATHs up to this time, or this long before their end.")
    @wraps(command)
    def with_bounds(since: str | None, until: str | None, **rest: Any) -> Any:
        from ykreplay.eventstore.ingest.window.bounds import Bounds

        return command(bounds=Bounds(since, until), **rest)

    return with_bounds


@dataclass(frozen=True)
class EvidenceOptions:
    """PATHs to read directly, or an incident in a database."""

    paths: tuple[str, ...]
    db: str
    incident: str | None
    release: str | None
    scheduler: int | None = None
    bounds: "Bounds | None" = None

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

    def within(self, bounds: "Bounds") -> "EvidenceOptions":
        if bounds and not self.paths:
            raise click.UsageError(
                "--since and --until apply when PATHs are read; "
                "a stored incident is quick as it is, and takes --at, or --from and --to"
            )
        return replace(self, bounds=bounds)

    @contextmanager
    def opened(self, histories: bool = True) -> Iterator["Incident"]:
        """`histories` says whether they are likely to be asked for."""
        from ykreplay.cli.render import imports as render_import
        from ykreplay.cli.render import terminal, waiting

        began = time.monotonic()
        if self.paths:
            incident = imported(self.paths, None, None, self.release, histories=histories, bounds=self.bounds)
            terminal.notice_lines(render_import.troubles(incident.files))
        else:
            from ykreplay.replay.loading.opening import open_stored

            with waiting.shown():
                incident = open_stored(self.db, self.incident, terminal.notice)
        seconds = time.monotonic() - began
        with incident, waiting.shown():
            incident = incident.of_scheduler(self.scheduler or 1)
            heading = incident.choice() if _answers_in_words() else []
            terminal.show(heading)
            terminal.notice_lines(notice for notice in incident.notices() if notice not in heading)
            yield incident
        if self.paths and seconds >= _SLOW_SECONDS and sys.stderr.isatty():
            # It comes last, after all that the command prints.
            advice = self._quicker_way(incident, seconds)
            click.get_current_context().call_on_close(lambda: terminal.notice(advice))

    def _quicker_way(self, incident: "Incident", seconds: float) -> str:
        store = f"run `ykreplay import {self._path_arguments(incident)}` once, then ask about the stored incident"
        if "-" in self.paths:
            store = "pipe it to `ykreplay import -` once, then ask about the stored incident"
        window = "" if self.bounds else f"add --since {_a_tenth_of(incident)} to read only the end, or "
        return f"Reading took {seconds:.0f} s. For a quicker answer, {window}{store}."

    def _path_arguments(self, incident: "Incident") -> str:
        paths = self.paths if len(self.paths) <= _MOST_PATHS_REPEATED else ["PATH..."]
        release = ["--release", self.release] if self.release else []
        return shlex.join([*paths, *release, *_window_arguments(incident)])

    def arguments(self, incident: "Incident") -> str:
        """What names the same evidence in another command."""
        timeline = incident.ordered.timeline
        scheduler = ["--scheduler", str(timeline.scheduler)] if timeline.schedulers else []
        if self.paths:
            return " ".join([self._path_arguments(incident), *scheduler])
        db = [] if self.db == DEFAULT_DB else ["--db", incident.ordered.log.database.label]
        named = ["--incident", incident.name] if self.incident or incident.choice() else []
        return shlex.join([*db, *named, *scheduler])


def _a_tenth_of(incident: "Incident") -> str:
    """A round duration that is at most a tenth of the incident's, or else a minute."""
    from ykreplay.eventstore.model.times import parse_duration

    tenth = (incident.conclusions.end - incident.conclusions.start) // 10
    return next((duration for duration in ("1h", "15m", "5m") if parse_duration(duration) <= tenth), "1m")


def _window_arguments(incident: "Incident") -> list[str]:
    """The window as times, which stay the same when a log grows."""
    from ykreplay.eventstore.model.times import format_time
    from ykreplay.eventstore.model.window import NO_END

    window, arguments = incident.window, []
    if window and window.since:
        arguments += ["--since", str(format_time(window.since))]
    if window and window.until != NO_END:
        arguments += ["--until", str(format_time(window.until))]
    return arguments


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
    @window_options
    @release_option
    @click.option(
        "--scheduler", type=click.IntRange(1), metavar="N", help="Which scheduler, if the evidence is from several."
    )
    @wraps(command)
    def with_evidence(
        paths: tuple[str, ...],
        db: str,
        incident: str | None,
        release: str | None,
        scheduler: int | None,
        bounds: "Bounds",
        **rest: Any,
    ) -> Any:
        evidence = EvidenceOptions(paths, db, incident, release)
        if len(paths) == 1 and not incident:
            evidence = EvidenceOptions.named(paths[0], db, release)
        if evidence.paths and (_is_db_given() or incident):
            raise click.UsageError("give PATHs or --db and --incident, not both; `ykreplay import` stores PATHs")
        if release and not evidence.paths:
            raise click.UsageError("--release applies when PATHs are read")
        return command(replace(evidence.within(bounds), scheduler=scheduler), **rest)

    return with_evidence


def imported(
    paths: tuple[str, ...],
    db: str | None,
    name: str | None,
    release: str | None,
    jobs: int | None = None,
    histories: bool = True,
    bounds: "Bounds | None" = None,
) -> "Incident":
    from ykreplay.cli.render import terminal
    from ykreplay.eventstore.ingest.window.bounds import Bounds
    from ykreplay.replay.loading.importing import Options, import_paths

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    options = Options(
        name, release, jobs or cores, notify=terminal.notice, histories=histories, bounds=bounds or Bounds()
    )
    if not sys.stderr.isatty():
        return import_paths(paths, db, options)
    from ykreplay.cli.render.reading import ReadingBar

    with closing(ReadingBar()) as bar:
        shown = replace(options, progress=bar.advance, on_faults=bar.show_faults, on_read=bar.finish)
        return import_paths(paths, db, shown)
