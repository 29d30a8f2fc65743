"""The one way in which a command writes a file: never over something else, and whole or not at all."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING

import click

from ykreplay.eventstore import whole_files
from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.ingest.own_output import BEGINNING_BYTES, Output, own_output

if TYPE_CHECKING:
    from ykreplay.replay.incident import Incident

STANDARD_OUTPUT = "-"

force_option = click.option(
    "--force", is_flag=True, help="Write over a file that is not this command's earlier output."
)


@dataclass(frozen=True)
class OutputFile:
    """Making one checks it, so a command makes its own before it does any work."""

    name: str
    replaces: Collection[Output]  # what the command writes, and so may write again
    force: bool
    mode: int = whole_files.AS_UMASK_ALLOWS

    def __post_init__(self) -> None:
        if self.name != STANDARD_OUTPUT:
            self._check()

    @property
    def path(self) -> Path:
        return Path(self.name)

    def _check(self) -> None:
        from ykreplay.replay.scenario.format import checksum

        whole_files.check_writable(self.path)
        if not self._is_guarded():
            return
        found = self._present()
        if found not in self.replaces:
            raise self._refusal(found.value if found else "a file that exists")
        if found is Output.SCENARIO and checksum.was_edited(self.path):
            raise self._refusal("a scenario that was edited")

    def _is_guarded(self) -> bool:
        return not self.force and self.name != STANDARD_OUTPUT and whole_files.has_content(self.path)

    def _present(self) -> Output | None:
        with self.path.open("rb") as file:
            return own_output(whole_files.text_of(file.read(BEGINNING_BYTES)))

    def check_is_not(self, output: Output) -> None:
        if self._is_guarded() and self._present() is output:
            raise self._refusal(output.value)

    def check_not_read(self, incident: "Incident") -> None:
        """An earlier output is evidence when the incident is read from it."""
        read = [report.path for report in incident.files if report.recognised]
        if self._is_guarded() and self.path.resolve() in read:
            raise self._refusal("the evidence that is being read")

    def _refusal(self, what: str) -> UsageError:
        return UsageError(f"writing {self.name} would destroy {what}; give another name, or add --force")

    @contextmanager
    def opened(self) -> Iterator[IO[bytes]]:
        self._check()  # a file may have come while the command worked
        with whole_files.writing(self.path, self.mode) as file:
            yield file

    def write(self, parts: Iterable[str]) -> int:
        """Gives the number of lines."""
        from ykreplay.cli.render import terminal, waiting

        if self.name == STANDARD_OUTPUT:
            waiting.end()
        lines = 0
        with click.open_file(self.name, "wb") if self.name == STANDARD_OUTPUT else self.opened() as file:
            for part in parts:
                file.write(terminal.harmless(part).encode())
                lines += part.count("\n")
        return lines


def check_distinct(*outputs: OutputFile | None) -> None:
    named = [output for output in outputs if output and not whole_files.is_stream(output.path)]
    if len({output.path.resolve() for output in named}) < len(named):
        raise UsageError(f"{named[0].name} is given for two outputs; give each a name of its own")


def with_checksum(scenario: str) -> str:
    """People edit scenarios, and an edited one must not pass for earlier output."""
    from ykreplay.cli.render import terminal
    from ykreplay.replay.scenario.format import checksum

    return checksum.with_checksum(terminal.harmless(scenario))
