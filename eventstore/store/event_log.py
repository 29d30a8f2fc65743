"""Reading one incident's log: its sources, batches, names and original lines."""

from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, exists, func, or_, select

from ykreplay.eventstore.errors import StoreError, UsageError
from ykreplay.eventstore.model import codec
from ykreplay.eventstore.model.events import Event
from ykreplay.eventstore.model.window import Window
from ykreplay.eventstore.store import schema, scratch
from ykreplay.eventstore.store.batch_info import BatchInfo
from ykreplay.eventstore.store.bulk import select_columns, select_distinct
from ykreplay.eventstore.store.database import Database
from ykreplay.eventstore.store.pieces import DATED, Tally, decompress
from ykreplay.eventstore.store.provenance import latest, provenances
from ykreplay.eventstore.store.rows import MAX_NAME_LENGTH, NAME_FIELDS, NO_ROWS, Rows, unpack

_IDS_PER_QUERY = 5000
_ROW_COLUMNS = ["id", "time_ns", "line", "detail_id", *(f"{name}_id" for name in NAME_FIELDS)]
_IN_USE = (schema.IN_NEWEST_READING, schema.batches.c.events > 0)


class Source(Struct):
    id: int
    name: str
    kind: str
    checksum: str | None
    tally: Tally
    cursor: str | None
    reader: str
    release: str | None


