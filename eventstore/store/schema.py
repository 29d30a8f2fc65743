"""The tables as they are today. migrations/ builds the same, with the triggers and views."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    exists,
)

from ykreplay.eventstore.model.attributes import ATTRIBUTES

# Every format version, oldest first. Opening a current database needs no Alembic.
REVISIONS = ("0001", "0002", "0003")
VERSION_TABLE = "ykreplay_version"

metadata = MetaData()


def _id() -> Column[int]:
    # In SQLite only INTEGER makes the key the row's own address. Writers choose ids under the write lock.
    return Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False)


def _number(name: str, nullable: bool = False) -> Column[int]:
    return Column(name, BigInteger, nullable=nullable)


def _text(name: str, nullable: bool = False) -> Column[str]:
    return Column(name, Text, nullable=nullable)


def _bytes(name: str) -> Column[bytes]:
    return Column(name, LargeBinary, nullable=False)


incidents = Table(
    "incidents",
    metadata,
    _id(),
    _text("name"),
    _number("created_ns"),
    _number("updated_ns"),
    _bytes("head"),  # the end of the hash chain
    Column("removing", Boolean, nullable=False),  # true only inside the transaction that removes it
    _bytes("seal"),  # here and below, a hash of the row's other columns
    UniqueConstraint("name", name="incidents_name"),
)

sources = Table(
    "sources",
    metadata,
    _id(),
    _number("incident_id"),
    _text("name"),
    _text("kind"),
    _text("checksum", nullable=True),  # null until the whole file has been read
    _text("tally"),
    _text("cursor", nullable=True),  # where a recorder goes on from
    _text("reader"),  # the version of the code that last read all of it; empty if that is not known
    _text("release", nullable=True),  # as the user gave it; empty for none, null if format 0001 did not keep it
    _bytes("outline"),  # a hash of its blocks, and of where each lies
    _bytes("seal"),
)

blocks = Table(
    "blocks",
    metadata,
    _id(),
    _number("incident_id"),
    _number("source_id"),
    _number("first_line"),
    _number("lines"),
    _bytes("digest"),
    _bytes("text"),
    Index("blocks_by_digest", "incident_id", "digest"),
    Index("blocks_by_line", "source_id", "first_line"),
)

batches = Table(
    "batches",
    metadata,
    _id(),
    _number("incident_id"),
    _number("source_id"),
    _number("block_id"),
    _number("first_event_id"),
    _number("events"),
    _number("earliest_ns"),
    _number("latest_ns"),
    Column("opens_track", Boolean, nullable=False),
    _text("kinds"),
    _bytes("chain"),
    _number("reading"),  # of its block, from 1. A reading that found nothing has one empty batch
    Index("batches_by_incident", "incident_id"),
    Index("batches_by_time", "incident_id", "latest_ns"),
    Index("batches_by_block", "block_id", "reading"),
)

_later = batches.alias("later")
IN_NEWEST_READING = ~exists().where(_later.c.block_id == batches.c.block_id, _later.c.reading > batches.c.reading)

event_rows = Table(
    "event_rows",
    metadata,
    _id(),
    _number("batch_id"),
    _number("time_ns"),
    _number("line"),
    _number("detail_id"),
    # 0 is "none": binding NULL costs the driver several times as much.
    *(_number(f"{name}_id") for name in ("pod", "application", "node", "alias", "peer")),
)

names = Table(
    "names",
    metadata,
    _id(),
    _number("incident_id"),
    _text("prefix"),  # `namespace/`, so that a pod can be found by its bare name
    _text("name"),
    Index("names_by_name", "name"),
)

details = Table("details", metadata, _id(), _number("incident_id"), _text("kind"), _text("json"))

mentions = Table(
    "mentions",
    metadata,
    Column("name_id", BigInteger, primary_key=True, autoincrement=False),
    Column("batch_id", BigInteger, primary_key=True, autoincrement=False),
    sqlite_with_rowid=False,
)

# The alerts that each recorder has posted, or has yet to.
recorders = Table("recorders", metadata, Column("name", Text, primary_key=True), _text("state"), _bytes("seal"))

# Derived from the log, and rebuilt when stale.

timelines = Table(
    "timelines",
    metadata,
    Column("incident_id", BigInteger, primary_key=True, autoincrement=False),
    _text("version"),
    _bytes("head"),
    _bytes("ranges"),
    _bytes("conclusions"),
    _bytes("rows_digest"),  # of the incident's rows in VIEW_TABLES
    _bytes("seal"),
)

snapshots = Table(
    "snapshots",
    metadata,
    Column("incident_id", BigInteger, primary_key=True, autoincrement=False),
    Column("key", Text, primary_key=True),
    _number("seq"),
    _number("time_ns"),
    _bytes("state"),
    _bytes("checks"),
    _bytes("seal"),
)

# The histories of what left the state after one position, up to another.
history_chunks = Table(
    "history_chunks",
    metadata,
    Column("incident_id", BigInteger, primary_key=True, autoincrement=False),
    Column("key", Text, primary_key=True),
    _number("after_seq"),
    _number("seq"),
    _bytes("parts"),
    _bytes("seal"),
)

finding_rows = Table(
    "finding_rows",
    metadata,
    Column("incident_id", BigInteger, primary_key=True, autoincrement=False),
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    _text("rule"),
    _text("severity"),
    _text("summary"),
    _text("subjects"),
    _text("known_issues"),
    _number("first_seq"),
    _text("first_time", nullable=True),
    _text("first_source"),
)


def _history_table(name: str, texts: str, numbers: str, *others: Column[Any]) -> Table:
    """The rows of a view. A time is in Unix milliseconds: null if the step was not seen, 0 if it has no date."""
    return Table(
        name,
        metadata,
        Column("incident_id", BigInteger, primary_key=True, autoincrement=False),
        Column("number", BigInteger, primary_key=True, autoincrement=False),
        *(_text(column, nullable=True) for column in texts.split()),
        *(_number(column, nullable=True) for column in numbers.split()),
        *others,
        sqlite_with_rowid=False,
    )


pod_rows = _history_table(
    "pod_rows",
    "uid name application queue user_name node ending",
    "priority vcore memory added_ms asked_ms placed_ms bound_ms ended_ms released_ms wait_ns",
    Column("placeholder", Boolean),
    _number("charged_ms", nullable=True),  # from when until when it counts in its queue's usage
    _number("credited_ms", nullable=True),
    _text("waits", nullable=True),  # JSON: the seconds for each reason. A row for each would treble the rows
    *(_text(name, nullable=True) for name in ATTRIBUTES),
)
application_rows = _history_table(
    "application_rows", "application queue user_name state ending", "added_ms running_ms timed_out_ms ended_ms"
)
node_rows = _history_table("node_rows", "node state", "vcore memory occupied_vcore occupied_memory added_ms removed_ms")
queue_rows = _history_table(
    "queue_rows",
    "queue parent sort_policy",
    "max_vcore max_memory guaranteed_vcore guaranteed_memory max_applications shown_ms end_ms",
)

# Only the SQL views read these.
VIEW_TABLES = (finding_rows, pod_rows, application_rows, node_rows, queue_rows)
