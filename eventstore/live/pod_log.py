"""The scheduler's log through the API server, across restarts of its container and of its pod."""

import threading
from collections import deque
from collections.abc import Iterator
from queue import Empty, Full, Queue
from typing import NamedTuple

from msgspec import Struct

from ykreplay.eventstore.errors import ReplayError
from ykreplay.eventstore.live.cluster import Cluster, Object
from ykreplay.eventstore.live.endpoint import Unavailable
from ykreplay.eventstore.live.feed import READ_BYTES, RECORD, Feed
from ykreplay.eventstore.model.times import SECOND, format_time, parse_time

_SILENCE_SECONDS = 300
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.2, 5

Container = tuple[str, str, int]  # when its pod was created, the pod's name, and the restarts before it


class LogMark(Struct, frozen=True):
    """A line is known by the kubelet's stamp, and by how many lines had that stamp."""

    container: Container = ("", "", 0)
    stamp: int = 0
    lines: int = 0


class FollowedLine(NamedTuple):
    text: bytes
    mark: LogMark
    fresh: bool  # the first of its container, or the first after some were rotated away


def _status(pod: Object, container: str) -> Object:
    """The status of the scheduler's container. In a pod with one container, its name does not matter."""
    statuses = pod.get("status", {}).get("containerStatuses", [])
    return next((each for each in statuses if each["name"] == container or len(statuses) == 1), {})


def _standing(status: Object) -> tuple[int, bool]:
    return status.get("restartCount", 0), "waiting" in status.get("state", {"waiting": {}})


def lines_after(cluster: Cluster, mark: LogMark, follow: bool) -> Iterator[list[FollowedLine]]:
    """The lines after the mark, of each container whose log the kubelet still has, oldest first."""
    for pod in sorted(cluster.scheduler_pods(), key=_age):
        status = _status(pod, cluster.installation.container)
        restarts, waiting = _standing(status)
        kept = []
        if "terminated" in status.get("lastState", {}):
            # While it waits to be restarted, the container that has just ended is the previous one.
            kept.append((restarts if waiting else restarts - 1, True))
        if not waiting:
            kept.append((restarts, False))
        for number, previous in kept:
            container = (*_age(pod), number)
            if container >= mark.container:
                since = mark if container == mark.container else LogMark(container)
                options = {"previous": previous, "follow": follow and not previous}
                yield from _read(cluster, status, since, options)


def _age(pod: Object) -> tuple[str, str]:
    return pod["metadata"]["creationTimestamp"], pod["metadata"]["name"]


def _read(cluster: Cluster, status: Object, mark: LogMark, options: Object) -> Iterator[list[FollowedLine]]:
    pod = f"{cluster.home}/pods/{mark.container[1]}"
    since = {"sinceTime": format_time(mark.stamp - mark.stamp % SECOND)} if mark.stamp else {}
    params = {"container": status["name"], "timestamps": True} | options | since
    with cluster.endpoint.answer(f"{pod}/log", _SILENCE_SECONDS, params=params) as response:
        if response.status_code in (400, 404):  # the kubelet no longer has it
            return
        if response.status_code != 200:
            raise Unavailable(f"{cluster.endpoint.label} answers {response.status_code} for the scheduler's log")
        if _standing(_status(cluster.get(pod), status["name"])) != _standing(status):
            raise Unavailable("the scheduler's container changed while its log was opened")
        yield from _unread(cluster.endpoint.lines(response), mark)


def _unread(arrivals: Iterator[list[bytes]], mark: LogMark) -> Iterator[list[FollowedLine]]:
    seen, passed = 0, False
    for arrived in arrivals:
        lines = []
        for written, _, text in (line.partition(b" ") for line in arrived):
            try:
                stamp = parse_time(written.decode())
            except ValueError:  # the kubelet's own complaint
                continue
            if not passed and (stamp < mark.stamp or (stamp == mark.stamp and seen < mark.lines)):
                seen += stamp == mark.stamp
                continue
            mark = LogMark(mark.container, stamp, mark.lines + 1 if stamp == mark.stamp else 1)
            lines.append(FollowedLine(text + b"\n", mark, fresh=not passed and not seen))
            passed = True
        yield lines


class PodLog(Feed):
    def __init__(self, cluster: Cluster, mark: LogMark) -> None:
        super().__init__("scheduler.log", mark)
        self._arrived: Queue[list[FollowedLine]] = Queue(maxsize=256)
        self._held: deque[FollowedLine] = deque()
        self._closed = threading.Event()
        threading.Thread(target=self._listen, args=(cluster, mark), daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _listen(self, cluster: Cluster, mark: LogMark) -> None:
        pause = _FIRST_PAUSE_SECONDS
        while not self._closed.is_set():
            try:
                for lines in filter(None, lines_after(cluster, mark, follow=True)):
                    self._hand_over(lines)
                    mark, pause, self.up = lines[-1].mark, _FIRST_PAUSE_SECONDS, True
                self.up = True
            except (ReplayError, RuntimeError, KeyError, TypeError) as error:  # RuntimeError is a closed client
                if self.up and pause >= _LONGEST_PAUSE_SECONDS:
                    self.up = False
                    self.notices.append(f"the scheduler's log cannot be read: {error}; trying again")
            self._closed.wait(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def _hand_over(self, lines: list[FollowedLine]) -> None:
        while not self._closed.is_set():
            try:
                return self._arrived.put(lines, timeout=1)
            except Full:
                continue

    def read(self) -> tuple[bytes, bool]:
        size = 0
        while size < READ_BYTES and len(self._held) < READ_BYTES // 100:
            try:
                arrived = self._arrived.get_nowait()
            except Empty:
                break
            self._held += arrived
            size += sum(len(line.text) for line in arrived)
        lines = [self._held.popleft()] if self._held else []
        while self._held and not self._held[0].fresh:
            lines.append(self._held.popleft())
        self.behind = bool(self._held) or not self._arrived.empty()
        # While lines still arrive, a trace at the end may be only half written.
        while size and lines and not self.behind and not RECORD.search(lines[-1].text):
            self._held.appendleft(lines.pop())
        if not lines:
            return b"", False
        if lines[0].fresh and lines[0].mark.container == self.bookmark.container:
            self.notices.append("the kubelet rotated the scheduler's log before it was read, so lines may be missing")
        self.bookmark = lines[-1].mark
        return b"".join(line.text for line in lines), lines[0].fresh
