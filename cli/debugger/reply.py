"""What a debugger command gives back, and the record by which it is known."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from ykreplay.cli.render.terminal import Line
from ykreplay.replay.debugger.session import Session


@dataclass
class Reply:
    lines: Iterable[Line] = ()
    data: dict[str, Any] = field(default_factory=dict)
    moved: bool = False  # the stop is shown after the lines


@dataclass(frozen=True)
class Command:
    usage: str
    aliases: str
    help: str
    run: Callable[[Session, str], Reply]
    repeats: bool = False  # on an empty line

    @property
    def name(self) -> str:
        return self.usage.split()[0]

    def accepts(self, argument: str) -> bool:
        """Whether the usage allows an argument, or having none."""
        _, _, expected = self.usage.partition(" ")
        return expected.startswith("[") or bool(argument) == bool(expected)
