"""YuniKorn's REST API, with its differences between releases. It only ever reads."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import httpx
import msgspec

from ykreplay.eventstore.errors import LimitExceeded, ReplayError, UsageError
from ykreplay.eventstore.ingest import limits

PAGE = 1000  # well under the server's cap, past which the surplus of a wrapped ring could not be told apart
_TIMEOUT = httpx.Timeout(120, connect=5)
_STREAM_TIMEOUT = httpx.Timeout(60, connect=5)  # the stream has no heartbeat, so silence means reconnecting

Record = dict[str, Any]


class Unavailable(ReplayError):
    """The scheduler does not answer, or not usefully. It may later."""


class Refused(ReplayError):
    """The token or certificate is not accepted, which waiting will not change."""


class Page(NamedTuple):
    instance: str
    lowest: int
    highest: int
    records: list[Record]


class Client:
    def __init__(self, url: str, token: str | None = None, ca_file: str | None = None) -> None:
        try:
            base = httpx.URL(url)
            verify = ssl.create_default_context(cafile=ca_file) if ca_file else True
        except (httpx.InvalidURL, OSError) as error:
            raise UsageError(f"{ca_file if isinstance(error, OSError) else 'URL'}: {error}") from error
        if base.scheme not in ("http", "https") or not base.host:
            raise UsageError("URL must be the scheduler's address, such as http://localhost:9080")
        if token is not None and not (token.isascii() and token.isprintable() and token):
            raise UsageError("the token must be one line of ASCII")
        self.label = f"{base.scheme}://{base.netloc.decode()}"
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._http = httpx.Client(base_url=base, headers=headers, verify=verify, timeout=_TIMEOUT)

    def close(self) -> None:
        self._http.close()

    @contextmanager
    def _answer(self, path: str, timeout: httpx.Timeout, **params: int) -> Iterator[httpx.Response]:
        try:
            with self._http.stream("GET", path, params=params, timeout=timeout) as response:
                if response.status_code in (401, 403):
                    raise Refused(f"{self.label} answers {response.status_code}; check the token")
                yield response
        except httpx.HTTPError as error:
            failure = Refused if "CERTIFICATE_VERIFY_FAILED" in str(error) else Unavailable
            raise failure(f"{self.label}: {error or type(error).__name__}") from error

    def _get(self, path: str, **params: int) -> tuple[int, bytes]:
        with self._answer(path, _TIMEOUT, **params) as response:
            body = bytearray()
            for part in response.iter_bytes():
                body += part
                if len(body) > limits.DOCUMENT_BYTES:
                    raise LimitExceeded(
                        f"{self.label}{path} is more than {limits.DOCUMENT_BYTES // limits.MEGABYTE} MB"
                    )
            return response.status_code, bytes(body)

    def _moved_in_1_7(self, name: str) -> bytes:
        """The new path is asked for by name: a redirect is never followed, so the token goes nowhere else."""
        status, body = self._get(f"/ws/v1/{name}")
        if status in (301, 302, 307, 308, 404):
            status, body = self._get(f"/debug/{name}")
        if status != 200:
            raise Unavailable(f"{self.label} answers {status} for {name}")
        return body

    def dump(self) -> bytes:
        return self._moved_in_1_7("fullstatedump")

    def stack(self) -> bytes:
        return self._moved_in_1_7("stack")

    def health(self) -> bytes | None:
        """None before the first check, and up to 1.4 when it fails: that answer has no details."""
        status, body = self._get("/ws/v1/scheduler/healthcheck")
        return body if status == 200 else None

    def page(self, start: int, count: int = PAGE) -> Page | None:
        """None where there are no event records: in 1.3, or with tracking off."""
        status, body = self._get("/ws/v1/events/batch", start=start, count=count)
        if status == 404 or (status in (400, 500) and b"tracking" in body.lower()):
            return None
        if status != 200:
            raise Unavailable(f"{self.label} answers {status} for event records")
        try:
            answer = msgspec.json.decode(body)
            records = list(answer.get("EventRecords") or [])
            # A ring that has wrapped adds unrelated records after the page.
            return Page(
                str(answer["InstanceUUID"]),
                int(answer.get("LowestID", 0)),
                int(answer.get("HighestID", 0)),
                records[:count],
            )
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise Unavailable(f"{self.label} does not answer as YuniKorn does") from error

    def stream(self) -> Iterator[Record]:
        """Ends with the connection. Yields nothing where there is no stream."""
        with self._answer("/ws/v1/events/stream", _STREAM_TIMEOUT) as response:
            for line in response.iter_lines() if response.status_code == 200 else ():
                try:
                    record = msgspec.json.decode(line)
                except (ValueError, RecursionError):
                    return
                if isinstance(record, dict) and "timestampNano" in record:
                    yield record
