"""The manifests, and reading with no more than the rights that they give, against a real kube-apiserver."""

import json
import tarfile
from contextlib import closing
from itertools import count

import pytest
from kubernetes.config import incluster_config

import replay
from benchmarks.fake_scheduler import FakeScheduler
from support.database import rows
from support.evidence import LEAK
from support.kubernetes import HOME, MANIFESTS, cluster_in
from support.recording import EMPTY_DUMP, recorder_of, stored, until
from support.sandbox import kubernetes_program
from ykreplay.cli.main import ykreplay
from ykreplay.eventstore.live import cluster as reading

QUEUES = "partitions:\n  - name: default\n    queues:\n      - name: root\n"


def nodes(*numbers):
    line = '2026-01-01T00:00:00.000Z\tINFO\tcore\tx.go:1\tadding node to partition\t{{"nodeID": "n{}"}}\n'
    return "".join(map(line.format, numbers))


def manifests_are_valid_restricted_and_give_only_reads(cluster):
    assert cluster.warnings == []
    [pod] = [thing["spec"]["template"]["spec"] for thing in MANIFESTS if thing["kind"] == "Deployment"]
    name, *arguments = pod["containers"][0]["args"]
    # With its parent, as click keeps a command's help option from the first context that it sees.
    parent = ykreplay.make_context("ykreplay", [name])
    assert ykreplay.commands[name].make_context(name, arguments, parent).params["in_cluster"]
    account = {"Authorization": f"Bearer {cluster.token}"}
    for method, path in [
        ("GET", f"{HOME}/secrets"),
        ("GET", f"{HOME}/configmaps/other"),
        ("GET", "/api/v1/namespaces/default/pods/a/log"),
        ("GET", f"{HOME}/pods/a/exec"),
        ("DELETE", f"{HOME}/pods/a"),
        ("PUT", f"{HOME}/configmaps/yunikorn-configs"),
    ]:
        assert cluster.api.http.request(method, path, headers=account).status_code == 403


def the_log_is_followed_across_every_restart(cluster, scheduler, db):
    kubelet = cluster.kubelet

    def record_until(last, meanwhile=lambda: None):
        with (
            closing(reading.Cluster(reading.connect(str(cluster.kubeconfig)), reading.Installation())) as own,
            recorder_of(scheduler, db, given={"cluster": own}) as recorder,
        ):
            meanwhile()
            until(lambda: recorder.round() or last in stored(db))
            recorder.stop.set()
            recorder.run()
        return recorder.notices

    def crash():
        kubelet.write(nodes(5, 6))
        kubelet.restart()
        kubelet.write(nodes(7))

    kubelet.write(nodes(0, 1))
    kubelet.restart()
    kubelet.write(nodes(2, 3, 4))
    assert record_until(4) == record_until(7, crash) == []
    kubelet.new_pod("scheduler-b")
    kubelet.write(nodes(8))
    record_until(8)
    kubelet.containers[-1].clear()
    kubelet.write(nodes(9))
    assert "rotated" in record_until(9)[0]
    assert stored(db) == list(range(10))
    assert {kind for [kind] in rows(db, "SELECT kind FROM sources")} >= {
        "log",
        "dump",
        "pods",
        "nodes",
        "configuration",
    }


def one_command_gathers_a_ticket(cluster, scheduler, cli, log):
    cluster.kubelet.restart()
    cluster.kubelet.write(log.read_text())
    assert cli("collect", scheduler.url, "--kubeconfig", cluster.kubeconfig, "-o", "all.tgz").status == 0
    with tarfile.open("all.tgz") as archive:
        files = {member.name: archive.extractfile(member).read() for member in archive}
    assert {"dump.json", "pods.json", "nodes.json", "pod-events.json", "configmap.json"} < set(files)
    assert (files["scheduler-2.log"], len(json.loads(files["pods.json"])["items"])) == (log.read_bytes(), 2)
    assert b"s3cret" not in b"".join(files.values())
    with replay.load("all.tgz") as ticket:
        assert [finding.rule for finding in ticket.conclusions.faults] == ["allocation-without-pod"]


def the_pods_own_account_is_used_when_asked_for(cluster, cli, monkeypatch, home):
    (home / "token").write_text(cluster.token)
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(home / "token"))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(home / "certificates" / "apiserver.crt"))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(cluster.api.http.base_url.port))
    monkeypatch.setenv("KUBECONFIG", str(cluster.kubeconfig))
    assert cli("collect", "-o", "none.tgz").status == 2
    result = cli("collect", "--in-cluster", "-o", "some.tgz")
    assert (result.status, "services/proxy" in result.err, "scheduler-2.log" in result.err) == (0, True, True)
    (home / "token").write_text("expired")
    assert cli("record", "--in-cluster").status == 3


def test_against_a_real_api_server(cli, tmp_path, recordings, monkeypatch):
    """One test, as the server takes a while to start."""
    monkeypatch.setattr(reading, "_PAGE", 1)
    programs = map(kubernetes_program, ("etcd", "kube-apiserver"))
    with cluster_in(tmp_path, *programs) as cluster, FakeScheduler() as scheduler:
        api, scheduler.dump = cluster.api, EMPTY_DUMP
        data = {"queues.yaml": QUEUES, "ldap.password": "s3cret"}
        api.call("POST", f"{HOME}/configmaps", {"metadata": {"name": "yunikorn-configs"}, "data": data})
        container = {"name": "main", "image": "none", "args": ["s3cret"]}
        api.call("POST", f"{HOME}/pods", {"metadata": {"name": "a"}, "spec": {"containers": [container]}})
        about = {"kind": "Pod", "name": "a", "namespace": "yunikorn"}
        api.call("POST", f"{HOME}/events", {"metadata": {"name": "a.1"}, "involvedObject": about})
        cluster.kubelet.new_pod("scheduler-a")
        manifests_are_valid_restricted_and_give_only_reads(cluster)
        the_log_is_followed_across_every_restart(cluster, scheduler, str(tmp_path / "a.db"))
        one_command_gathers_a_ticket(cluster, scheduler, cli, recordings / LEAK / "scheduler-1.log")
        the_pods_own_account_is_used_when_asked_for(cluster, cli, monkeypatch, tmp_path)


@pytest.mark.parametrize("text", ["", "token: s3cret", "a: [s3cret", "current-context: a\ncontexts: 5"])
def test_a_broken_kubeconfig_is_one_line(cli, tmp_path, text):
    (tmp_path / "config").write_text(text)
    result = cli("collect", "--kubeconfig", "config", "-o", "a.tgz")
    assert (result.status, result.err.count("\n"), "s3cret" in result.err) == (2, 1, False)


def test_an_abandoned_pod_is_proven_with_or_without_the_pod_list(recordings, tmp_path):
    folder = recordings / "2895-abandoned-pod-1.5.2"
    documents = {stem: (folder / f"{stem}-1.json").read_bytes for stem in ("pods", "nodes")}
    verdicts, log = [], tmp_path / "empty.log"
    log.touch()
    for cluster in (None, type("Listing", (), {"documents": lambda _: documents})()):
        plan = {"log": str(log), "given": {"cluster": cluster, "ticks": count(step=10).__next__}}
        with FakeScheduler() as scheduler, recorder_of(scheduler, tmp_path / f"{len(verdicts)}.db", **plan) as recorder:
            scheduler.dump = (folder / "dump-1.json").read_bytes()
            recorder.round()
            verdicts += [(finding.severity, finding.summary) for finding in recorder.told]
    assert verdicts == [("fault", "default/batch-1 is Pending, and the core does not know it")] * 2
