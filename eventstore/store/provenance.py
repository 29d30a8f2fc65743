"""Who wrote each incident: a recorder, an import, or both."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, case, func, select

from ykreplay.eventstore.model.times import SECOND
from ykreplay.eventstore.store import schema

# A recorder's source has a cursor. A document does not grow, so its cursor is this.
WHOLE_DOCUMENT = ""

# ykreplay 0.1.0 gave a recorded document no cursor. It is known by its name, which has the time of writing in UTC.
_STAMPED_NAME = re.compile(r"[a-z-]+-(\d{8}T\d{6})\d{3}\.json")


@dataclass
class Provenance:
    name: str
    id: int
    created_ns: int
    updated_ns: int
    recorded: bool = False
    imports: list[int] = field(default_factory=list)  # the ids of the sources that no recorder wrote, in order
    first_source: int = 0

    @property
    def imported_or_begun_ns(self) -> int:
        return self.updated_ns if self.imports and not self.recorded else self.created_ns


def provenances(connection: Connection) -> list[Provenance]:
    i, s = schema.incidents.c, schema.sources.c
    rows = connection.execute(select(i.name, i.id, i.created_ns, i.updated_ns))
    incidents = {row.id: Provenance(*row) for row in rows}

    first_marked: dict[int, int | None] = {}  # each incident's first document with a cursor
    marked = case((s.cursor == WHOLE_DOCUMENT, s.id))
    summary = select(s.incident_id, func.min(s.id), func.count(s.cursor), func.min(marked)).group_by(s.incident_id)
    for incident_id, first_source, cursors, first_document in connection.execute(summary):
        first_marked[incident_id] = first_document
        if incident := incidents.get(incident_id):
            incident.first_source, incident.recorded = first_source, cursors > 0

    for source in connection.execute(select(s.id, s.incident_id, s.name).where(s.cursor.is_(None)).order_by(s.id)):
        if incident := incidents.get(source.incident_id):
            if _is_unmarked_snapshot(source, incident, first_marked.get(incident.id)):
                incident.recorded = True
            else:
                incident.imports.append(source.id)
    return list(incidents.values())


def _is_unmarked_snapshot(source: Any, incident: Provenance, first_marked: int | None) -> bool:
    stamped = _STAMPED_NAME.fullmatch(source.name)
    if not stamped or (first_marked is not None and source.id > first_marked):
        return False
    if incident.recorded:
        return True
    try:
        written_ns = int(datetime.fromisoformat(f"{stamped[1]}Z").timestamp()) * SECOND
    except ValueError:
        return False
    # A file is older than the incident that its import creates. The stamp is cut to a second.
    return incident.created_ns - SECOND < written_ns <= incident.updated_ns


def latest(incidents: list[Provenance]) -> Provenance:
    """The incident most recently imported into or begun. What a recorder goes on writing does not count."""
    chosen = max(incidents, key=lambda incident: (incident.imported_or_begun_ns, incident.id))
    # A recorder overwrites the time of an import into its incident. Sources are numbered in order, which tells instead.
    joined = max(incidents, key=lambda incident: incident.imports[-1:])
    may_be_later = joined.recorded and joined.imports and joined.updated_ns > chosen.imported_or_begun_ns
    if may_be_later and 0 < chosen.first_source < joined.imports[-1]:
        return joined
    return chosen
