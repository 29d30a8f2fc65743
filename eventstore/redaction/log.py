"""An incident's log as it reads with pseudonyms. Nothing stored is changed."""

from collections.abc import Iterable
from itertools import count

from msgspec.structs import replace

from ykreplay.eventstore.model import codec
from ykreplay.eventstore.redaction.events import EventNamer, EventRedactor
from ykreplay.eventstore.redaction.lines import redact_line
from ykreplay.eventstore.redaction.pseudonyms import Pseudonyms
from ykreplay.eventstore.store.batch_info import BatchInfo
from ykreplay.eventstore.store.event_log import EventLog, Source
from ykreplay.eventstore.store.rows import NAME_FIELDS, Rows, picked, templates

LONG_INCIDENT = 100_000  # events; reading or folding more of them again would double the time of a command


class RedactedLog(EventLog):
    def __init__(self, original: EventLog, beside: "RedactedLog | None" = None) -> None:
        """A log that is compared with it, `beside`, is given the same pseudonyms, so it must not have been read yet."""
        super().__init__(original.database, original.name)
        self.name = "incident"
        logs = [beside, self] if beside else [self]
        # The first pass only finds the real names, so that the second never picks one as a pseudonym.
        names = _pseudonyms_of(logs, avoiding=set())
        real = set(names.mapping)
        if not real.isdisjoint(names.mapping.values()):
            names = _pseudonyms_of(logs, avoiding=real)
        for log in logs:
            log._use(names)

    def _use(self, names: Pseudonyms) -> None:
        self.names = names
        self._redact = EventRedactor(names)
        self._real = {pseudonym: name for name, pseudonym in names.mapping.items()}

    def name_everything(self, names: Pseudonyms) -> None:
        namer, batches = EventNamer(names), self.batches()
        try:
            if self.database.is_scratch or sum(batch.count for batch in batches) <= LONG_INCIDENT:
                for batch in batches:
                    _name(super().rows(batch), namer)
                return
            # The tables of names and details have each text once, and are read in a third of the time of the rows.
            for field, real_names in self.names_by_field().items():
                mask = namer.of_field(field)
                for name in real_names:
                    mask(name)
            for detail in self.details():
                namer(codec.decode(detail))
        except (ValueError, KeyError) as error:
            raise self.damaged(error) from error

    def rows(self, batch: BatchInfo) -> Rows:
        """The masked rows. Names and details repeat, so each is masked once for the batch."""
        rows, names, columns = super().rows(batch), list[str | None](), []
        for mask, column in zip(map(self._redact.of_field, NAME_FIELDS), rows.name_columns, strict=True):
            places = dict(zip(set(column), count(len(names)), strict=False))
            names += [(name := rows.names[number]) and mask(name) for number in places]
            columns.append(picked(places, column))
        details = [codec.encode(self._redact(detail)).decode() for detail in templates(rows)]
        return replace(rows, name_columns=columns, names=names, details=details)

    def sources(self) -> dict[int, Source]:
        """The sources under neutral names, as a file's name often has a cluster's or a customer's in it."""
        found, made = {}, dict[str, int]()
        for number, source in super().sources().items():
            made[source.kind] = made.get(source.kind, 0) + 1
            found[number] = replace(source, name=f"{source.kind}-{made[source.kind]}", cursor=None)
        return found

    def lines(self, source: int, first: int, last: int) -> dict[int, str]:
        return {number: redact_line(line, self.names) for number, line in super().lines(source, first, last).items()}

    def _unmask(self, name: str) -> str:
        return "/".join(self._real.get(part, part) for part in name.split("/"))

    def names_like(self, text: str, limit: int = 200) -> list[str]:
        found = super().names_like(self._unmask(text), limit)
        return ["/".join(self.names.mapping.get(part, part) for part in name.split("/")) for name in found]

    def batches_naming(self, names: Iterable[str]) -> set[int]:
        return super().batches_naming(map(self._unmask, names))

    def batches_with_queue(self, path: str) -> set[int]:
        """Every batch, as the stored details have only the queue's real path."""
        return {batch.id for batch in self.batches()}


def _pseudonyms_of(logs: list[RedactedLog], avoiding: set[str]) -> Pseudonyms:
    names = Pseudonyms()
    names.avoid(avoiding)
    for log in logs:
        log.name_everything(names)
    return names


def _name(rows: Rows, redact: EventRedactor) -> None:
    """Gives the batch's names their pseudonyms, numbered in order of first use, by row and then by field."""
    details, masks = templates(rows), list(map(redact.of_field, NAME_FIELDS))
    backwards = range(len(rows.times) - 1, -1, -1)
    first_uses = [
        (row, field, number)
        for field, column in enumerate([*rows.name_columns, rows.detail_column])
        for number, row in dict(zip(reversed(column), backwards, strict=True)).items()
    ]
    for _, field, number in sorted(first_uses):
        if field == len(masks):
            redact(details[number])
        elif name := rows.names[number]:
            masks[field](name)
