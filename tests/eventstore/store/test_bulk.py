from ykreplay.eventstore.store.bulk import insert_columns, select_columns, select_distinct
from ykreplay.eventstore.store.database import Database


def test_columns_come_back_in_order_of_the_first_however_they_are_stored(db):
    with Database.open(db, create=True) as database, database.writing() as connection:
        connection.exec_driver_sql("CREATE TABLE heap (id BIGINT, value BIGINT)")
        insert_columns(connection, "heap", ["id", "value"], [[3, 1, 2], [0, 2**63 - 1, -5]])
        assert select_columns(connection, "heap", ["id", "value"], "id > 0") == [[1, 2, 3], [2**63 - 1, -5, 0]]
        assert select_columns(connection, "heap", ["id", "value"], "id > 3") == [[], []]


def test_each_column_gives_its_own_distinct_numbers(db):
    with Database.open(db, create=True) as database, database.writing() as connection:
        connection.exec_driver_sql("CREATE TABLE heap (pod BIGINT, node BIGINT)")
        insert_columns(connection, "heap", ["pod", "node"], [[3, 1, 2, 1], [7, 7, 0, 0]])
        assert select_distinct(connection, "heap", ["pod", "node"], "pod > 0") == [{1, 2, 3}, {0, 7}]
        assert select_distinct(connection, "heap", ["pod", "node"], "pod > 3") == [set(), set()]
