"""A throwaway etcd and kube-apiserver on loopback, and the few calls that the sandbox makes to them."""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
import msgspec

from ykreplay.replay.scenario.sandbox.programs import Process, SandboxError, free_ports

Object = dict[str, Any]

_START_SECONDS, _PULSE_SECONDS = 120, 1
_COLLECTIONS = {
    "ConfigMap": "/api/v1/namespaces/{namespace}/configmaps",
    "Namespace": "/api/v1/namespaces",
    "Node": "/api/v1/nodes",
    "Pod": "/api/v1/namespaces/{namespace}/pods",
    "PriorityClass": "/apis/scheduling.k8s.io/v1/priorityclasses",
}


def path_of(manifest: Object) -> str:
    return f"{_COLLECTIONS[manifest['kind']]}/{{name}}".format_map(manifest["metadata"])


class Api:
    def __init__(self, port: int, token: str) -> None:
        self.http = httpx.Client(
            base_url=f"https://127.0.0.1:{port}",
            headers={"Authorization": f"Bearer {token}", "Accept-Encoding": "identity"},
            verify=False,  # our own child, with a certificate that it has just made up
            trust_env=False,
            timeout=httpx.Timeout(60, read=None),
            limits=httpx.Limits(max_connections=None),
        )

    def call(self, method: str, path: str, body: Object | None = None, tolerated: tuple[int, ...] = ()) -> Object:
        """Makes a request. The result is empty after a status that is tolerated."""
        media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        try:
            answer = self.http.request(method, path, json=body, headers={"Content-Type": media})
        except httpx.HTTPError as error:
            raise SandboxError(f"kube-apiserver does not answer: {error}") from None
        if answer.status_code in tolerated:
            return {}
        document: Object = answer.json()
        if answer.is_error:
            raise SandboxError(f"Kubernetes refuses: {document.get('message', answer.status_code)}")
        return document

    def create(self, manifest: Object, tolerated: tuple[int, ...] = ()) -> Object:
        return self.call("POST", _COLLECTIONS[manifest["kind"]].format_map(manifest["metadata"]), manifest, tolerated)

    def patch(self, manifest: Object, change: Object, part: str = "") -> None:
        """Patches an object, unless it has gone or moved on from the version that the change names."""
        self.call("PATCH", path_of(manifest) + part, change, tolerated=(404, 409))

    def delete(self, manifest: Object, at_once: bool = False) -> None:
        """Deletes this very object, and never a later one of the same name."""
        options: Object = {"preconditions": {"uid": manifest["metadata"]["uid"]}}
        self.call("DELETE", path_of(manifest), options | ({"gracePeriodSeconds": 0} if at_once else {}), (404, 409))

    def listed(self, collection: str) -> Object:
        """A collection as `kubectl get -o json` gives it."""
        found = self.call("GET", f"/api/v1/{collection}")
        heading = {"apiVersion": "v1", "kind": found["kind"].removesuffix("List")}
        return {"apiVersion": "v1", "kind": "List", "items": [heading | item for item in found["items"]]}

    def watch_pods(self) -> Iterator[Object]:
        """Follows every change to a pod.

        Ends with the API server, which also drops a watcher that falls behind; then it goes on from there.
        """
        version = "0"  # with none, the server waits for a sign from etcd that a quiet one does not give in time
        with suppress(httpx.HTTPError):
            while True:
                with self.http.stream("GET", "/api/v1/pods", params={"watch": 1, "resourceVersion": version}) as lines:
                    for change in map(msgspec.json.decode, lines.raise_for_status().iter_lines()):
                        yield change
                        if change["type"] == "ERROR":
                            return
                        version = change["object"]["metadata"]["resourceVersion"]

    def is_ready(self) -> bool:
        with suppress(httpx.HTTPError):
            return all(self.http.get(path).is_success for path in ("/readyz", "/api/v1/namespaces/default"))
        return False


class Pulse:
    """Keeps asking the API server something trivial, to learn whether the machine is too slow to judge a scheduler."""

    def __init__(self, api: Api) -> None:
        self._last, self._longest = time.monotonic(), 0.0
        threading.Thread(target=self._beat, args=(api,), daemon=True).start()

    def _beat(self, api: Api) -> None:
        with suppress(SandboxError):
            while True:
                api.call("GET", "/api/v1/namespaces/default")
                self._longest, self._last = self.longest_gap, time.monotonic()
                time.sleep(_PULSE_SECONDS)

    @property
    def longest_gap(self) -> float:
        return max(self._longest, time.monotonic() - self._last - _PULSE_SECONDS)


@contextmanager
def control_plane(etcd: str, apiserver: str, home: Path, *apiserver_flags: str) -> Iterator[Api]:
    client_port, peer_port, port = free_ports(3)
    store, token = f"http://127.0.0.1:{client_port}", secrets.token_hex()
    (home / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    etcd_command = [
        etcd,
        "--data-dir=etcd",
        f"--listen-client-urls={store}",
        f"--advertise-client-urls={store}",
        f"--listen-peer-urls=http://127.0.0.1:{peer_port}",
    ]
    apiserver_command = [
        apiserver,
        f"--etcd-servers={store}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={port}",
        "--cert-dir=certificates",
        "--token-auth-file=tokens.csv",
        "--service-cluster-ip-range=10.0.0.0/24",
        # It insists on a key for service accounts. None is used, so the one that it makes for TLS will do.
        "--service-account-issuer=https://sandbox.invalid",
        "--service-account-key-file=certificates/apiserver.key",
        "--service-account-signing-key-file=certificates/apiserver.key",
        # These two wait for controllers that do not run here.
        "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
        *apiserver_flags,
    ]
    with ExitStack() as stack:
        processes = []
        for command, log in ((etcd_command, "etcd.log"), (apiserver_command, "kube-apiserver.log")):
            processes.append(Process(command, home, home / log))
            stack.callback(processes[-1].kill)
        api, deadline = Api(port, token), time.monotonic() + _START_SECONDS
        while not api.is_ready():
            if dead := next((process for process in processes if not process.alive), None):
                raise SandboxError(dead.last_words())
            if time.monotonic() > deadline:
                raise SandboxError(f"kube-apiserver was not ready after {_START_SECONDS} s")
            time.sleep(0.2)
        yield api
