"""The user's scheduler, as a black box: starting and killing it, following its log, and taking snapshots."""

import json
import socket
from contextlib import closing, suppress
from pathlib import Path

from ykreplay.eventstore.ingest.logs import ChunkPlace, read_log
from ykreplay.eventstore.ingest.own_output import REPRODUCED_JSON, REPRODUCED_LOG
from ykreplay.eventstore.live.client import Client, Unavailable
from ykreplay.eventstore.model.events import Event, ProcessStarted, RecoveryFinished
from ykreplay.replay.scenario.format.manifests import NAMESPACE
from ykreplay.replay.scenario.sandbox.control_plane import Api
from ykreplay.replay.scenario.sandbox.programs import Process, SandboxError
from ykreplay.replay.scenario.sandbox.proxy import Proxy

_PORT = 9080


def check_port() -> None:
    """Raises if YuniKorn's port is in use, as whatever has it would be taken for the scheduler."""
    try:
        socket.create_server(("127.0.0.1", _PORT)).close()
    except OSError:
        raise SandboxError(f"port {_PORT}, which YuniKorn needs, is in use") from None


class Scheduler:
    def __init__(self, program: str, api: Api, proxy: Proxy, home: Path, evidence: Path) -> None:
        self._program, self._api, self._proxy, self._home, self.evidence = program, api, proxy, home, evidence
        self.process: Process | None = None
        self.is_yunikorn = self._recovered = False
        self._runs = self._kept = self._offset = 0
        self._kubeconfig = home / "kubeconfig"
        cluster = {"name": "sandbox", "cluster": {"server": f"http://127.0.0.1:{proxy.server_port}"}}
        context = {"name": "sandbox", "context": {"cluster": "sandbox"}}
        settings = {"clusters": [cluster], "contexts": [context], "current-context": "sandbox"}
        self._kubeconfig.write_text(json.dumps({"apiVersion": "v1", "kind": "Config"} | settings))

    def start(self) -> None:
        self._runs += 1
        self._offset, self._recovered, self._proxy.pods_were_read = 0, False, False
        log = self.evidence / f"scheduler-{self._runs}.log"
        self.process = Process(
            [self._program], self._home, log, REPRODUCED_LOG, KUBECONFIG=str(self._kubeconfig), NAMESPACE=NAMESPACE
        )

    def kill(self) -> None:
        if self.process:
            self.process.kill()
        self.process = None

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.alive

    @property
    def ready(self) -> bool:
        return self._recovered if self.is_yunikorn else self._proxy.pods_were_read

    def news(self) -> list[Event]:
        """The events of the lines that it has finished since the last call."""
        if self.process is None:
            return []
        with self.process.log.open("rb") as log:
            log.seek(self._offset)
            lines = log.read().rpartition(b"\n")[0]
        if not lines:
            return []
        tracks, _ = read_log(lines.decode(errors="replace"), ChunkPlace(opens=not self._offset))
        self._offset += len(lines) + 1
        events = [event for track in tracks for event in track]
        self.is_yunikorn |= any(isinstance(event, ProcessStarted) for event in events)
        self._recovered |= any(isinstance(event, RecoveryFinished) for event in events)
        return events

    def snapshot(self) -> None:
        """Saves a dump and the lists of pods and nodes. They replace the last ones, unless those were kept."""
        number = self._kept + 1
        dump, stacks = self.evidence / f"dump-{number}.json", self.evidence / f"stack-{number}.txt"
        dump.unlink(missing_ok=True)
        stacks.unlink(missing_ok=True)
        if self.running and self.is_yunikorn:
            with closing(Client.at(f"http://127.0.0.1:{_PORT}")) as client, suppress(Unavailable):
                try:
                    dump.write_bytes(_marked(client.dump()))
                except Unavailable:  # a dump waits for every lock, and the stacks show who has one
                    stacks.write_bytes(REPRODUCED_LOG.encode() + client.stack())
        for collection in ("pods", "nodes"):
            listed = json.dumps(self._api.listed(collection)).encode()
            (self.evidence / f"{collection}-{number}.json").write_bytes(_marked(listed))

    def keep_snapshot(self) -> None:
        self._kept += 1


def _marked(document: bytes) -> bytes:
    """Marks a JSON object as ykreplay's own, so that it is never joined to a real incident."""
    return document.replace(b"{", REPRODUCED_JSON.encode(), 1)
