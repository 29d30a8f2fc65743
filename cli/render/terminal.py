"""All output passes here, so text from the evidence can never act as markup or as an escape sequence."""

import re
import sys
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import msgspec

from ykreplay.cli.render import waiting
from ykreplay.eventstore.model.times import format_time

if TYPE_CHECKING:
    from rich.console import Console

# A line is plain text, or pieces that may each have a style.
Piece = str | tuple[str, str]
Line = str | Sequence[Piece]

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ASCII_CONTROL = bytes(code for code in range(128) if _CONTROL.match(chr(code)) and chr(code) != "\n")


def visible(text: str) -> str:
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text).replace("\t", " ")


def harmless(text: str) -> str:
    """For a file, which someone will `cat`. Lines and tabs stay, and JSON still reads the same."""
    if text.isascii() and len(text.encode().translate(None, _ASCII_CONTROL)) == len(text):  # ten times as quick
        return text
    return _CONTROL.sub(lambda match: "\n" if match[0] == "\n" else f"\\u{ord(match[0]):04x}", text)


def plain(line: Line) -> str:
    pieces = [line] if isinstance(line, str) else line
    return visible("".join(piece if isinstance(piece, str) else piece[0] for piece in pieces)).rstrip()


@cache
def console(errors: bool = False) -> "Console":
    from rich.console import Console

    return Console(stderr=errors, highlight=False, markup=False, emoji=False, soft_wrap=True)


def show(lines: Iterable[Line]) -> None:
    if not sys.stdout.isatty():
        for line in lines:
            _write(sys.stdout, plain(line))
        return
    from rich.text import Text

    for line in lines:
        waiting.end()
        pieces = [
            (piece, "") if isinstance(piece, str) else piece for piece in ([line] if isinstance(line, str) else line)
        ]
        console().print(Text.assemble(*((visible(text), style) for text, style in pieces)))


def _write(stream: Any, text: str) -> None:
    (waiting.end if stream is sys.stdout else waiting.erase)()
    encoding = stream.encoding or "utf-8"
    stream.write((text if text.isascii() else text.encode(encoding, "backslashreplace").decode(encoding)) + "\n")


def show_json(document: Any, indent: bool = False) -> None:
    data = msgspec.json.encode(document)
    text = (msgspec.json.format(data) if indent and sys.stdout.isatty() else data).decode()
    waiting.end()
    sys.stdout.write(text if text.isascii() and "\x7f" not in text else re.sub(r"[^\x00-\x7e]", _escape, text))
    sys.stdout.write("\n")


def _escape(match: re.Match[str]) -> str:
    units = match[0].encode("utf-16-be").hex()
    return "".join(f"\\u{units[start : start + 4]}" for start in range(0, len(units), 4))


def notice(text: str) -> None:
    _write(sys.stderr, visible(text))


def notice_lines(lines: Iterable[Line]) -> None:
    for line in lines:
        _write(sys.stderr, plain(line))


def clock(time: int) -> str:
    return text[11:23] if (text := format_time(time)) else "--:--:--.---"


def table(rows: list[list[Any]], indent: str = "", heading: bool = True) -> list[Line]:
    from rich.cells import cell_len

    cells = [[visible("-" if cell is None else str(cell)) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = [
        indent + "  ".join(c + " " * (w - cell_len(c)) for c, w in zip(row, widths, strict=True)).rstrip()
        for row in cells
    ]
    return [[(line, "bold")] if heading and not index else line for index, line in enumerate(lines)]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
