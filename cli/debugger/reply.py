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

    @property
    def needs_argument(self) -> bool:
        return " " in self.usage and not self.usage.split()[1].startswith("[")
