"""Whether an import may join a stored incident. ykreplay's own output and other evidence never share one."""

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.ingest.own_output import Output, own_output
from ykreplay.eventstore.ingest.selection import OwnFile
from ykreplay.eventstore.model.times import TimeSpan
from ykreplay.eventstore.store.event_log import EventLog, Source

APPENDED = "appended-"  # begins the name of a source that was made in Python, and is spelled as an export is

_ADVICE = "use another --name"


def check_joining(log: EventLog, own: list[OwnFile]) -> None:
    """Raises if the import may not join. `own` has its files if they are ykreplay's own, and is else empty."""
    sources = list(log.sources().values())
    if not sources:
        return
    stored = _output_in(log, sources[0])
    if stored and not own:
        raise UsageError(f"{log.name} was read from {stored.value}, which no other evidence can join; {_ADVICE}")
    for file in own:
        if any(_is_same(file, source) for source in sources):
            continue
        if stored is not Output.EXPORT or not all(map(file.can_join, _spans(log))):
            raise UsageError(f"{file.name} is {file.output.value}, which cannot join what {log.name} holds; {_ADVICE}")


def _output_in(log: EventLog, source: Source) -> Output | None:
    if source.cursor is not None or source.name.startswith(APPENDED):
        return None
    if source.tally.window and source.kind == "events":  # its first lines may not be stored
        last = log.last_line(source.id)
        return own_output("\n".join(log.lines(source.id, last, last).values()))
    return own_output("\n".join(log.lines(source.id, 1, 10).values()))


def _is_same(file: OwnFile, source: Source) -> bool:
    if source.checksum is None:  # its import was interrupted
        return source.name == file.name
    return source.checksum == file.contents.checksum


def _spans(log: EventLog) -> list[TimeSpan]:
    return [TimeSpan(batch.earliest, batch.latest) for batch in log.batches()]
