"""Driving a recorder, and looking at what it stored."""

import json
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import replay
from ykreplay.eventstore.live import client
from ykreplay.eventstore.store.database import Database
from ykreplay.eventstore.store.event_log import EventLog
from ykreplay.replay.record.recorder import Plan, Recorder

EMPTY_DUMP = b'{"timestamp": 1, "queues": []}'


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


def numbered(first, last):
    return [
        json.dumps({"type": 3, "objectID": f"n{n}", "eventChangeType": 2, "timestampNano": 10**18 + n}).encode()
        for n in range(first, last)
    ]


def stored(db, name=None):
    """The nodes of `numbered`, in the order in which they were stored, with a ! for each certain gap."""
    try:
        with Database.open(db) as database:
            log = EventLog(database, name)
            events = [event for batch in log.batches() for event in log.read(batch)]
    except replay.UsageError:
        return []
    return [int(v.node[1:]) if v.node else "!" for v in events if v.kind == "NodeAdded" or getattr(v, "certain", False)]


@contextmanager
def recorder_of(scheduler, db, now=lambda: datetime.now(UTC), given=None, **plan):
    """Driven by hand, a round at a time."""
    with closing(client.Client.at(scheduler.url)) as api, Database.open(db, create=True) as database:
        told, notices = [], []
        recorder = Recorder(
            api, database, Plan(round_seconds=0.001, **plan), told.append, notices.append, now, **given or {}
        )
        recorder.told, recorder.notices = told, notices
        try:
            yield recorder
        finally:
            recorder.stop.set()


def recording(scheduler, db, *options, stdin=None):
    command = [
        sys.executable,
        "-m",
        "ykreplay",
        "record",
        scheduler.url,
        "--db",
        db,
        "--poll",
        "10ms",
        *map(str, options),
    ]
    return subprocess.Popen(command, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def records_of(path):
    return [line for line in path.read_bytes().splitlines() if b"timestampNano" in line]


def play(scheduler, folder, after_dump):
    """Serves each dump when the records before it are out."""
    dumps = sorted((json.loads(path.read_text())["timestamp"], path) for path in folder.glob("dump-*"))
    streams = [records_of(path) for path in sorted(folder.glob("stream-*"))]
    for records, following in zip(streams, [*streams[1:], None], strict=True):
        end = json.loads(following[0])["timestampNano"] if following else 2**63
        while dumps and dumps[0][0] < end:
            taken, path = dumps.pop(0)
            scheduler.emit([r for r in records[len(scheduler.records) :] if json.loads(r)["timestampNano"] <= taken])
            scheduler.dump = path.read_bytes()
            after_dump(taken)
        scheduler.emit(records[len(scheduler.records) :])
        after_dump(None)
        if following:
            scheduler.restart()


@contextmanager
def serving(answer, tls=None):
    """A server on loopback, which gives each request to `answer`."""
    methods = {"do_GET": answer, "do_POST": answer, "log_message": lambda *_: None}
    with ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (BaseHTTPRequestHandler,), methods)) as server:
        server.handle_error = lambda *_: None
        server.socket = tls.wrap_socket(server.socket, server_side=True) if tls else server.socket
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def reply(request, status=200, *parts):
    request.send_response(status)
    request.end_headers()
    for part in parts:
        request.wfile.write(part)
