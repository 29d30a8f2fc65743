"""All that a ticket needs from a running scheduler, as an archive that every command reads."""

import io
import tarfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from itertools import chain
from typing import IO

from ykreplay.eventstore.ingest.withholding import keep_listed
from ykreplay.eventstore.live.background import NotYet
from ykreplay.eventstore.live.client import Client
from ykreplay.eventstore.live.cluster import Cluster
from ykreplay.eventstore.live.endpoint import Refused, Unavailable
from ykreplay.eventstore.live.follower import Follower, ResumePoint
from ykreplay.eventstore.live.pod_log import LogMark, lines_after

_MAX_ROUNDS = 50


def collect(
    client: Client,
    cluster: Cluster | None,
    open_output: Callable[[], AbstractContextManager[IO[bytes]]],
    notify: Callable[[str], None],
) -> list[str]:
    """Writes the archive.

    Gives the names in it. A dump is required, unless a cluster has the log of a scheduler that is down.
    """
    parts = {} if cluster else {"dump.json": client.dump()}
    wanted: dict[str, Callable[[], bytes | None]] = {"dump.json": client.dump} if cluster else {}
    wanted |= {"usage.json": client.usage, "health.json": client.health}
    wanted |= {f"{stem}.json": fetch for stem, fetch in (cluster.documents() if cluster else {}).items()}
    wanted |= {"stack.txt": client.stack, "events.ndjson": lambda: _records(client)}
    for name, fetch in wanted.items():
        try:
            data, reason = fetch(), "there is none"
        except (Unavailable, Refused) as error:
            data, reason = None, str(error)
        if data:
            parts[name] = data
        elif name != "usage.json":  # an idle scheduler has none
            notify(f"left out {name}: {reason}")
    if cluster:
        parts.update(_logs(cluster, notify))  # last, so that they reach past the dump
    if not parts:
        raise Unavailable("nothing could be collected")
    parts = {name: keep_listed(data) for name, data in parts.items()}
    with open_output() as file, tarfile.open(fileobj=file, mode="w|gz") as archive:
        for name, data in parts.items():
            member = tarfile.TarInfo(name)
            member.size, member.mtime = len(data), int(time.time())
            archive.addfile(member, io.BytesIO(data))
    return list(parts)


def _records(client: Client) -> bytes:
    follower, lines = Follower(client, ResumePoint(), threading.Event()), list[bytes]()
    for _ in range(_MAX_ROUNDS):
        while True:
            with suppress(NotYet):
                for some in follower.from_batches():
                    lines += some
                break
            time.sleep(0.05)
        if not follower.behind:
            break
    return b"".join(line + b"\n" for line in lines)


def _logs(cluster: Cluster, notify: Callable[[str], None]) -> Iterator[tuple[str, bytes]]:
    logs: list[bytearray] = []
    try:
        for line in chain.from_iterable(lines_after(cluster, LogMark(), follow=False)):
            if line.fresh:
                logs.append(bytearray())
            logs[-1] += line.text
    except (Unavailable, Refused) as error:
        what = "the rest of the scheduler's log" if logs else "the scheduler's log"
        notify(f"left out {what}: {error}")
    return ((f"scheduler-{number}.log", bytes(log)) for number, log in enumerate(logs, 1))
