"""The hashes that show a change: a chain through the batches, and a seal on each row that is outside it."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from blake3 import blake3
from sqlalchemy import Connection, Table, insert, select, update

from ykreplay.eventstore.errors import StoreError

FIRST_READING = 1

_encode = msgspec.msgpack.Encoder().encode


def link(previous: bytes, rows: bytes, block: bytes, source: str, opens_track: bool, reading: int) -> bytes:
    """The chain's next hash, from the digests of a batch's rows and block. A first reading is as in format 0001."""
    later = b"" if reading == FIRST_READING else b"\0%d" % reading
    return blake3(previous + rows + block + bytes([opens_track]) + source.encode() + later).digest()


def outlined(outline: bytes, block_id: int, first_line: int, lines: int, digest: bytes) -> bytes:
    """A source's outline, with one more block."""
    return blake3(_encode((outline, block_id, first_line, lines, digest))).digest()


def digest_of(rows: Iterable[Any]) -> bytes:
    digest = blake3()
    for row in rows:
        digest.update(_encode(row))
    return digest.digest()


def seal_of(row: Mapping[Any, Any]) -> bytes:
    return digest_of([sorted((str(name), value) for name, value in row.items() if name != "seal")])


def is_intact(row: Mapping[Any, Any]) -> bool:
    return bool(row["seal"] == seal_of(row))


def insert_sealed(connection: Connection, table: Table, **row: Any) -> None:
    """Inserts a row with its seal. Every other column must be given."""
    connection.execute(insert(table), row | {"seal": seal_of(row)})


def intact_row(connection: Connection, table: Table, row_id: int) -> dict[str, Any]:
    """Reads a row and checks its seal, so that a writer never puts a good seal on someone's change."""
    row = connection.execute(select(table).where(table.c.id == row_id)).mappings().first()
    if row is None:
        raise StoreError("the incident was removed while it was being written")
    if not is_intact(row):
        raise StoreError(f"the database's record of {row['name']} was changed; run `ykreplay db check`")
    return dict(row)


def update_sealed(connection: Connection, table: Table, row: dict[str, Any], **changes: Any) -> None:
    """Changes a row that `intact_row` gave, and seals it again."""
    connection.execute(update(table).where(table.c.id == row["id"]), changes | {"seal": seal_of(row | changes)})
