import shutil

import pytest

import replay
from support.database import tamper
from support.evidence import EXAMPLE
from ykreplay.eventstore.store import integrity, schema, upkeep
from ykreplay.eventstore.store.database import Database


@pytest.fixture
def full(db):
    """Every table has rows, and one incident has two readings."""
    replay.import_files(EXAMPLE, db=db, name="other").close()
    replay.import_files(EXAMPLE, db=db, name="leak").close()
    replay.reread(db, "leak", release="1.5.1").close()
    with Database.open(db) as database:
        upkeep.save_recorder_state(database, "live", "{}")
    return db


def other_values(column, value):
    if column.type.python_type is bool:
        return [not value]
    if column.type.python_type is int:
        # One that may well exist, as the id of another row, and one that does not.
        return [(value or 0) + 1 if column.name != "incident_id" else 3 - value, 10**6]
    return [value + b"x"] if column.type.python_type is bytes else [f"x{value or ''}"]


def alterations(connection, table):
    """Of its first and its last row: each column changed in turn, and the row removed."""
    found = connection.execute(table.select().order_by(*table.primary_key)).mappings().all()
    taken = {tuple(row[key] for key in table.primary_key) for row in found}
    for row in (found[0], found[-1]):
        this = [key == row[key] for key in table.primary_key]
        for column in table.c:
            for value in other_values(column, row[column]):
                key = tuple(value if key is column else row[key] for key in table.primary_key)
                if not column.primary_key or key not in taken:
                    yield table.update().where(*this).values({column: value})
        # These are made again when they are missed, and no answer changes.
        if table not in (schema.snapshots, schema.history_chunks, schema.recorders):
            yield table.delete().where(*this)


def test_check_finds_a_change_to_any_column_of_any_table(full):
    tamper(full, "SELECT 1")  # takes SQLite's triggers away
    missed = []
    with Database.open(full) as database, database.writing() as connection:
        assert integrity.check(database).problems == []
        if not database.is_sqlite:
            connection.exec_driver_sql("SET LOCAL session_replication_role = replica")
        for table in schema.metadata.tables.values():
            for statement in alterations(connection, table):
                with connection.begin_nested() as trial:
                    connection.execute(statement)
                    if next(integrity.problems(database), None) is None:
                        missed.append((str(statement), statement.compile().params))
                    trial.rollback()
    assert missed == []


def test_a_name_that_is_split_elsewhere_is_found(cli, full):
    tamper(full, "UPDATE names SET name = prefix || name, prefix = ''")
    assert "index of their names" in cli("db", "check", "--db", full).out


@pytest.mark.parametrize(
    "change",
    ["sources SET tally = '['", "blocks SET text = 'a'", "batches SET events = 'many'", "incidents SET head = 5"],
)
def test_a_value_of_the_wrong_form_is_reported(cli, change):
    cli("import", EXAMPLE)
    tamper("ykreplay.db", f"UPDATE {change}")
    result = cli("db", "check", "--json")
    assert (result.status, result.json["sound"]) == (3, False)


@pytest.mark.parametrize(
    "change", ["sources SET kind = 'events'", "blocks SET first_line = 2", "incidents SET head = name"]
)
def test_a_writer_does_not_put_a_good_seal_on_a_change(cli, change):
    cli("import", EXAMPLE)
    tamper("ykreplay.db", f"UPDATE {change}")
    assert cli("reread").status == cli("db", "check").status == 3


def test_changed_findings_are_not_believed_and_can_be_rebuilt(cli, db):
    cli("import", EXAMPLE, "--db", db)
    tamper(db, "UPDATE timelines SET conclusions = ranges")
    assert cli("diagnose", "--db", db).status == 1
    tamper(db, "DELETE FROM finding_rows")
    assert "db rebuild" in cli("db", "check", "--db", db).out
    assert cli("db", "rebuild", "--db", db).status == cli("db", "check", "--db", db).status == 0
    assert len(cli("sql", "SELECT * FROM findings", "--db", db, "--json").json) == 1


def test_the_hash_of_the_sources_tells_apart_what_the_head_does_not(cli, tmp_path):
    cli("import", EXAMPLE / "dump.json", "--name", "x")
    shutil.copy("ykreplay.db", "other.db")
    cli("reread", "--db", "other.db", "--release", "1.5.2")
    ours, theirs = (cli("db", "check", "--db", db, "--json").json for db in ("ykreplay.db", "other.db"))
    assert (ours["heads"] == theirs["heads"], ours["source_hashes"] == theirs["source_hashes"]) == (True, False)
