"""Finding what is not as it was written. Every column is hashed, or is worked out again here from those that are."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple

from blake3 import blake3
from sqlalchemy import ColumnElement, Connection, Table, exists, func, select

from ykreplay.eventstore.store import schema, seals
from ykreplay.eventstore.store.database import Database
from ykreplay.eventstore.store.event_log import EventLog, slices
from ykreplay.eventstore.store.pieces import decompress
from ykreplay.eventstore.store.rows import Rows, kind_of, number
from ykreplay.eventstore.store.upkeep import incident_ages
from ykreplay.eventstore.store.view_rows import stored_digest

# What a value of the wrong type or form gives. SQLite lets any value into any column.
_MALFORMED = (ValueError, TypeError, KeyError, AttributeError)
_REBUILD = "`ykreplay db rebuild` makes them again from the log"


class IntegrityReport(NamedTuple):
    problems: list[str]
    heads: dict[str, str]  # by incident
    sources: dict[str, str]  # a hash of what the head leaves out: each source's kind, counts, release and line numbers


def check(database: Database) -> IntegrityReport:
    with database.frozen() as connection:
        verdict = IntegrityReport(list(problems(database)), {}, {})
        for name in incident_ages(database):
            log = EventLog(database, name)
            with suppress(*_MALFORMED):  # it is among the problems
                sources = seals.digest_of(map(seals.seal_of, _own(connection, schema.sources, log)))
                verdict.heads[name], verdict.sources[name] = log.head().hex(), sources.hex()
    return verdict


def problems(database: Database) -> Iterator[str]:
    with database.frozen() as connection:
        yield from _check_whole(connection)
        logs = [EventLog(database, name) for name in incident_ages(database)]
        for part, log in product((_check_sources, _check_derived, _check_details, _check_chain), logs):
            try:
                yield from (f"{log.name}: {problem}" for problem in part(connection, log))
            except _MALFORMED as error:
                yield f"{log.name}: a stored value is malformed ({error})"


def _own(connection: Connection, table: Table, log: EventLog) -> Iterator[Any]:
    """The incident's rows one at a time, as some are large."""
    query = select(table).filter_by(incident_id=log.id).order_by(*table.primary_key)
    with connection.execute(query, execution_options={"yield_per": 8}) as rows:
        yield from rows.mappings()


def _check_whole(connection: Connection) -> Iterator[str]:
    if connection.dialect.name == "sqlite":
        verdict = connection.exec_driver_sql("PRAGMA integrity_check").scalar()
        if verdict != "ok":
            yield f"SQLite reports: {verdict}"
    for row in connection.execute(select(schema.recorders)).mappings().all():
        if not seals.is_intact(row):
            yield f"the alerts of the recorder {row['name']} were changed"
    for table, what, owned in _owners():
        if strays := connection.scalar(select(func.count()).select_from(table).where(~owned)):
            yield f"{strays} {table.name.replace('_', ' ')} belong to no {what}"


def _owners() -> Iterator[tuple[Table, str, ColumnElement[bool]]]:
    e, b, k, s = schema.event_rows.c, schema.batches.c, schema.blocks.c, schema.sources.c
    m, n = schema.mentions.c, schema.names.c
    within = (b.id == e.batch_id, e.id >= b.first_event_id, e.id < b.first_event_id + b.events)
    yield schema.event_rows, "batch", exists().where(*within)
    same = (k.id == b.block_id, k.source_id == b.source_id, k.incident_id == b.incident_id)
    yield schema.batches, "block", exists().where(*same)
    yield schema.blocks, "source", exists().where(s.id == k.source_id, s.incident_id == k.incident_id)
    yield (
        schema.mentions,
        "batch",
        exists().where(b.id == m.batch_id, n.id == m.name_id, n.incident_id == b.incident_id),
    )
    yield schema.names, "event", exists().where(m.name_id == n.id)
    for table in schema.metadata.tables.values():
        if "incident_id" in table.c:
            yield table, "incident", exists().where(schema.incidents.c.id == table.c.incident_id)


def _check_sources(connection: Connection, log: EventLog) -> Iterator[str]:
    outlines: dict[int, bytes] = defaultdict(bytes)
    for block in _own(connection, schema.blocks, log):
        place = (block.id, block.first_line, block.lines, block.digest)
        outlines[block.source_id] = seals.outlined(outlines[block.source_id], *place)
        if _digest_of(block.text) != block.digest:
            yield f"the stored text of block {block.id}, from line {block.first_line}, was changed"
    for source in _own(connection, schema.sources, log):
        if not seals.is_intact(source):
            yield f"the record of the source {source.name} was changed"
        elif source.outline != outlines[source.id]:
            yield f"a block of {source.name} was changed, moved or removed"


