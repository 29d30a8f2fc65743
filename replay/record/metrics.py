"""The recorder's status over HTTP: `/metrics` for Prometheus, and `/healthz`."""

import re
import socket
import socketserver
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from typing import Any

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ykreplay.eventstore.errors import UsageError
from ykreplay.replay.diagnosis.rules import RULES

_STALLED_SECONDS = 300
_TEXT_FORMAT = "text/plain; version=0.0.4; charset=utf-8"
_ADDRESS = re.compile(r"(?:(?:\[(.+)\]|([^:]*)):)?([0-9]{1,5})")


@dataclass
class Status:
    """How the recorder and the cluster stand. Each value is replaced whole, so other threads may read it."""

    round_at: float  # when the last round ended, by the monotonic clock
    caught_up_at: float
    up: dict[str, bool] = field(default_factory=dict)  # whether the scheduler, the database and so on answer
    findings: dict[tuple[str, str], int] = field(default_factory=dict)  # open, by rule and severity
    leaked: dict[tuple[str, str, str], int] = field(default_factory=dict)  # by queue, resource and severity
    waits: dict[str, float] = field(default_factory=dict)  # the longest, in seconds, by queue
    records_behind: int = 0
    records_lost: int = 0
    gaps: int = 0
    restarts: int = 0
    events: int = 0
    alerts_waiting: int = 0


def _gauge(name: str, meaning: str, labels: str, values: Mapping[Any, float]) -> Metric:
    family = GaugeMetricFamily(f"ykreplay_{name}", meaning, labels=labels.split())
    for key, value in values.items():
        family.add_metric([key] if isinstance(key, str) else key, value)
    return family


class _Metrics(Collector):
    def __init__(self, status: Status) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        status = self._status
        none = {(rule.name, severity): 0 for rule in RULES for severity in ("fault", "warning")}
        lag = time.monotonic() - status.caught_up_at
        yield _gauge("open_findings", "Findings that are going on.", "rule severity", none | status.findings)
        yield _gauge("leaked", "Capacity held by mistake.", "queue resource severity", status.leaked)
        yield _gauge("longest_wait_seconds", "The longest wait of a pod.", "queue", status.waits)
        yield _gauge("recorder_up", "Whether the recorder can reach each target.", "target", status.up)
        yield _gauge("recorder_lag_seconds", "Time since the recorder was last up to date.", "", {(): lag})
        yield _gauge("recorder_lag_records", "Event records yet to be read.", "", {(): status.records_behind})
        yield _gauge("recorder_waiting_alerts", "Alerts yet to be posted.", "", {(): status.alerts_waiting})
        for name, meaning, value in (
            ("recorder_gaps", "Breaks in the evidence.", status.gaps),
            ("recorder_lost_records", "Event records that were gone before they were read.", status.records_lost),
            ("recorder_events", "Events stored.", status.events),
            ("scheduler_restarts", "Restarts of the scheduler.", status.restarts),
        ):
            yield CounterMetricFamily(f"ykreplay_{name}", meaning, value)


def trouble(status: Status, round_seconds: float) -> str | None:
    """What is wrong with the recorder itself. A scheduler that is down is not counted."""
    if not status.up.get("database", True):
        return "the database does not take writes"
    stalled = time.monotonic() - status.round_at > _STALLED_SECONDS + round_seconds
    return f"the recorder has made no progress for {_STALLED_SECONDS} s" if stalled else None


@contextmanager
def serving(address: str, status: Status, round_seconds: float) -> Iterator[str]:
    """Serves on `[HOST:]PORT`, and gives the URL."""
    if not (parts := _ADDRESS.fullmatch(address)) or int(parts[3]) >= 2**16:
        raise UsageError(f"--listen takes PORT or HOST:PORT, not {address!r}")
    host, registry = parts[1] or parts[2] or "127.0.0.1", CollectorRegistry()
    registry.register(_Metrics(status))
    ProcessCollector(registry=registry)

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            code, media, body = 404, "text/plain", b"try /metrics or /healthz\n"
            path = self.path.partition("?")[0]
            if path == "/metrics":
                code, media, body = 200, _TEXT_FORMAT, generate_latest(registry)
            elif path == "/healthz":
                problem = trouble(status, round_seconds)
                code, body = 503 if problem else 200, f"{problem or 'ok'}\n".encode()
            self.send_response(code)
            self.send_header("Content-Type", media)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            pass

    class Server(socketserver.ThreadingTCPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        allow_reuse_address = daemon_threads = True

        def handle_error(self, *_: Any) -> None:
            """A scraper that gives up drops its connection."""

    try:
        server = Server((host, int(parts[3])), Handler)
    except OSError as error:
        raise UsageError(f"cannot listen on {address}: {error.strerror}") from error
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield f"http://{f'[{host}]' if ':' in host else host}:{server.server_address[1]}"
        finally:
            server.shutdown()
