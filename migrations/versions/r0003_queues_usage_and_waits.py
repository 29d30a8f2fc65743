"""Views of queues, of their usage over time and of waits by reason. The last two stand on the pods' rows."""

import sqlalchemy as sa
from alembic import op

from ykreplay.migrations import views
from ykreplay.migrations.versions import r0002_readings_and_histories as previous
from ykreplay.migrations.versions.r0001_event_log import columns, keys
from ykreplay.migrations.views import View, is_sqlite

revision = "0003"
down_revision = "0002"

_LIMITS = "max_vcore max_memory guaranteed_vcore guaranteed_memory max_applications"
_NEW_IN_PODS = {"charged_ms": sa.BigInteger, "credited_ms": sa.BigInteger, "waits": sa.Text}


def _usage() -> str:
    """Running totals of what each pod adds to its queue and takes away again. The last lasts to the evidence's end."""
    return """(
        SELECT incident_id, queue, time_ms,
               (coalesce(lead(time_ms) OVER so_far,
                         (SELECT end_ms FROM queue_rows q WHERE q.incident_id = changes.incident_id AND q.number = 1))
                - time_ms) / CAST(1000 AS FLOAT) AS seconds,
               CAST(sum(sum(sign)) OVER so_far AS BIGINT) AS pods,
               CAST(sum(sum(sign * coalesce(vcore, 0))) OVER so_far AS BIGINT) AS vcore,
               CAST(sum(sum(sign * coalesce(memory, 0))) OVER so_far AS BIGINT) AS memory
        FROM (SELECT incident_id, queue, charged_ms AS time_ms, 1 AS sign, vcore, memory FROM pod_rows
              UNION ALL
              SELECT incident_id, queue, credited_ms, -1, vcore, memory FROM pod_rows) changes
        WHERE time_ms IS NOT NULL AND queue IS NOT NULL
        GROUP BY incident_id, queue, time_ms
        WINDOW so_far AS (PARTITION BY incident_id, queue ORDER BY time_ms))"""


def _waits() -> str:
    pairs = "json_each(p.waits)" if is_sqlite() else "json_each_text(CAST(p.waits AS json))"
    return f"""(
        SELECT incident_id, uid, name, application, queue, user_name, coalesce(added_ms, asked_ms) AS arrived_ms,
               wait_ns IS NOT NULL AS started, w.key AS reason, CAST(w.value AS FLOAT) AS seconds
        FROM pod_rows p, {pairs} w)"""


VIEWS = previous.VIEWS | {
    "queues": View("queue_rows", f"queue parent {_LIMITS} sort_policy shown_ms"),
    "usage": View("pod_rows", "queue time_ms seconds pods vcore memory", query=_usage),
    "waits": View(
        "pod_rows",
        "uid name application queue user_name namespace_in_name arrived_ms started reason seconds",
        query=_waits,
    ),
}


def upgrade() -> None:
    views.drop(previous.VIEWS)
    for name, kind in _NEW_IN_PODS.items():
        op.add_column("pod_rows", sa.Column(name, kind))
    op.create_table(
        "queue_rows",
        *keys("incident_id", "number"),
        *columns(sa.Text, "queue", "parent", "sort_policy", nullable=True),
        *columns(sa.BigInteger, *_LIMITS.split(), "shown_ms", "end_ms", nullable=True),
        sqlite_with_rowid=False,
    )
    views.create(VIEWS)


def downgrade() -> None:
    views.drop(VIEWS)
    op.drop_table("queue_rows")
    for name in _NEW_IN_PODS:
        op.drop_column("pod_rows", name)
    views.create(previous.VIEWS)
