"""YuniKorn's REST API, with its differences between releases. It only ever reads."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple, Self

import msgspec

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.live.endpoint import Endpoint, Refused, checked_url, trusting
from ykreplay.eventstore.live.endpoint import Unavailable as Unavailable

PAGE = 1000  # well under the server's cap, past which the surplus of a wrapped ring could not be told apart
_STREAM_SILENCE_SECONDS = 60  # the stream has no heartbeat, so silence means reconnecting
_DUMP = re.compile(rb'\s*\{\s*"[Tt]imestamp"')
_HEALTH = re.compile(rb'\s*\{\s*"Health')

Record = dict[str, Any]


class Page(NamedTuple):
    instance: str
    lowest: int
    highest: int
    records: list[Record]


class _Batch(msgspec.Struct):
    InstanceUUID: str
    LowestID: int = 0
    HighestID: int = 0
    EventRecords: list[msgspec.Raw] | None = None


class Client:
    def __init__(self, endpoint: Endpoint, prefix: str = "", label: str | None = None) -> None:
        """`prefix` is the path under which a proxy offers the API."""
        self._endpoint, self._prefix, self.label = endpoint, prefix, label or endpoint.label

    @classmethod
    def at(cls, url: str, token: str | None = None, ca_file: str | None = None) -> Self:
        base = checked_url(url, "URL must be the scheduler's address, such as http://localhost:9080")
        if token is not None and not (token.isascii() and token.isprintable() and token):
            raise UsageError("the token must be one line of ASCII")
        return cls(Endpoint(base, trusting(ca_file), lambda: token and f"Bearer {token}"))

    def close(self) -> None:
        self._endpoint.close()

    def _get(self, path: str, **params: int) -> tuple[int, bytes]:
        status, body = self._endpoint.get(self._prefix + path, **params)
        if status in (401, 403):
            advice = "the account needs `get` on services/proxy" if self._prefix else "check the token"
            raise Refused(f"{self.label} answers {status}; {advice}")
        return status, body

    def _foreign(self) -> Unavailable:
        return Unavailable(f"{self.label} does not look like YuniKorn's REST API; check the URL and port")

    def _moved_in_1_7(self, name: str) -> bytes:
        """Fetches what moved to /debug in 1.7. A redirect is never followed, so the token goes nowhere else."""
        status, body = self._get(f"/ws/v1/{name}")
        if status in (301, 302, 307, 308, 404):
            status, body = self._get(f"/debug/{name}")
        if status != 200:
            raise Unavailable(f"{self.label} answers {status} for {name}")
        return body

    def dump(self) -> bytes:
        if not _DUMP.match(body := self._moved_in_1_7("fullstatedump")):
            raise self._foreign()
        return body

    def stack(self) -> bytes:
        if not (body := self._moved_in_1_7("stack")).startswith(b"goroutine "):
            raise self._foreign()
        return body

    def health(self) -> bytes | None:
        """The last health result. None before the first check, and for a failed one up to 1.4, which has no details."""
        status, body = self._get("/ws/v1/scheduler/healthcheck")
        return body if status == 200 and _HEALTH.match(body) else None

    def usage(self) -> bytes | None:
        """What the core charges each user, which no dump has. None if it charges nobody."""
        status, body = self._get("/ws/v1/partition/default/usage/users")
        return body if status == 200 and b'"queuePath"' in body else None

    def page(self, start: int, count: int = PAGE) -> Page | None:
        """One page of event records. None where there are none: in 1.3, or with tracking off."""
        status, body = self._get("/ws/v1/events/batch", start=start, count=count)
        if status == 404 or (status in (400, 500) and b"tracking" in body.lower()):
            return None
        if status != 200:
            raise Unavailable(f"{self.label} answers {status} for event records")
        try:
            batch = msgspec.json.decode(body, type=_Batch)
            # A ring that has wrapped adds unrelated records after the page.
            records = [msgspec.json.decode(raw, type=Record) for raw in (batch.EventRecords or [])[:count]]
        except (ValueError, RecursionError) as error:
            raise self._foreign() from error
        return Page(batch.InstanceUUID, batch.LowestID, batch.HighestID, records)

    def stream(self) -> Iterator[Record]:
        """Event records as they come, until the connection ends. Yields nothing where there is no stream."""
        with self._endpoint.answer(f"{self._prefix}/ws/v1/events/stream", _STREAM_SILENCE_SECONDS) as response:
            if response.status_code != 200:
                return
            for line in chain.from_iterable(self._endpoint.lines(response)):
                try:
                    record = msgspec.json.decode(line)
                except (ValueError, RecursionError):
                    return
                if isinstance(record, dict) and "timestampNano" in record:
                    yield record
