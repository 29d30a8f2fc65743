"""Inserting and reading rows by the thousand."""

from collections.abc import Sequence
from typing import Any

import msgspec
from sqlalchemy import Connection, Table

_ROWS_PER_STATEMENT = 250

_decode_numbers = msgspec.json.Decoder(list[int]).decode


def next_id(connection: Connection, table: Table) -> int:
    return int(connection.exec_driver_sql(f"SELECT max(id) FROM {table.name}").scalar() or 0) + 1


def insert_columns(
    connection: Connection, table: str, names: list[str], columns: list[Sequence[Any]], **same: int
) -> None:
    """Inserts rows that are given as columns, by COPY or many to a statement. Every row has the `same` values."""
    cursor: Any = connection.connection.cursor()
    target, shared = f"{table} ({', '.join([*same, *names])})", list(same.values())
    if connection.dialect.name != "sqlite":
        with cursor.copy(f"COPY {target} FROM STDIN") as copy:
            for row in zip(*columns, strict=True):
                copy.write_row((*shared, *row))
        return
    width = len(columns)
    flat: list[Any] = [None] * (width * len(columns[0]))
    for index, column in enumerate(columns):
        flat[index::width] = column
    marks = f"({','.join([*(f'?{index + 1}' for index in range(len(shared))), *'?' * width])})"
    done = 0
    for rows in (_ROWS_PER_STATEMENT, 1):
        step = rows * width
        starts = range(done, len(flat) - step + 1, step)
        statement = f"INSERT INTO {target} VALUES {','.join([marks] * rows)}"
        cursor.executemany(statement, [shared + flat[start : start + step] for start in starts])
        done += len(starts) * step


def select_columns(connection: Connection, table: str, names: list[str], where: str) -> list[list[int]]:
    """Reads columns of numbers, sorted by the first."""
    columns = _gathered(connection, table, names, where)
    if columns[0] == sorted(columns[0]):
        return columns
    return list(map(list, zip(*sorted(zip(*columns, strict=True)), strict=True)))


def select_distinct(connection: Connection, table: str, names: list[str], where: str) -> list[set[int]]:
    """The numbers that each of those columns has, from one pass over the rows."""
    return list(map(set, _gathered(connection, table, [f"DISTINCT {name}" for name in names], where)))


def _gathered(connection: Connection, table: str, terms: list[str], where: str) -> list[list[int]]:
    """Each term's numbers come as one JSON list, which saves 3% of an export."""
    gather = "json_group_array({})" if connection.dialect.name == "sqlite" else "coalesce(json_agg({})::text, '[]')"
    cursor = connection.connection.cursor()
    cursor.execute(f"SELECT {', '.join(map(gather.format, terms))} FROM {table} WHERE {where}")
    return list(map(_decode_numbers, cursor.fetchone() or ()))
