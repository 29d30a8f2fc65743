"""The entry point. Commands import what they need when they run, which keeps `--help` quick."""

import gc
import os
import signal
import sys
from concurrent.futures import BrokenExecutor
from typing import Any

import click

from ykreplay.cli.commands import database, exports, hunt, overviews, questions, recording, reproduce, scenario, what_if
from ykreplay.eventstore.errors import NoEvidence, ReplayError, UsageError

WRONG_USAGE, FAILURE, INTERRUPTED = 2, 3, 130


# As the manual is ordered.
_JOBS = {
    "Diagnose": "diagnose why pending stats compare export report",
    "Step": "debug replay events state code bt verify machines",
    "Plan": "what-if scenario",
    "Reproduce": "reproduce hunt",
    "Keep watch": "record collect import reread incidents sql db",
}


class _Commands(click.Group):
    def _by_job(self) -> dict[str, list[str]]:
        jobs = {job: [name for name in names.split() if name in self.commands] for job, names in _JOBS.items()}
        return jobs | {"Other": [name for name in self.commands if not any(name in names for names in jobs.values())]}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in self._by_job().values() for name in names]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for job, names in self._by_job().items():
            with formatter.section(job):
                formatter.write_dl([(name.ljust(width), self.commands[name].get_short_help_str(90)) for name in names])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            status = super().invoke(ctx)
            sys.stdout.flush()
        except BrokenPipeError:  # `| head` is no failure, and click's status for it would read as a fault
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 0
        return status


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="ykreplay", message="ykreplay %(version)s")
def ykreplay() -> None:
    """Replay an Apache YuniKorn incident, forwards and backwards, to the first wrong step.

    Start with `ykreplay diagnose PATH`, where PATH is a scheduler log, a state dump, or a folder or archive of both.
    Given a queues.yaml, Helm values or a workload's manifest, it checks them before you apply them.
    """


for module in (questions, overviews, exports, what_if, scenario, reproduce, hunt, recording, database):
    for command in module.COMMANDS:
        ykreplay.add_command(command)


@ykreplay.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the completion script for a shell.

    Example: eval "$(ykreplay completion bash)"
    """
    from click.shell_completion import get_completion_class

    if completer := get_completion_class(shell):
        click.echo(completer(ykreplay, {}, "ykreplay", "_YKREPLAY_COMPLETE").source())


def run(arguments: list[str] | None = None) -> int:
    try:
        status = ykreplay.main(arguments, "ykreplay", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        return WRONG_USAGE
    except (click.Abort, KeyboardInterrupt):
        return INTERRUPTED
    except (ReplayError, OSError, BrokenExecutor) as error:
        from ykreplay.cli.render import collecting, terminal

        terminal.notice(f"ykreplay: {error}")
        if isinstance(error, NoEvidence) and error.described:
            terminal.notice_lines(collecting.everything())
        return WRONG_USAGE if isinstance(error, UsageError) else FAILURE
    return status or 0


def tune_process() -> None:
    """Suits the interpreter and the allocator to our work. A benchmark that works in its own process calls it too."""
    # Events are made by the million and form no cycles, so frequent collections would only cost time.
    gc.set_threshold(400_000, 50, 100)
    # Once glibc has freed a block this large, it keeps the memory of a log's chunks, and does not fault it in anew.
    bytes(16 * 2**20)
    # numpy's BLAS is never called, but would start a busy thread for each core as it loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def main() -> None:
    tune_process()
    for name in ("SIGTERM", "SIGHUP"):  # leave as after Ctrl-C, so that scratch files are removed
        if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        status = run()
    except Exception:  # our own mistake; Python's status for it would read as "a fault was found"
        sys.excepthook(*sys.exc_info())
        status = FAILURE + 1
    gc.freeze()  # spares the exit a last collection of everything
    sys.exit(status)
