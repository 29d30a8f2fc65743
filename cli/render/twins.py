"""A life beside its nearest healthy twin."""

from collections.abc import Iterator

from ykreplay.cli.render.terminal import Line, clock
from ykreplay.replay.diagnosis.findings import Link, Twin

_MAX_WIDTH = 88


def twin_lines(twin: Twin) -> Iterator[Line]:
    left = [_cell(row.subject) for row in twin.rows]
    width = min(max(map(len, [twin.subject, *left])), _MAX_WIDTH)
    yield [(f"  {twin.subject.ljust(width)}  | {twin.twin}, which went well", "bold")]
    for row, own in zip(twin.rows, left, strict=True):
        text = f"{own.ljust(width)}  | {_cell(row.twin)}".rstrip()
        yield [("> ", "bold red"), (text, "bold")] if row.parts else f"  {text}"
    parting = next((row for row in twin.rows if row.parts), None)
    link = parting and (parting.subject or parting.twin)
    if link:
        yield [f"They part at event {link.seq}: {link.text}  ", (link.source, "cyan")]
    else:
        yield "They take the same steps."


def _cell(link: Link | None) -> str:
    if link is None:
        return ""
    return f"{clock(link.stamp)} {link.text}"
