"""Appending a new reading of stored blocks. The old one stays in the log, and in the hash chain."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import msgspec
from blake3 import blake3
from sqlalchemy import Connection, delete, select

from ykreplay.eventstore.store import schema
from ykreplay.eventstore.store.batch_writer import BatchWriter
from ykreplay.eventstore.store.event_log import EventLog, Source
from ykreplay.eventstore.store.pieces import Batch, Tally
from ykreplay.eventstore.store.rows import NO_ROWS
from ykreplay.eventstore.store.seals import FIRST_READING, intact_row, link, outlined, update_sealed
from ykreplay.eventstore.store.versions import reader_version

_NOTHING = Batch.of(NO_ROWS, False)


class Block(NamedTuple):
    id: int
    first_line: int
    lines: int
    digest: bytes


class _Link(NamedTuple):
    reading: int
    previous: bytes
    chain: bytes


@contextmanager
def new_reading(log: EventLog) -> Iterator["NewReading"]:
    """One transaction, so that nobody ever sees half of it."""
    log.database.share_with_readers()
    with log.database.writing() as connection:
        incident = intact_row(connection, schema.incidents, log.id)
        reading = NewReading(log, connection, incident["head"])
        yield reading
        update_sealed(connection, schema.incidents, incident, head=reading.head)


class NewReading:
    def __init__(self, log: EventLog, connection: Connection, head: bytes) -> None:
        self._log, self._connection, self.head = log, connection, head
        self._writer = BatchWriter(log.id)
        self._links: dict[int, list[_Link]] = defaultdict(list)  # of each block's newest reading
        b, previous = schema.batches.c, b""
        chain = select(b.block_id, b.reading, b.chain, schema.IN_NEWEST_READING).where(b.incident_id == log.id)
        for block, reading, stored, is_newest in connection.execute(chain.order_by(b.id)):
            if is_newest:
                self._links[block].append(_Link(reading, previous, stored))
            previous = stored

    def blocks(self, source: Source) -> list[Block]:
        b, outline = schema.blocks.c, b""
        query = select(b.id, b.first_line, b.lines, b.digest).where(b.source_id == source.id).order_by(b.id)
        blocks = [Block(*row) for row in self._connection.execute(query)]
        for block in blocks:
            outline = outlined(outline, *block)
        if outline != intact_row(self._connection, schema.sources, source.id)["outline"]:
            raise self._log.damaged(f"a block of {source.name} was changed or is missing")
        return blocks

    def text(self, block: Block) -> bytes:
        text = self._log.text(block.id)
        if blake3(text).digest() != block.digest:
            raise self._log.damaged(f"the stored text of block {block.id} was changed")
        return text

    def offer(self, source: Source, block: Block, batches: list[Batch]) -> bool:
        """Appends the block's batches, unless its newest reading has the very same. True if it did."""
        links = self._links[block.id]
        if not links and not batches:
            return False
        batches = batches or [_NOTHING]

        def linked(previous: bytes, batch: Batch, reading: int) -> bytes:
            return link(previous, batch.digest, block.digest, source.name, batch.opens_track, reading)

        # The chain already holds a hash of the old rows, so they need not be read.
        if len(links) == len(batches) and all(
            linked(old.previous, batch, old.reading) == old.chain for old, batch in zip(links, batches, strict=True)
        ):
            return False
        reading = (links[0].reading if links else FIRST_READING) + 1
        for batch in batches:
            self.head = linked(self.head, batch, reading)
            place = {"source_id": source.id, "block_id": block.id, "reading": reading}
            self._writer.write(self._connection, batch, chain=self.head, **place)
        return True

    def finish(self, source: Source, kind: str, tally: Tally, release: str | None) -> None:
        """Notes that today's readers have read all of the source."""
        row = intact_row(self._connection, schema.sources, source.id)
        read = {"kind": kind, "tally": msgspec.json.encode(tally).decode(), "release": release or ""}
        update_sealed(self._connection, schema.sources, row, reader=reader_version(), **read)
        if kind != source.kind:  # the order of events depends on it, and the head does not show it
            for table in (schema.timelines, *schema.VIEW_TABLES):
                self._connection.execute(delete(table).filter_by(incident_id=self._log.id))
