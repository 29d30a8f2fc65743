"""An incident's log as it reads with pseudonyms. Nothing stored is changed."""

from collections.abc import Iterable

from msgspec.structs import replace

from ykreplay.eventstore.model.events import Event
from ykreplay.eventstore.redaction.events import EventRedactor
from ykreplay.eventstore.redaction.lines import redact_line
from ykreplay.eventstore.redaction.pseudonyms import Pseudonyms
from ykreplay.eventstore.store.event_log import BatchInfo, EventLog, Source


class RedactedLog(EventLog):
    def __init__(self, original: EventLog) -> None:
        super().__init__(original.database, original.name)
        self.name, self._original = "incident", original
        # The first pass only finds the real names, so that the second never picks one as a pseudonym.
        self.names = Pseudonyms()
        self._name_everything()
        real = set(self.names.mapping)
        if not real.isdisjoint(self.names.mapping.values()):
            self.names = Pseudonyms()
            self.names.avoid(real)
            self._name_everything()
        self._redact = EventRedactor(self.names)
        self._real = {pseudonym: name for name, pseudonym in self.names.mapping.items()}

    def _name_everything(self) -> None:
        redact = EventRedactor(self.names, naming_only=True)
        for batch in self.batches():
            for event in self._original.read(batch):
                redact(event)

    def _read(self, batch: BatchInfo) -> list[Event]:
        return list(map(self._redact, self._original.read(batch)))

    def sources(self) -> dict[int, Source]:
        """File names often have a cluster's or a customer's in them."""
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