def _digest_of(compressed: bytes) -> bytes | None:
    try:
        return blake3(decompress(compressed)).digest()
    except _MALFORMED:
        return None


def _check_chain(connection: Connection, log: EventLog) -> Iterator[str]:
    """Checks each batch against the stored link before it, so that damage is reported only where it is."""
    b, k, s, m = schema.batches.c, schema.blocks.c, schema.sources.c, schema.mentions.c
    query = select(schema.batches, k.digest, s.name).where(b.incident_id == log.id, k.id == b.block_id)
    own = select(m.batch_id, func.count()).where(m.batch_id == b.id, b.incident_id == log.id).group_by(m.batch_id)
    mentions, previous = {row[0]: row[1] for row in connection.execute(own)}, b""
    for batch in connection.execute(query.where(s.id == b.source_id).order_by(b.id)).mappings():
        where = f"events {batch.first_event_id} to {batch.first_event_id + batch.events - 1} of {batch.name}"
        try:
            stored = log.stored_rows(batch.id, batch.first_event_id, batch.events)
            rows = _as_written(stored)
            chain = seals.link(previous, rows.digest(), batch.digest, batch.name, batch.opens_track, batch.reading)
            if chain != batch.chain:
                yield f"{where} were changed, or the batch before them is missing"
            elif any(batch[column] != value for column, value in rows.summary().items()):
                yield f"{where}: the summary of their times and kinds was changed"
            elif not _is_indexed(connection, batch.id, stored, mentions.get(batch.id, 0)):
                yield f"{where}: the index of their names was changed"
        except (KeyError, TypeError):
            yield f"{where}: a name or detail that they refer to is missing"
        except ValueError as error:
            yield f"{where}: {error}"
        previous = batch.chain
    incident = connection.execute(select(schema.incidents).filter_by(id=log.id)).mappings().one()
    if not seals.is_intact(incident):
        yield "the incident's name, times or head hash were changed"
    elif incident["head"] != previous:
        yield "the last batch is missing, or is not the one that was written last"


def _as_written(stored: Rows) -> Rows:
    columns = [[stored.names[name] for name in column] for column in stored.name_columns]
    details = [detail.encode() for detail in stored.details]
    return number(stored.times, stored.lines, columns, [details[index] for index in stored.detail_column])


def _is_indexed(connection: Connection, batch: int, stored: Rows, mentions: int) -> bool:
    """Whether a search by name finds the batch for each of its names, and for no other."""
    ids, found = sorted(set().union(*stored.name_columns) - {0}), 0
    for some in slices(ids):
        names = connection.exec_driver_sql(
            "SELECT prefix, name FROM names JOIN mentions ON name_id = id "
            f"WHERE batch_id = {batch:d} AND id IN ({','.join(map(str, some))})"
        )
        found += sum(prefix[-1:] in ("", "/") and "/" not in name for prefix, name in names)
    return found == len(ids) == mentions


def _check_details(connection: Connection, log: EventLog) -> Iterator[str]:
    d, e, b = schema.details.c, schema.event_rows.c, schema.batches.c
    if changed := sum(detail.kind != kind_of(detail.json) for detail in _own(connection, schema.details, log)):
        yield f"the kind of {changed} event details was changed"
    used = select(e.detail_id).where(e.batch_id == b.id, b.incident_id == log.id)
    if lent := connection.scalar(select(func.count()).where(d.incident_id != log.id, d.id.in_(used))):
        yield f"{lent} event details are filed under another incident"


def _check_derived(connection: Connection, log: EventLog) -> Iterator[str]:
    for table in (schema.timelines, schema.snapshots, schema.history_chunks):
        if changed := sum(not seals.is_intact(row) for row in _own(connection, table, log)):
            yield f"{changed} {table.name.replace('_', ' ')} were changed; {_REBUILD}"
    written = connection.scalar(select(schema.timelines.c.rows_digest).filter_by(incident_id=log.id))
    if stored_digest(connection, log.id) != (written or seals.digest_of([])):
        yield f"the findings or histories under the SQL views were changed; {_REBUILD}"
