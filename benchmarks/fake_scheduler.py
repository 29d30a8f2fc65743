"""A stand-in for YuniKorn's REST API on the loopback interface, with the real one's quirks."""

import json
import threading
import uuid
from collections.abc import Iterable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit


class FakeScheduler:
    def __init__(self, capacity: int = 100_000, moved: bool = True, streams: bool = True) -> None:
        """`moved` answers as 1.7 and later do; without `streams` it is 1.4."""
        self.capacity, self.moved, self.streams = capacity, moved, streams
        self.dump = self.health = b""
        self.stack = b"goroutine 1 [running]:\nmain.main()\n\tmain.go:1 +0x1\n"
        self.token: str | None = None
        self.tracking = True
        self.troubles: list[str] = []  # "503" or "cut", one for each coming request
        self.batches_fail = False
        self.dumps_served = self.listeners = 0
        self.changed = threading.Condition()
        self.restart()
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"scheduler": self}))
        self.server.handle_error = lambda *_: None  # type: ignore[method-assign]  # clients are killed on purpose
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.restart()
        self.server.shutdown()
        self.server.server_close()

    def restart(self) -> None:
        with self.changed:
            self.instance = str(uuid.uuid4())
            self.records: list[bytes] = []
            self.changed.notify_all()

    def emit(self, records: Iterable[bytes]) -> None:
        with self.changed:
            self.records += records
            self.changed.notify_all()

    def page(self, start: int, count: int) -> bytes:
        with self.changed:
            total, count = len(self.records), min(count, 10_000)
            lowest = max(0, total - self.capacity)
            found = self.records[start : start + count] if lowest <= start < total else None
            # From the older part of a wrapped ring, a short page is followed by all of the newer part.
            wrap = total - total % self.capacity
            if found and lowest and start + count < wrap:
                found += self.records[wrap:]
            head = json.dumps({"InstanceUUID": self.instance, "LowestID": lowest, "HighestID": max(total - 1, 0)})
        return (
            head[:-1].encode() + b', "EventRecords": ' + (b"[" + b",".join(found) + b"]" if found else b"null") + b"}"
        )


class _Handler(BaseHTTPRequestHandler):
    scheduler: FakeScheduler

    def log_message(self, *_: Any) -> None:
        pass

    def do_GET(self) -> None:
        scheduler, url = self.scheduler, urlsplit(self.path)
        name, query = url.path.rpartition("/")[2], dict(parse_qsl(url.query))
        trouble = scheduler.troubles.pop(0) if scheduler.troubles and name != "stream" else None
        if scheduler.token and self.headers["Authorization"] != f"Bearer {scheduler.token}":
            self._answer(401)
        elif trouble == "cut":
            self._answer(200, b'{"InstanceUUID": "', promised=1000)
        elif trouble or (name == "batch" and scheduler.batches_fail):
            self._answer(503)
        elif name in ("batch", "stream") and not scheduler.tracking:
            self._answer(500, b'{"status_code": 500, "message": "Event tracking is disabled"}')
        elif name == "batch":
            self._answer(200, scheduler.page(int(query.get("start", 0)), int(query.get("count", 10_000))))
        elif name == "stream" and scheduler.streams:
            self._stream()
        elif name in ("fullstatedump", "stack") and url.path.startswith("/debug/") != scheduler.moved:
            self._answer(301 if scheduler.moved else 404)
        else:
            body = {"fullstatedump": scheduler.dump, "stack": scheduler.stack, "healthcheck": scheduler.health}.get(
                name
            )
            self._answer(200 if body else 404, body or b"")
            scheduler.dumps_served += name == "fullstatedump"

    def _answer(self, status: int, body: bytes = b"", promised: int = 0) -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(promised or len(body)))
        self.end_headers()
        self.wfile.write(body)

    def _stream(self) -> None:
        scheduler = self.scheduler
        with scheduler.changed:
            instance, records, sent = scheduler.instance, scheduler.records, len(scheduler.records)
            scheduler.listeners += 1
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"InstanceUUID": instance}).encode() + b"\n" if scheduler.moved else b"")
        while scheduler.instance == instance or sent < len(records):
            with scheduler.changed:
                if sent == len(records) and scheduler.instance == instance:
                    scheduler.changed.wait()
                fresh, sent = records[sent:], len(records)
            self.wfile.write(b"".join(record + b"\n" for record in fresh))
