"""Later readings of stored lines, seals on the rows outside the hash chain, and views that stand on histories."""

from collections import defaultdict
from typing import Any

import msgspec
import sqlalchemy as sa
from alembic import op
from blake3 import blake3

from ykreplay.eventstore.errors import StoreError
from ykreplay.migrations import views
from ykreplay.migrations.versions import r0001_event_log as previous
from ykreplay.migrations.versions.r0001_event_log import NAMES, columns, keys
from ykreplay.migrations.views import View, is_sqlite

revision = "0002"
down_revision = "0001"

_ABOUT_POD = "queue user_name namespace_in_name placeholder priority ending"
VIEWS = {
    "pods": View(
        "pod_rows", f"uid name application added_ms asked_ms placed_ms bound_ms ended_ms wait_ns {_ABOUT_POD}"
    ),
    "allocations": View(
        "pod_rows", f"uid application node vcore memory placed_ms released_ms {_ABOUT_POD}", "placed_ms IS NOT NULL"
    ),
    "applications": View(
        "application_rows", "application queue user_name state added_ms running_ms timed_out_ms ended_ms ending"
    ),
    "nodes": View("node_rows", "node state vcore memory occupied_vcore occupied_memory added_ms removed_ms"),
    "findings": View(
        "finding_rows", "number severity rule summary subjects known_issues first_seq first_time first_source"
    ),
}
HISTORY_TABLES = {
    "pod_rows": (
        "uid name application queue user_name node ending",
        "priority vcore memory added_ms asked_ms placed_ms bound_ms ended_ms released_ms wait_ns",
    ),
    "application_rows": ("application queue user_name state ending", "added_ms running_ms timed_out_ms ended_ms"),
    "node_rows": ("node state", "vcore memory occupied_vcore occupied_memory added_ms removed_ms"),
}
HASHES = {
    "incidents": ("seal",),
    "sources": ("outline", "seal"),
    "timelines": ("rows_digest", "seal"),
    "snapshots": ("seal",),
}


def _clear(names: tuple[str, ...]) -> None:
    """What is derived is made again by whichever code opens the database next."""
    for view in names:
        op.execute(f"DROP VIEW {view}")
    for table in ("timelines", "snapshots", "finding_rows"):
        op.execute(f"DELETE FROM {table}")


def upgrade() -> None:
    _clear(previous.VIEWS)
    op.add_column("batches", sa.Column("reading", sa.BigInteger, nullable=False, server_default="1"))
    op.create_index("batches_by_block", "batches", ["block_id", "reading"])
    op.create_index("batches_by_time", "batches", ["incident_id", "latest_ns"])
    op.add_column("sources", sa.Column("reader", sa.Text, nullable=False, server_default=""))
    op.add_column("sources", sa.Column("release", sa.Text))
    empty = sa.text("x''" if is_sqlite() else "''")
    for table, names in HASHES.items():
        for name in names:
            op.add_column(table, sa.Column(name, sa.LargeBinary, nullable=False, server_default=empty))
    _seal_what_is_there()
    _create_histories()
    key = sa.Column("name", sa.Text, primary_key=True)
    op.create_table("recorders", key, *columns(sa.Text, "state"), *columns(sa.LargeBinary, "seal"))
    _create_event_views()
    views.create(VIEWS)


def _hash(value: Any) -> bytes:
    return blake3(msgspec.msgpack.encode(value)).digest()


def _seal_what_is_there() -> None:
    """No link of the chain changes, so each incident keeps its head hash."""
    connection, outlines = op.get_bind(), defaultdict[int, bytes](bytes)
    blocks = "SELECT source_id, id, first_line, lines, digest FROM blocks ORDER BY id"
    for source, *place in connection.exec_driver_sql(blocks):
        outlines[source] = _hash((outlines[source], *place))
    for name in ("incidents", "sources"):
        table = sa.Table(name, sa.MetaData(), autoload_with=connection)
        for row in connection.execute(sa.select(table)).mappings().all():
            new = {"outline": outlines[row["id"]]} if name == "sources" else {}
            seal = _hash(sorted((str(column), value) for column, value in {**row, **new}.items() if column != "seal"))
            connection.execute(sa.update(table).where(table.c.id == row["id"]).values(seal=seal, **new))


def _create_histories() -> None:
    op.create_table(
        "history_chunks",
        *keys("incident_id"),
        sa.Column("key", sa.Text, primary_key=True),
        *columns(sa.BigInteger, "after_seq", "seq"),
        *columns(sa.LargeBinary, "parts", "seal"),
    )
    for table, (texts, numbers) in HISTORY_TABLES.items():
        op.create_table(
            table,
            *keys("incident_id", "number"),
            *columns(sa.Text, *texts.split(), nullable=True),
            *columns(sa.BigInteger, *numbers.split(), nullable=True),
            *columns(sa.Boolean, *(["placeholder"] if table == "pod_rows" else []), nullable=True),
            sqlite_with_rowid=False,
        )


def _create_event_views() -> None:
    op.execute(f"""
        CREATE VIEW all_events AS
        SELECT i.name AS incident, e.id, {views.time_from("nullif(e.time_ns, 0) / 1000000")} AS time, e.time_ns, d.kind,
               {", ".join(f"{name}.prefix || {name}.name AS {name}" for name in NAMES)},
               s.name AS file, e.line, s.kind AS evidence, d.json AS detail, b.reading,
               b.id IN (SELECT old.id FROM batches old JOIN batches later
                        ON later.block_id = old.block_id AND later.reading > old.reading) AS superseded
        FROM event_rows e
        JOIN details d ON d.id = e.detail_id
        JOIN batches b ON b.id = e.batch_id
        JOIN sources s ON s.id = b.source_id
        JOIN incidents i ON i.id = b.incident_id
        {" ".join(f"LEFT JOIN names {name} ON {name}.id = e.{name}_id" for name in NAMES)}""")
    op.execute(f"""
        CREATE VIEW events AS
        SELECT incident, id, time, time_ns, kind, {", ".join(NAMES)}, file, line, evidence, detail
        FROM all_events WHERE NOT superseded""")


def downgrade() -> None:
    reread = "SELECT name FROM incidents WHERE id IN (SELECT incident_id FROM batches WHERE reading > 1) ORDER BY name"
    if names := op.get_bind().exec_driver_sql(reread).scalars().all():
        raise StoreError(
            f"format 0001 holds one reading of each line, but `reread` gave {', '.join(names)} another; "
            "to go back, first remove such incidents with `ykreplay incidents remove`"
        )
    _clear((*VIEWS, "events", "all_events"))
    for table in ("recorders", "history_chunks", *HISTORY_TABLES):
        op.drop_table(table)
    op.drop_index("batches_by_time", "batches")
    op.drop_index("batches_by_block", "batches")
    for table, added in (*HASHES.items(), ("batches", ("reading",)), ("sources", ("reader", "release"))):
        for name in added:
            op.drop_column(table, name)
    previous.create_views(is_sqlite())
