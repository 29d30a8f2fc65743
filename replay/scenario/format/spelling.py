"""How values are spelled in a scenario file. A field annotated with a `Spelling` is read and written by it."""

from functools import lru_cache
from typing import Annotated, Any

from ykreplay.eventstore.ingest.configuration import decode_configuration, to_document
from ykreplay.eventstore.ingest.typed_yaml import Mistake, Spelling
from ykreplay.eventstore.model.configuration import Configuration
from ykreplay.eventstore.model.queue_tree import configured_amount
from ykreplay.eventstore.model.resources import Resource, from_quantities, to_quantities
from ykreplay.eventstore.model.times import MILLISECOND, MINUTE, SECOND, format_exact_time, parse_duration, parse_time

LONGEST = 3650 * 1440 * MINUTE


def read_duration(text: str) -> int:
    duration = 0 if text == "0" else parse_duration(text)
    if duration > LONGEST:
        raise ValueError(f"{text} is longer than ten years")
    return duration


def write_duration(duration: int) -> str:
    """Writes a duration as `1h2m3.25s`, to the millisecond."""
    minutes, rest = divmod(round(duration / MILLISECOND) * MILLISECOND, MINUTE)
    hours, minutes = divmod(minutes, 60)
    parts = ((str(hours), "h"), (str(minutes), "m"), (f"{rest / SECOND:g}", "s"))
    return "".join(amount + unit for amount, unit in parts if amount != "0") or "0s"


def read_size(quantities: dict[str, str]) -> Resource:
    return _size(tuple(quantities.items()))


@lru_cache(maxsize=4096)
def _size(quantities: tuple[tuple[str, str], ...]) -> Resource:
    size = from_quantities(dict(quantities))
    if wrong := [name for name, amount in size.items() if not 0 <= amount < 2**63]:
        raise ValueError(f"the amount of {wrong[0]} is negative or too large")
    return size


def read_queues(document: Any) -> Configuration:
    if not isinstance(document, dict):
        raise Mistake("expected the content of queues.yaml, indented below this key and with no `|`")
    configuration = decode_configuration(document)
    for flaw in configuration.flaws:
        expected = f"; expected {flaw.expected}" if flaw.expected else ""
        raise Mistake(f"{flaw.problem.replace('-', ' ')} {flaw.key}".strip() + expected, line=flaw.line)
    for _, queue in configuration.partition.walk():
        for key, quantities in (("max", queue.maximum), ("guaranteed", queue.guaranteed)):
            for name, text in quantities.items():
                if configured_amount(name, text) is None:
                    raise Mistake(f"{text!r} is not a quantity that YuniKorn takes", line=queue.line_of(key, name))
    return configuration


Duration = Annotated[int, Spelling(read_duration, write_duration)]
Moment = Annotated[int, Spelling(parse_time, format_exact_time)]
Size = Annotated[Resource, Spelling(read_size, to_quantities, dict[str, str])]
Queues = Annotated[Configuration, Spelling(read_queues, to_document, Any)]
