"""The stacks of all goroutines, from `/ws/v1/stack`."""

from ykreplay.eventstore.ingest import stacks
from ykreplay.eventstore.ingest.logs.reflow import HEADER
from ykreplay.eventstore.ingest.registry import FileContext, Found, TextFormat


def recognises(text: str) -> bool:
    """Whether the text is a dump of goroutines. Those in a log, or after a panic, belong to a crash."""
    if not stacks.GOROUTINE.search(text) or HEADER.search(text):
        return False
    return not any(map(stacks.PANIC.match, text.split("\n")))


def read(context: FileContext) -> list[Found]:
    return [Found("stacks", [[stacks.read_goroutines(context.text)]], range(1, context.text.count("\n") + 2))]


FORMAT = TextFormat(recognises, read)
