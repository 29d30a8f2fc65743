"""The views of derived rows, as data. Each revision has its `VIEWS`, and drops those before it to create them.

Released revisions run this too, so what it makes of a column must never change.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from alembic import op


class View(NamedTuple):
    """Shows the incident's name, and then these columns of the table. `_shown` says which are converted."""

    table: str
    columns: str  # separated by spaces
    condition: str = ""
    query: Callable[[], str] | None = None  # gives rows that are worked out from the table, to show in place of its own

    def with_columns(self, columns: str) -> "View":
        return self._replace(columns=f"{self.columns} {columns}")


def is_sqlite() -> bool:
    return op.get_bind().dialect.name == "sqlite"


def time_from(milliseconds: str) -> str:
    if is_sqlite():
        return f"strftime('%Y-%m-%dT%H:%M:%fZ', {milliseconds} / 1000.0, 'unixepoch')"
    return f"to_timestamp({milliseconds} / 1000.0)"


def _shown(column: str) -> str:
    if column.endswith("_ms"):
        return f"{time_from(f'nullif({column}, 0)')} AS {column.removesuffix('_ms')}"
    if column.endswith("_ns"):
        return f"{column} / 1e9 AS {column.removesuffix('_ns')}_seconds"
    if column == "user_name":
        return 'user_name AS "user"'
    if column == "name":
        return "r.name"
    if column == "namespace_in_name":
        find = "instr" if is_sqlite() else "strpos"
        return f"substr(r.name, 1, nullif({find}(r.name, '/'), 0) - 1) AS namespace"
    return column


def create(views: Mapping[str, View]) -> None:
    for name, view in views.items():
        columns = ", ".join(map(_shown, view.columns.split()))
        rows = f"{view.query() if view.query else view.table} r JOIN incidents i ON i.id = r.incident_id"
        where = f"WHERE {view.condition}" if view.condition else ""
        op.execute(f"CREATE VIEW {name} AS SELECT i.name AS incident, {columns} FROM {rows} {where}")


def drop(views: Mapping[str, View]) -> None:
    """Drops the views and empties their tables, which whatever code next opens an incident fills again."""
    for name, view in views.items():
        op.execute(f"DROP VIEW {name}")
        op.execute(f"DELETE FROM {view.table}")
    op.execute("DELETE FROM timelines")
