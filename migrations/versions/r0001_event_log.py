"""The event log, its append-only triggers, the derived tables and the documented views."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

APPEND_ONLY = ("event_rows", "names", "details", "blocks", "batches")
TABLES = (*APPEND_ONLY, "mentions", "timelines", "snapshots", "finding_rows", "sources", "incidents")
VIEWS = ("findings", "allocations", "pods", "events")
NAMES = ("pod", "application", "node", "alias", "peer")


def _id() -> sa.Column[int]:
    return sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True, autoincrement=False)


def keys(*names: str) -> list[sa.Column[int]]:
    return [sa.Column(name, sa.BigInteger, primary_key=True, autoincrement=False) for name in names]


def columns(kind: Any, *names: str, nullable: bool = False) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=nullable) for name in names]


def upgrade() -> None:
    _create_log()
    _create_derived()
    sqlite = op.get_bind().dialect.name == "sqlite"
    (_protect_sqlite if sqlite else _protect_postgresql)()
    create_views(sqlite)


def _create_log() -> None:
    op.create_table(
        "incidents",
        _id(),
        *columns(sa.Text, "name"),
        *columns(sa.BigInteger, "created_ns", "updated_ns"),
        *columns(sa.LargeBinary, "head"),
        *columns(sa.Boolean, "removing"),
        sa.UniqueConstraint("name", name="incidents_name"),
    )
    op.create_table(
        "sources",
        _id(),
        *columns(sa.BigInteger, "incident_id"),
        *columns(sa.Text, "name", "kind", "tally"),
        *columns(sa.Text, "checksum", "cursor", nullable=True),
    )
    op.create_table(
        "blocks",
        _id(),
        *columns(sa.BigInteger, "incident_id", "source_id", "first_line", "lines"),
        *columns(sa.LargeBinary, "digest", "text"),
    )
    op.create_index("blocks_by_digest", "blocks", ["incident_id", "digest"])
    op.create_index("blocks_by_line", "blocks", ["source_id", "first_line"])
    op.create_table(
        "batches",
        _id(),
        *columns(sa.BigInteger, "incident_id", "source_id", "block_id", "first_event_id", "events"),
        *columns(sa.BigInteger, "earliest_ns", "latest_ns"),
        *columns(sa.Boolean, "opens_track"),
        *columns(sa.Text, "kinds"),
        *columns(sa.LargeBinary, "chain"),
    )
    op.create_index("batches_by_incident", "batches", ["incident_id"])
    op.create_table(
        "event_rows",
        _id(),
        *columns(sa.BigInteger, "batch_id", "time_ns", "line", "detail_id"),
        *columns(sa.BigInteger, *(f"{name}_id" for name in NAMES)),
    )
    op.create_table("names", _id(), *columns(sa.BigInteger, "incident_id"), *columns(sa.Text, "prefix", "name"))
    op.create_index("names_by_name", "names", ["name"])
    op.create_table("details", _id(), *columns(sa.BigInteger, "incident_id"), *columns(sa.Text, "kind", "json"))
    op.create_table("mentions", *keys("name_id", "batch_id"), sqlite_with_rowid=False)


def _create_derived() -> None:
    op.create_table(
        "timelines",
        *keys("incident_id"),
        *columns(sa.Text, "version"),
        *columns(sa.LargeBinary, "head", "ranges", "conclusions"),
    )
    op.create_table(
        "snapshots",
        *keys("incident_id"),
        sa.Column("key", sa.Text, primary_key=True),
        *columns(sa.BigInteger, "seq", "time_ns"),
        *columns(sa.LargeBinary, "state", "checks"),
    )
    op.create_table(
        "finding_rows",
        *keys("incident_id", "number"),
        *columns(sa.Text, "rule", "severity", "summary", "subjects", "known_issues", "first_source"),
        *columns(sa.BigInteger, "first_seq"),
        *columns(sa.Text, "first_time", nullable=True),
    )


def _protect_sqlite() -> None:
    refuse = "BEGIN SELECT RAISE(ABORT, 'the event log is append-only'); END"
    for table in APPEND_ONLY:
        op.execute(f"CREATE TRIGGER {table}_no_update BEFORE UPDATE ON {table} {refuse}")
        op.execute(
            f"CREATE TRIGGER {table}_no_delete BEFORE DELETE ON {table} "
            f"WHEN NOT EXISTS (SELECT 1 FROM incidents WHERE removing) {refuse}"
        )


def _protect_postgresql() -> None:
    op.execute("""
        CREATE FUNCTION ykreplay_append_only() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            IF TG_OP = 'DELETE' AND EXISTS (SELECT 1 FROM incidents WHERE removing) THEN RETURN NULL; END IF;
            RAISE EXCEPTION 'the event log is append-only';
        END $$""")
    for table in APPEND_ONLY:
        op.execute(
            f"CREATE TRIGGER {table}_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON {table} "
            "FOR EACH STATEMENT EXECUTE FUNCTION ykreplay_append_only()"
        )


def create_views(sqlite: bool) -> None:
    def time(column: str) -> str:
        if sqlite:
            return f"strftime('%Y-%m-%dT%H:%M:%fZ', nullif({column}, 0) / 1000000 / 1000.0, 'unixepoch')"
        return f"to_timestamp(nullif({column}, 0) / 1000000 / 1000.0)"

    def field(*path: str) -> str:
        if sqlite:
            return f"json_extract(detail, '$.{'.'.join(path)}')"
        return f"(CAST(detail AS json) #>> '{{{','.join(path)}}}')"

    def first(kinds: str, value: str = "time_ns") -> str:
        return f"min(CASE WHEN kind IN ({kinds}) THEN {value} END)"

    def moved_to(state: str) -> str:
        return time(first("'TaskMoved'", f"CASE WHEN {field('to_state')} = '{state}' THEN time_ns END"))

    def amount(name: str) -> str:
        return f"max(CAST({field('resource', name)} AS BIGINT))"

    op.execute(f"""
        CREATE VIEW events AS
        SELECT i.name AS incident, e.id, {time("e.time_ns")} AS time, e.time_ns, d.kind,
               {", ".join(f"{name}.prefix || {name}.name AS {name}" for name in NAMES)},
               s.name AS file, e.line, s.kind AS evidence, d.json AS detail
        FROM event_rows e
        JOIN details d ON d.id = e.detail_id
        JOIN batches b ON b.id = e.batch_id
        JOIN sources s ON s.id = b.source_id
        JOIN incidents i ON i.id = b.incident_id
        {" ".join(f"LEFT JOIN names {name} ON {name}.id = e.{name}_id" for name in NAMES)}""")
    placed = "'Allocated', 'ReplacementStarted', 'AllocationRecovered'"
    asked = first("'AskAdded'")
    op.execute(f"""
        CREATE VIEW pods AS
        SELECT incident, pod AS uid, {first("'TaskMoved', 'PodEnded'", "alias")} AS name,
               max(application) AS application, {time(first("'PodAdded'"))} AS added, {time(asked)} AS asked,
               {time(first(placed))} AS placed,
               {moved_to("Bound")} AS bound,
               {moved_to("Completed")} AS ended,
               ({first(placed)} - {asked}) / 1e9 AS wait_seconds
        FROM events WHERE pod IS NOT NULL GROUP BY incident, pod
        HAVING {first("'PodAdded', 'TaskMoved', 'AskAdded'")} IS NOT NULL""")
    # Up to 1.4 a release names only the allocation id, which the allocation has as its alias.
    op.execute(f"""
        CREATE VIEW allocations AS
        SELECT a.incident, a.pod AS uid, a.application, coalesce(a.node, swap.node) AS node, a.vcore, a.memory,
               {time("a.placed_ns")} AS placed, {time("r.released_ns")} AS released
        FROM (SELECT incident, pod, max(application) AS application,
                     {first("'Allocated', 'NodeCharged', 'RunningPodFound', 'BindStarted'", "node")} AS node,
                     {first(placed, "alias")} AS allocation_id, max(peer) AS placeholder,
                     {amount("vcore")} AS vcore,
                     {amount("memory")} AS memory, {first(placed)} AS placed_ns
              FROM events
              WHERE kind IN ({placed}, 'AskAdded', 'NodeCharged', 'RunningPodFound', 'BindStarted')
              GROUP BY incident, pod) a
        LEFT JOIN (SELECT incident, pod, min(time_ns) AS released_ns FROM events
                   WHERE kind IN ('AllocationReleased', 'PlaceholderReplaced') GROUP BY incident, pod) r
               ON r.incident = a.incident AND r.pod = coalesce(a.allocation_id, a.pod)
        LEFT JOIN (SELECT incident, pod, max(node) AS node FROM events
                   WHERE kind = 'PlaceholderReplaced' GROUP BY incident, pod) swap
               ON swap.incident = a.incident AND swap.pod = a.placeholder
        WHERE a.placed_ns IS NOT NULL""")
    op.execute("""
        CREATE VIEW findings AS
        SELECT i.name AS incident, number, severity, rule, summary, subjects, known_issues,
               first_seq, first_time, first_source
        FROM finding_rows f JOIN incidents i ON i.id = f.incident_id""")


def downgrade() -> None:
    for view in VIEWS:
        op.execute(f"DROP VIEW {view}")
    for table in TABLES:
        op.drop_table(table)
    if op.get_bind().dialect.name != "sqlite":
        op.execute("DROP FUNCTION ykreplay_append_only()")
