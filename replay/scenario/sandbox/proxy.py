"""Stands between the scheduler and the API server, to fail or delay the calls that a scenario names."""

import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import msgspec

from ykreplay.eventstore.model.times import SECOND
from ykreplay.replay.scenario.format.steps import Call, DelayCall, FailCall

_POD = re.compile(r"/api/v1/namespaces/([^/]+)/pods/([^/?]+)")
_CALLS: dict[str, Call] = {"POST": "bind", "DELETE": "delete", "PUT": "update", "PATCH": "update"}


@dataclass
class _Armed:
    step: FailCall | DelayCall
    left: int


class Proxy(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, upstream: httpx.Client, is_meant: Callable[[str, str], bool]) -> None:
        """`is_meant` says whether a step's `pod` stands for the pod `namespace/name`."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream, self._is_meant = upstream, is_meant
        self.pods_were_read = False
        self._armed: list[_Armed] = []
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_: object) -> None:
        """A scheduler that is killed drops its connections."""

    def arm(self, step: FailCall | DelayCall) -> None:
        self._armed.append(_Armed(step, step.times))

    def unused(self) -> list[FailCall | DelayCall]:
        return [armed.step for armed in self._armed if armed.left == armed.step.times]

    def take(self, method: str, path: str) -> FailCall | DelayCall | None:
        if not (pod := _POD.match(path)):
            return None
        with self._lock:
            for armed in self._armed:
                step = armed.step
                if armed.left and step.call == _CALLS.get(method) and self._is_meant(step.pod, f"{pod[1]}/{pod[2]}"):
                    armed.left -= 1
                    return step
        return None


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Proxy

    def _handle(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        step = self.server.take(self.command, self.path)
        if isinstance(step, FailCall):
            status = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": step.status}
            self._begin(step.status, "application/json")
            self._send(msgspec.json.encode(status | {"message": step.message}))
        else:
            time.sleep(step.by / SECOND if step else 0)
            self._forward(body)
        self._send(b"")

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _handle

    def _forward(self, body: bytes) -> None:
        headers = {name: self.headers[name] for name in ("Accept", "Content-Type") if name in self.headers}
        # Only the path is taken from the request, so nothing but our API server can be reached through here.
        url = self.server.upstream.base_url.copy_with(raw_path=self.path.encode())
        with self.server.upstream.stream(self.command, url, content=body, headers=headers) as answer:
            self._begin(answer.status_code, answer.headers.get("Content-Type", "application/json"))
            self.server.pods_were_read |= self.path.startswith("/api/v1/pods")
            with suppress(httpx.HTTPError):
                for part in filter(None, answer.iter_raw()):
                    self._send(part)

    def _begin(self, status: int, media: str) -> None:
        self.send_response_only(status)
        self.send_header("Content-Type", media)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()

    def _send(self, part: bytes) -> None:
        self.wfile.write(b"%x\r\n%s\r\n" % (len(part), part))
