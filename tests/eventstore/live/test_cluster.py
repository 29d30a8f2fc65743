import base64
import gzip
import json
import tarfile
from contextlib import closing
from datetime import UTC, datetime
from email.utils import formatdate
from functools import partial
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest

from support.evidence import EXAMPLE
from support.recording import serving
from ykreplay.eventstore.ingest.configuration import read_configuration
from ykreplay.eventstore.live import endpoint
from ykreplay.eventstore.live.cluster import Cluster, Installation
from ykreplay.eventstore.live.collect import collect
from ykreplay.eventstore.live.endpoint import Endpoint, Unavailable, trusting
from ykreplay.eventstore.live.journal import Journal
from ykreplay.eventstore.store.database import Database
from ykreplay.replay.record.snapshots import Snapshots

SECRET, NOW = "zebrine4711", 1_800_000_000
QUEUES = "partitions:\n- name: default\n  queues:\n  - name: root\n    queues:\n    - name: {}\n"


def pod(name):
    return {
        "metadata": {"name": name, "uid": name, "annotations": {"original": SECRET}},
        "spec": {"containers": [{"name": "main", "args": [SECRET]}], "volumes": [{"csi": {"key": SECRET}}]},
        "status": {"containerStatuses": [{"state": {"terminated": {"message": SECRET}}}]},
    }


class Server:
    """Kubernetes with two pages of pods, and the scheduler behind its proxy."""

    def __init__(self):
        self.busy = []  # the status and Retry-After of each coming request
        self.lost_pages, self.config_maps, self.waits = [], {}, []
        self.dump = json.loads((EXAMPLE / "dump.json").read_text())
        self.dump["config"]["Extra"] = {"log.level": "WARN", "ldap.password": SECRET}

    def answer(self, request):
        url = urlsplit(request.path)
        status, retry_after = self.busy.pop(0) if self.busy else (None, None)
        status, body = (status, {}) if status else self.body(url.path, dict(parse_qsl(url.query)))
        request.send_response(status)
        if retry_after:
            request.send_header("Retry-After", retry_after)
        request.end_headers()
        request.wfile.write(json.dumps(body).encode())

    def body(self, path, query):
        name = path.rpartition("/")[2]
        if name == "fullstatedump":
            return 200, self.dump
        if name in self.config_maps:
            return 200, {"metadata": {"name": name}} | self.config_maps[name]
        if path != "/api/v1/pods":
            return 404, {}
        if "continue" in query and self.lost_pages:
            return self.lost_pages.pop(), {"metadata": {}, "message": "too old"}
        names = "ab" if "limit" not in query else query.get("continue", "a")
        return 200, {
            "kind": "PodList",
            "metadata": {"continue": "b"} if names == "a" else {},
            "items": [*map(pod, names)],
        }


@pytest.fixture
def server(monkeypatch):
    server = Server()
    monkeypatch.setattr(endpoint, "time", SimpleNamespace(sleep=server.waits.append, monotonic=float, time=lambda: NOW))
    with (
        serving(lambda request: server.answer(request)) as url,
        closing(Cluster(Endpoint(httpx.URL(url), trusting(None)), Installation())) as server.cluster,
    ):
        yield server


def pod_names(server):
    return [item["metadata"]["name"] for item in json.loads(server.cluster.documents()["pods"]())["items"]]


@pytest.mark.parametrize(
    ("status", "retry_after", "seconds"),
    [
        (429, "7", 7),
        (503, "2", 2),
        (429, None, 1),
        (429, "0", 1),
        (429, "soon", 1),
        (429, formatdate(NOW + 9, usegmt=True), 9),
    ],
)
def test_a_busy_server_is_asked_again_when_it_says(server, status, retry_after, seconds):
    server.busy = [(status, retry_after)]
    assert json.loads(server.cluster.scheduler().dump()) == server.dump
    server.busy = [(None, None), (status, retry_after)]
    assert (pod_names(server), server.waits) == (["a", "b"], [seconds, seconds])


@pytest.mark.parametrize(
    ("status", "retry_after", "waits"),
    [(429, "25", [25, 25]), (429, "9" * 400, []), (429, None, [1] * 9), (503, None, [])],
)
def test_the_wait_for_a_busy_server_is_bounded(server, status, retry_after, waits):
    server.busy = [(status, retry_after)] * 20
    with pytest.raises(Unavailable, match=f"answers {status}"):
        pod_names(server)
    assert server.waits == waits


@pytest.mark.parametrize("lost_pages", [[410], [410] * 9, [404]])
def test_a_list_that_expires_between_pages_is_taken_again(server, lost_pages):
    server.lost_pages = list(lost_pages)
    assert pod_names(server) == ["a", "b"]


def compressed(text):
    return {"binaryData": {"queues.yaml.gz": base64.b64encode(gzip.compress(text.encode())).decode()}}


@pytest.mark.parametrize(
    ("configs", "queue"),
    [
        (compressed(QUEUES.format("packed")), "packed"),
        (compressed(QUEUES.format("packed")) | {"data": {"queues.yaml": QUEUES.format("plain")}}, "packed"),
        ({"data": {"queues.yaml": QUEUES.format("plain")}}, "plain"),
        ({"data": {"log.level": "WARN", "other.yaml": "a: b"}}, "usual"),
    ],
)
def test_the_queues_in_force(server, configs, queue):
    defaults = {"data": {"queues.yaml": QUEUES.format("usual")}}
    server.config_maps = {"yunikorn-configs": configs, "yunikorn-defaults": defaults}
    text = server.cluster.documents()["configmap"]().decode()
    assert read_configuration(text, "configmap").partition.root.queues[0].name == queue


def test_compressed_queues_that_are_corrupt_are_named(server):
    server.config_maps = {"yunikorn-configs": {"binaryData": {"queues.yaml.gz": "AAAA"}}}
    with pytest.raises(Unavailable, match=r"yunikorn-configs.*not gzip"):
        server.cluster.documents()["configmap"]()


def test_a_bundle_and_a_recording_have_only_listed_fields(server, tmp_path):
    server.config_maps = {"yunikorn-configs": {"data": {"queues.yaml": QUEUES.format("etl"), "password": SECRET}}}
    collect(
        server.cluster.scheduler(), server.cluster, partial(open, tmp_path / "bundle.tgz", "wb"), lambda notice: None
    )
    with tarfile.open(tmp_path / "bundle.tgz") as bundle:
        collected = [bundle.extractfile(member).read().decode() for member in bundle]
    with closing(Database.open(tmp_path / "recorded.db", create=True)) as database:
        journal = Journal(database, "live")
        Snapshots(server.cluster.scheduler(), server.cluster, print).take(journal, datetime.now(UTC))
        recorded = ["\n".join(journal.log.lines(source, 1, 1000).values()) for source in journal.log.sources()]
    for texts in (collected, recorded):
        assert len(texts) == 3
        assert SECRET not in "".join(texts) and '"log.level": "WARN"' in "".join(texts)