class EventLog:
    def __init__(self, database: Database, name: str | None = None) -> None:
        """Opens the named incident or, with no name, the one most recently imported or begun."""
        self.database = database
        table = schema.incidents
        with database.reading() as connection:
            known = connection.execute(select(table.c.name, table.c.id).order_by(table.c.updated_ns.desc())).all()
            # How many incidents this one was picked from, if the caller named none.
            self.picked_from = len(known) if name is None else 1
            if self.picked_from > 1:
                name = latest(provenances(connection)).name
        if not known:
            raise UsageError(f"{database.label} holds no incident; give PATHs, or run `ykreplay import` first")
        found = [row for row in known if name in (None, row.name)]
        if not found:
            raise UsageError(f"no incident {name!r}; there are: {', '.join(row.name for row in known[:10])}")
        self.name: str = found[0].name
        self.id: int = found[0].id
        self.read = lru_cache(maxsize=12)(self._read)
        self._block_lines = lru_cache(maxsize=4)(self._read_block)
        self._recent_blocks: dict[int, Any] = {}

    def head(self) -> bytes:
        with self.database.reading() as connection:
            return connection.scalar(select(schema.incidents.c.head).where(schema.incidents.c.id == self.id)) or b""

    def sources(self) -> dict[int, Source]:
        table = schema.sources
        with self.database.reading() as connection:
            rows = connection.execute(select(table).where(table.c.incident_id == self.id).order_by(table.c.id))
            try:
                return {row.id: _source(row) for row in rows}
            except ValueError as error:
                raise self.damaged(error) from error

    def damaged(self, cause: object) -> StoreError:
        return StoreError(f"{self.database.label} is damaged ({cause}); run `ykreplay db check`")

    def batches(self, after: int = 0) -> list[BatchInfo]:
        """The batches of each block's newest reading, after the one with that id."""
        return self._batches(schema.batches.c.id > after, *_IN_USE)

    def batches_since(self, time: int) -> list[BatchInfo]:
        """The batches from the first that reaches the time."""
        b = schema.batches.c
        # The sum keeps the planner to the index of times.
        query = select(func.min(b.id + 0)).where(b.incident_id == self.id, b.latest_ns >= time)
        with self.database.reading() as connection:
            first = connection.scalar(query)
        return self.batches(first - 1) if first else []

    def batches_among(self, ids: Collection[int]) -> list[BatchInfo]:
        parts = (self._batches(schema.batches.c.id.in_(some), *_IN_USE) for some in slices(sorted(ids)))
        return [batch for part in parts for batch in part]

    def batches_with(self, kinds: Iterable[type[Event]]) -> list[BatchInfo]:
        """The batches that have events of those kinds, and perhaps more."""
        return self._batches(or_(*(schema.batches.c.kinds.contains(kind.__name__) for kind in kinds)), *_IN_USE)

    def batches_from_row(self, row_id: int, most: int) -> list[BatchInfo]:
        """The batch that has the row, and those after it, of whichever reading."""
        first = select(schema.event_rows.c.batch_id).filter_by(id=row_id).scalar_subquery()
        return self._batches(schema.batches.c.id >= first, schema.batches.c.events > 0, most=most)

    def _batches(self, *wanted: ColumnElement[bool], most: int | None = None) -> list[BatchInfo]:
        b, s = schema.batches.c, schema.sources.c
        columns = (b.id, b.source_id, s.name, s.kind, b.first_event_id, b.events, b.earliest_ns, b.latest_ns)
        query = select(*columns, b.opens_track, b.kinds, b.block_id).join(schema.sources, s.id == b.source_id)
        with self.database.reading() as connection:
            rows = connection.execute(query.where(b.incident_id == self.id, *wanted).order_by(b.id).limit(most))
            return [BatchInfo(*row) for row in rows]

    def _read(self, batch: BatchInfo) -> list[Event]:
        try:
            return list(unpack(self.rows(batch), batch.source))
        except (ValueError, KeyError) as error:
            raise self.damaged(error) from error

    def rows(self, batch: BatchInfo) -> Rows:
        """The batch's rows. Raises ValueError or KeyError if they are damaged."""
        return self.stored_rows(batch.id, batch.first_id, batch.count)

    def stored_rows(self, batch_id: int, first_id: int, count: int) -> Rows:
        """Reads a batch's rows. Their `names` is a dict by the database's ids, and is indexed as a list is."""
        if not count:
            return NO_ROWS
        span = f"id BETWEEN {first_id:d} AND {first_id + count - 1:d} AND batch_id = {batch_id:d}"
        with self.database.reading() as connection:
            if self.database.is_scratch:
                return scratch.whole_batch(connection, batch_id)
            ids, times, lines, detail_ids, *name_ids = select_columns(connection, "event_rows", _ROW_COLUMNS, span)
            if len(ids) != count:
                raise ValueError(f"{count - len(ids)} of {count} rows are missing")
            names = _texts(connection, "SELECT id, prefix || name FROM names", set().union(*name_ids) - {0})
            details = _texts(connection, "SELECT id, json FROM details", set(detail_ids))
        order = {detail: index for index, detail in enumerate(details)}
        names[0] = None
        return Rows(times, lines, name_ids, list(map(order.__getitem__, detail_ids)), names, list(details.values()))

    def names_by_field(self) -> dict[str, list[str]]:
        """Every name, under each field that has it. `alias` stands for `peer` too. Not for a scratch database."""
        batches, fields = self.batches(), ("pod", "application", "node")
        span = f"id BETWEEN {batches[0].first_id:d} AND {batches[-1].first_id + batches[-1].count:d}"
        with self.database.reading() as connection:
            query = f"SELECT id, prefix || name FROM names WHERE incident_id = {self.id:d} ORDER BY id"
            names = dict(_fetch(connection, query))
            in_use = select_distinct(connection, "event_rows", [f"{field}_id" for field in fields], span)
        ids = dict(zip(fields, in_use, strict=True)) | {"alias": set(names).difference(*in_use)}
        return {field: [name for number, name in names.items() if number in own] for field, own in ids.items()}

    def details(self) -> list[str]:
        """The JSON of the other fields of every event, without most repeats. Not for a scratch database."""
        d = schema.details.c
        with self.database.reading() as connection:
            return list(connection.scalars(select(d.json).filter_by(incident_id=self.id).order_by(d.id)))

    def names_like(self, text: str, limit: int = 200) -> list[str]:
        """Full names whose last part starts as that of `text` does, with any exact match first."""
        self._index_names()
        prefix, _, bare = text.rpartition("/")
        n, m = schema.names.c, schema.mentions.c
        in_use = exists().where(m.name_id == n.id, m.batch_id == schema.batches.c.id, *_IN_USE)
        query = select(n.prefix, n.name).where(n.incident_id == self.id, in_use)
        query = query.where(n.prefix == prefix + "/") if prefix else query
        # SQLite's LIKE ignores case and the index; PostgreSQL's ranges follow the locale.
        in_range = n.name.between(bare, bare + "\U0010ffff")
        starts = in_range if self.database.is_sqlite else n.name.startswith(bare, autoescape=True)
        with self.database.reading() as connection:
            exact = connection.execute(query.where(n.name == bare)).all()
            longer = connection.execute(query.where(starts).limit(limit)).all()
        return list(dict.fromkeys(prefix + name for prefix, name in (*exact, *longer)))

    def batches_naming(self, names: Iterable[str]) -> set[int]:
        """The batches that mention the names, and perhaps more: a name is looked up without its namespace."""
        self._index_names()
        n, m = schema.names.c, schema.mentions.c
        bare = list({name.rpartition("/")[2] for name in names})
        query = select(m.batch_id).distinct().join(schema.names, n.id == m.name_id).where(n.incident_id == self.id)
        with self.database.reading() as connection:
            return {batch for some in slices(bare) for batch in connection.scalars(query.where(n.name.in_(some)))}

    def batches_with_queue(self, path: str) -> set[int]:
        """The batches with an event in that queue or below it, and perhaps more."""
        start = codec.encode({"queue": path[:MAX_NAME_LENGTH]}).decode().removeprefix("{").removesuffix('"}')
        if self.database.is_scratch:
            return {batch.id for batch in self.batches() if any(start in text for text in self.rows(batch).details)}
        d, rows = schema.details.c, schema.event_rows.c
        details = select(d.id).where(d.incident_id == self.id, d.json.contains(start, autoescape=True))
        with self.database.reading() as connection:
            return set(connection.scalars(select(rows.batch_id).distinct().where(rows.detail_id.in_(details))))

    def _index_names(self) -> None:
        if not self.database.names_indexed:
            with self.database.writing() as connection:
                scratch.index_names(connection, self.id)
            self.database.names_indexed = True

    def last_line(self, source: int) -> int:
        b = schema.blocks.c
        with self.database.reading() as connection:
            return connection.scalar(select(func.max(b.first_line + b.lines - 1)).where(b.source_id == source)) or 0

    def batches_near(self, source: int, line: int) -> set[int]:
        """The batches of the block that has the line, and of the block with events before it."""
        b, batches = schema.blocks.c, schema.batches.c
        query = select(batches.id, b.id).join(schema.blocks, b.id == batches.block_id)
        with self.database.reading() as connection:
            rows = connection.execute(query.where(b.source_id == source, b.first_line <= line, *_IN_USE)).all()
        nearest = sorted({block for _, block in rows})[-2:]
        return {batch for batch, block in rows if block in nearest}

    def lines(self, source: int, first: int, last: int) -> dict[int, str]:
        """The original text, by line number."""
        found = {}
        for block, start, _ in self._blocks_with(source, first, last):
            lines = self._block_lines(block)
            for line in range(max(first, start), min(last + 1, start + len(lines))):
                found[line] = lines[line - start].decode(errors="replace").removesuffix("\r")
        return found

    def lines_with(self, block: int, wanted: str) -> dict[int, str]:
        """The block's lines that hold the text, by line number. Case counts only if the text has a capital."""
        text, needle = self.text(block), wanted.encode(errors="replace")
        folded = text.lower() if needle == needle.lower() else text
        if needle not in folded:
            return {}
        with self.database.reading() as connection:
            first = connection.scalar(select(schema.blocks.c.first_line).filter_by(id=block)) or 1
        pairs = enumerate(zip(text.split(b"\n"), folded.split(b"\n"), strict=True), first)
        return {number: line.decode(errors="replace").rstrip() for number, (line, plain) in pairs if needle in plain}

    def _blocks_with(self, source: int, first: int, last: int) -> list[Any]:
        """The id, first line and length of each block with those lines. The last block is remembered."""
        if (recent := self._recent_blocks.get(source)) and recent[1] <= first <= last < recent[1] + recent[2]:
            return [recent]
        b = schema.blocks.c
        query = select(b.id, b.first_line, b.lines).where(b.source_id == source, b.first_line <= last)
        with self.database.reading() as connection:
            blocks = connection.execute(query.where(b.first_line + b.lines > first).order_by(b.first_line)).all()
        self._recent_blocks[source] = blocks[-1] if blocks else None
        return list(blocks)

    def _read_block(self, block: int) -> list[bytes]:
        return self.text(block).removesuffix(b"\n").split(b"\n")

    def text(self, block: int) -> bytes:
        with self.database.reading() as connection:
            text = connection.scalar(select(schema.blocks.c.text).where(schema.blocks.c.id == block))
        try:
            return decompress(text or b"")
        except ValueError as error:
            raise self.damaged(error) from error


