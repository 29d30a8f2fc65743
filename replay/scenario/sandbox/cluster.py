"""Stands in for the kubelets and the garbage collector: bound pods run, and deleted or orphaned ones go."""

import heapq
import queue
import threading
import time
from collections.abc import Callable
from itertools import count

from ykreplay.eventstore.ingest.objects.fields import Fields
from ykreplay.eventstore.ingest.objects.kubernetes import read_pods
from ykreplay.eventstore.store.pieces import Tally
from ykreplay.replay.scenario.format.manifests import FINALIZER, binding
from ykreplay.replay.scenario.sandbox.control_plane import Api, Object, path_of
from ykreplay.replay.scenario.sandbox.programs import SandboxError
from ykreplay.replay.scenario.sandbox.sightings import Sightings

_LOST_NODE_SECONDS = 40  # as Kubernetes waits before it deletes the pods of a node that is gone


class SandboxCluster:
    def __init__(self, api: Api, sightings: Sightings, placeholder_grace: float) -> None:
        self.api, self._seen, self._placeholder_grace = api, sightings, placeholder_grace
        self.pods: dict[str, Object] = {}  # by UID, while they exist
        self.nodes: dict[str, Object] = {}
        self._graces: dict[str, float] = {}
        self._held: set[str] = set()
        self._gone: set[str] = set()
        self._orphaning: set[str] = set()
        self._timers: list[tuple[float, int, Callable[[], None]]] = []
        self._order = count()
        self._changes: queue.SimpleQueue[Object | None] = queue.SimpleQueue()
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        for change in self.api.watch_pods():
            self._changes.put(change)
        self._changes.put(None)

    def tend(self, seconds: float) -> None:
        """Does the work of the kubelets and controllers, and waits at most this long for some."""
        try:
            self._take(self._changes.get(timeout=seconds))
            while True:
                self._take(self._changes.get_nowait())
        except queue.Empty:
            while self._timers and self._timers[0][0] <= time.monotonic():
                heapq.heappop(self._timers)[2]()

    def _later(self, seconds: float, action: Callable[[], None]) -> None:
        heapq.heappush(self._timers, (time.monotonic() + seconds, next(self._order), action))

    @property
    def has_waiting_pods(self) -> bool:
        return any(not self._seen.has("runs", uid) and not self._seen.has("ends", uid) for uid in self.pods)

    def _take(self, change: Object | None) -> None:
        if change is None or change["type"] == "ERROR":
            reason = change["object"].get("message") if change else "it has ended"
            raise SandboxError(f"kube-apiserver stopped telling of pods: {reason}")
        pod = change["object"]
        uid, phase = pod["metadata"]["uid"], pod["status"].get("phase")
        self.pods[uid] = pod
        if not self._seen.has("arrives", uid):
            self._greet(pod)
        if change["type"] == "DELETED":
            self._bury(uid)
        elif "deletionTimestamp" in pod["metadata"]:
            self._terminate(pod)
        if phase in ("Succeeded", "Failed"):
            self._seen.note("ends", uid)
        elif phase == "Running":
            self._seen.note("runs", uid)
        else:
            self._run(pod)

    def _greet(self, pod: Object) -> None:
        (info,) = read_pods([Fields(pod, Tally())]).pods
        if info.placeholder:
            self._seen.placeholders[info.uid] = info
        self._seen.note("arrives", info.uid)
        self._apply_holds()
        self._collect([pod])

    def _run(self, pod: Object) -> None:
        waits = pod["status"].get("phase") == "Pending" and "deletionTimestamp" not in pod["metadata"]
        if waits and pod["spec"].get("nodeName") in self.nodes:
            # With the version, this cannot undo a change that we have yet to hear of.
            version = {"resourceVersion": pod["metadata"]["resourceVersion"]}
            self.api.patch(pod, {"metadata": version, "status": {"phase": "Running"}}, "/status")

    def _terminate(self, pod: Object) -> None:
        uid = pod["metadata"]["uid"]
        if not self._seen.has("is terminating", uid):
            self._seen.note("is terminating", uid)
            self._later(self._graces.get(uid, self._placeholder_grace), lambda: self.api.delete(pod, at_once=True))

    def _bury(self, uid: str) -> None:
        self._seen.note("is terminating", uid)
        self._seen.note("ends", uid)
        del self.pods[uid]
        self._gone.add(uid)
        self._collect(list(self.pods.values()))

    def _collect(self, pods: list[Object]) -> None:
        for pod in pods:
            owners = {owner["uid"] for owner in pod["metadata"].get("ownerReferences", ())}
            if owners and owners <= self._gone and owners.isdisjoint(self._orphaning):
                self.api.delete(pod)

    def create_pod(self, name: str, manifest: Object, grace: float) -> Object:
        """Creates a pod. An earlier pod of that name makes way, as it must have when this one was recorded."""
        if not (pod := self.api.create(manifest, tolerated=(409,))):
            self.api.call("DELETE", path_of(manifest), {"gracePeriodSeconds": 0}, tolerated=(404,))
            pod = self.api.create(manifest)
        uid = pod["metadata"]["uid"]
        self._seen.uids[name], self.pods[uid], self._graces[uid] = uid, pod, grace
        return pod

    def delete(self, pod: Object, cascade: bool) -> None:
        if not cascade:
            self._orphaning.add(pod["metadata"]["uid"])
        self.api.delete(pod)

    def bind(self, pod: Object, node: str) -> None:
        self.api.call("POST", f"{path_of(pod)}/binding", binding(pod["metadata"]["name"], node))

    def named(self, subject: str) -> list[Object]:
        return [self.pods[uid] for uid in self._seen.keys_of(subject) if uid in self.pods]

    def add_node(self, manifest: Object) -> None:
        self.nodes[manifest["metadata"]["name"]] = self.api.create(manifest)
        for pod in self.pods.values():
            self._run(pod)

    def remove_node(self, name: str) -> None:
        def delete_its_pods() -> None:
            for pod in self.pods.values():
                if pod["spec"].get("nodeName") == name and name not in self.nodes:
                    self.api.delete(pod, at_once=True)

        if node := self.nodes.pop(name, None):
            self.api.delete(node)
            self._later(_LOST_NODE_SECONDS, delete_its_pods)

    def hold(self, subject: str) -> None:
        """Keeps the pods from being deleted.

        This includes pods that come later. Only a finalizer will do, as placeholders have no grace period from 1.6.0.
        """
        self._held.add(subject)
        self._apply_holds()

    def _apply_holds(self) -> None:
        for pod in (pod for subject in self._held for pod in self.named(subject)):
            if not pod["metadata"].keys() & {"finalizers", "deletionTimestamp"}:
                self.api.patch(pod, {"metadata": {"finalizers": [FINALIZER]}})

    def let_go(self, subject: str) -> None:
        self._held.discard(subject)
        for pod in self.named(subject):
            self.api.patch(pod, {"metadata": {"finalizers": None}})
