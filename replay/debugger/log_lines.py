"""Which lines of the log a breakpoint means: those that one line of Go wrote, or those of an error."""

import difflib
from collections.abc import Callable

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.ingest.callers import Caller, caller_in
from ykreplay.eventstore.ingest.logs.remarks import read_record
from ykreplay.eventstore.model.events import Notice
from ykreplay.eventstore.store.batch_info import BatchInfo
from ykreplay.eventstore.timeline.ordered_events import OrderedEvents

LinesIn = Callable[[BatchInfo], dict[int, str]]  # the wanted lines of a batch's text, by number

_ERROR_LEVELS = ("ERROR", "DPANIC", "PANIC", "FATAL")
_MAX_NEAREST = 4


def written_at(ordered: OrderedEvents, path: str, line: int) -> LinesIn:
    """Refuses a line of Go that never logs in this evidence, and names the nearest that do."""
    *folders, file = path.split("/")

    def is_in_file(caller: Caller) -> bool:
        return caller.file == file and (not folders or caller.folder in ("", folders[-1]))

    def lines_in(batch: BatchInfo) -> dict[int, str]:
        found = _with_callers(ordered, batch, f"{file}:{line}")
        return {number: text for number, text, caller in found if is_in_file(caller) and caller.line == line}

    if any(map(lines_in, ordered.batches)):
        return lines_in
    samples = _sample_of_each_caller(ordered, f"{file}:")
    nearest = sorted(filter(is_in_file, samples), key=lambda caller: abs(caller.line - line))[:_MAX_NEAREST]
    if nearest:
        offers = "; ".join(_offer(caller, samples[caller]) for caller in sorted(nearest))
        raise UsageError(f"{path}:{line} never logs in this evidence. The nearest lines that do: {offers}")
    files = sorted({caller.path for caller in _sample_of_each_caller(ordered, ".go:")})
    close = difflib.get_close_matches(path, files, _MAX_NEAREST, cutoff=0.5)
    hint = f" The nearest files that do: {', '.join(close)}" if close else ""
    raise UsageError(f"no line of {path} logs in this evidence.{hint}")


def _with_callers(ordered: OrderedEvents, batch: BatchInfo, wanted: str) -> list[tuple[int, str, Caller]]:
    lines = ordered.log.lines_with(batch.block, wanted)
    return [(number, text, caller) for number, text in lines.items() if (caller := caller_in(text))]


def _sample_of_each_caller(ordered: OrderedEvents, wanted: str) -> dict[Caller, str]:
    return {caller: text for batch in ordered.batches for _, text, caller in _with_callers(ordered, batch, wanted)}


def _offer(caller: Caller, text: str) -> str:
    record = read_record(text)
    place = f"{caller.path}:{caller.line}"
    return f'{place} "{record.message[:60]}"' if record else place


def errors(ordered: OrderedEvents) -> LinesIn:
    """Every record of level ERROR or worse, though repeats are one event, and the errors of Kubernetes' libraries."""

    def is_error(text: str) -> bool:
        record = read_record(text)
        return record is not None and record.level in _ERROR_LEVELS

    def lines_in(batch: BatchInfo) -> dict[int, str]:
        found: dict[int, str] = {}
        for level in _ERROR_LEVELS:
            lines = ordered.log.lines_with(batch.block, level.lower())
            found |= {number: text for number, text in lines.items() if is_error(text)}
        if batch.has(Notice):
            for event in ordered.log.read(batch):
                if isinstance(event, Notice) and event.level in _ERROR_LEVELS:
                    found[event.line] = ordered.line_of(event)
        return found

    return lines_in
