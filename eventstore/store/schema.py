"""The tables as they are today. migrations/ builds the same, with the triggers and views."""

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
)

# Every format version, oldest first. Opening a current database needs no Alembic.
REVISIONS = ("0001",)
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
    Index("batches_by_incident", "incident_id"),
)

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

# Derived from the log, and rebuilt when stale.

timelines = Table(
    "timelines",
    metadata,
    Column("incident_id", BigInteger, primary_key=True, autoincrement=False),
    _text("version"),
    _bytes("head"),
    _bytes("ranges"),
    _bytes("conclusions"),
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
