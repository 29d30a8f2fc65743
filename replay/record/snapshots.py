"""A state dump now and then, with the health result and what Kubernetes lists."""

from collections.abc import Callable
from datetime import datetime

from ykreplay.eventstore.errors import LimitExceeded
from ykreplay.eventstore.live.background import BackgroundCall
from ykreplay.eventstore.live.client import Client
from ykreplay.eventstore.live.cluster import Cluster
from ykreplay.eventstore.live.endpoint import Refused, Unavailable
from ykreplay.eventstore.live.journal import Journal, Stored
from ykreplay.eventstore.model.events import DumpTaken


class Snapshots:
    def __init__(self, client: Client, cluster: Cluster | None, notify: Callable[[str], None]) -> None:
        self._client, self._notify = client, notify
        self._companions = {"health": client.health} | (cluster.documents() if cluster else {})
        self._call = BackgroundCall[dict[str, bytes | str | None]]()
        self.missing: set[str] = set()  # the companions that could not be had

    @property
    def busy(self) -> bool:
        return self._call.busy

    def take(self, journal: Journal, now: datetime) -> list[Stored]:
        """Fetches and stores a snapshot, the dump first. Raises NotYet and Unavailable."""
        fetched, suffix, parts = self._call.result(self._fetch), f"{now:%Y%m%dT%H%M%S%f}"[:-3], list[Stored]()
        for stem, data in fetched.items():
            try:
                stored = journal.add_document(f"{stem}-{suffix}.json", data) if isinstance(data, bytes) else None
            except LimitExceeded as error:
                stored, data = None, str(error)
            if stem == "dump" and not (stored and isinstance(stored.events[0], DumpTaken)):
                raise Unavailable(f"{self._client.label} does not answer with a state dump")
            if isinstance(data, str) and stem not in self.missing:
                self._notify(f"going on without {stem}: {data}")
            self.missing = self.missing | {stem} if isinstance(data, str) else self.missing - {stem}
            if stored:
                parts.append(stored)
        return parts

    def _fetch(self) -> dict[str, bytes | str | None]:
        """Fetches each document. Where one fails, text that says why takes its place."""
        fetched: dict[str, bytes | str | None] = {"dump": self._client.dump()}
        for stem, fetch in self._companions.items():
            try:
                fetched[stem] = fetch()
            except (Unavailable, Refused) as error:
                fetched[stem] = str(error)
        return fetched