def window_of(sources: Iterable[Source]) -> Window | None:
    """The window to which an incident's evidence is limited. None if any file that has times was read without one."""
    tallies = [source.tally for source in sources if source.kind in DATED and not source.tally.is_replaced]
    windows = [tally.window for tally in tallies if tally.window]
    if not windows or len(windows) < len(tallies):
        return None
    earliest = min(windows, key=lambda window: window.since)
    return Window(earliest.since, max(window.until for window in windows), earliest.dump)


def _source(row: Any) -> Source:
    tally = msgspec.json.decode(row.tally, type=Tally)
    return Source(row.id, row.name, row.kind, row.checksum, tally, row.cursor, row.reader, row.release)


def _fetch(connection: Connection, statement: str) -> list[Any]:
    cursor = connection.connection.cursor()
    cursor.execute(statement)
    return list(cursor.fetchall())


def slices(items: list[Any]) -> Iterator[list[Any]]:
    return (items[start : start + _IDS_PER_QUERY] for start in range(0, len(items), _IDS_PER_QUERY))


def _texts(connection: Connection, query: str, ids: Collection[int]) -> Any:
    texts: dict[int, str] = {}
    for some in slices(sorted(map(int, ids))):
        texts.update(_fetch(connection, f"{query} WHERE id IN ({','.join(map(str, some))})"))
    return texts
