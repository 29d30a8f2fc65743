"""What is known of a stored batch without reading it."""

from msgspec import Struct

from ykreplay.eventstore.model.events import Event


class BatchInfo(Struct, frozen=True):
    id: int
    source: int
    source_name: str
    source_kind: str
    first_id: int
    count: int
    earliest: int
    latest: int
    opens_track: bool
    kinds: str
    block: int

    def has(self, kind: type[Event]) -> bool:
        return kind.__name__ in self.kinds.split()
