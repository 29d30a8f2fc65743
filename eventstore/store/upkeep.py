"""Which incidents a database holds, and removing one."""

from sqlalchemy import delete, select, update

from ykreplay.eventstore.store import schema
from ykreplay.eventstore.store.database import Database
from ykreplay.eventstore.store.event_log import EventLog
from ykreplay.eventstore.store.provenance import Provenance, provenances


def incident_ages(database: Database) -> dict[str, int]:
    """When each incident was last written to, oldest first."""
    table = schema.incidents.c
    with database.reading() as connection:
        rows = connection.execute(select(table.name, table.updated_ns).order_by(table.updated_ns))
        return {row.name: row.updated_ns for row in rows}


def incident_provenances(database: Database) -> dict[str, Provenance]:
    with database.reading() as connection:
        return {incident.name: incident for incident in provenances(connection)}


def remove_incident(database: Database, name: str) -> None:
    incident = EventLog(database, name).id
    with database.writing() as connection:
        if database.is_sqlite:
            connection.exec_driver_sql("PRAGMA secure_delete = ON")
        connection.execute(update(schema.incidents).filter_by(id=incident).values(removing=True))
        own = select(schema.batches.c.id).filter_by(incident_id=incident)
        for table in (schema.event_rows, schema.mentions):
            connection.execute(delete(table).where(table.c.batch_id.in_(own)))
        for table in schema.metadata.tables.values():
            if "incident_id" in table.c:
                connection.execute(delete(table).filter_by(incident_id=incident))
        connection.execute(delete(schema.incidents).filter_by(id=incident))
