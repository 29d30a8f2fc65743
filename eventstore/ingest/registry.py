"""The three shapes that an input format can have. Each file in `formats/` declares one as its `FORMAT`."""

import pkgutil
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple, TypeVar

from ykreplay.eventstore.model.events import Event
from ykreplay.eventstore.model.window import Window
from ykreplay.eventstore.store.pieces import SourceKind, Tally


class Found(NamedTuple):
    kind: SourceKind
    tracks: list[list[Event]]  # stretches of events that are each in order
    lines: Collection[int] = ()  # those that it took, of a file that may hold other things too


@dataclass(frozen=True)
class FileContext:
    """The file that is being read."""

    text: str
    tally: Tally
    release: str | None = None  # given by the user
    line: int = 1  # where the object begins
    pasted: bool = False  # the object stands among other text, and may be cut short
    window: Window | None = None


@dataclass(frozen=True)
class ChunkPlace:
    """Where a chunk stands in its file."""

    first_line: int = 1
    opens: bool = True
    closes: bool = True
    head: str = ""  # the file's first line, which names the columns of a CSV export
    release: str | None = None  # given by the user
    window: Window | None = None  # only its records are wanted


@dataclass(frozen=True)
class LineFormat:
    """A file of any length, which is recognised by its beginning and read a chunk at a time."""

    recognises: Callable[[str], bool]
    read: Callable[[str, ChunkPlace, Tally], Found]
    fallback: bool = False  # tried after the others
    stamp: re.Pattern[bytes] | None = None  # finds a record's time, so that a window can pass over the rest unread


@dataclass(frozen=True)
class ObjectFormat:
    """A JSON or YAML value: a whole file or, if it has `first_keys`, also pasted among other text."""

    recognises: Callable[[Any], bool]
    read: Callable[[Any, FileContext], Found | None]  # None leaves it to the next format
    first_keys: tuple[str, ...] = ()  # with one of which such an object begins
    telling_keys: tuple[str, ...] = ()  # one of which must be in a text for it to be searched
    fallback: bool = False


@dataclass(frozen=True)
class TextFormat:
    """Any other text: a whole file, or pasted among prose, a log or other formats."""

    recognises: Callable[[str], bool]
    read: Callable[[FileContext], Iterable[Found]]
    fallback: bool = False


Format = TypeVar("Format", LineFormat, ObjectFormat, TextFormat)


def declared_in(folder: str, name: str) -> list[Any]:
    """What each file of a folder of this package calls `name`, in the order of the files' names."""
    package = import_module(f".{folder}", __package__)
    files = pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    return [getattr(import_module(file.name), name) for file in files]


@cache
def _all_formats() -> list[Any]:
    return sorted(declared_in("formats", "FORMAT"), key=lambda found: found.fallback)


def formats(shape: type[Format]) -> list[Format]:
    return [found for found in _all_formats() if isinstance(found, shape)]
