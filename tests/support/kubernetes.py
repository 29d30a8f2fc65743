"""A real API server with the shipped manifests applied, and a stand-in for the kubelet that serves logs."""

import json
import ssl
import threading
from contextlib import contextmanager
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import trustme
import yaml

from support.evidence import ROOT
from support.recording import reply, serving
from ykreplay.eventstore.model.times import format_exact_time, parse_time
from ykreplay.replay.scenario.sandbox.control_plane import control_plane

HOME = "/api/v1/namespaces/yunikorn"
CONTAINER = "yunikorn-scheduler-k8s"
MANIFESTS = list(yaml.safe_load_all((ROOT / "deploy" / "recorder.yaml").read_text()))


class Kubelet:
    def __init__(self, api):
        self.api, self.changed = api, threading.Condition()
        self.stamp, self.name, self.containers = parse_time("2026-01-01T00:00:00Z"), None, []

    def new_pod(self, name):
        if self.name:
            self.api.call("DELETE", f"{HOME}/pods/{self.name}", {"gracePeriodSeconds": 0})
        metadata = {"name": name, "labels": {"component": "yunikorn-scheduler"}}
        container = {"name": CONTAINER, "image": "none", "env": [{"name": "KEY", "value": "s3cret"}]}
        self.api.call(
            "POST", f"{HOME}/pods", {"metadata": metadata, "spec": {"nodeName": "master", "containers": [container]}}
        )
        self.name, self.containers = name, []
        self.restart()

    def restart(self):
        with self.changed:
            status = {"name": CONTAINER, "restartCount": len(self.containers), "state": {"running": {}}}
            status |= {"lastState": {"terminated": {"exitCode": 2}}} if self.containers else {}
            self.containers.append([])
            self.api.call("PATCH", f"{HOME}/pods/{self.name}/status", {"status": {"containerStatuses": [status]}})
            self.changed.notify_all()

    def write(self, text):
        """Each two lines share a stamp."""
        with self.changed:
            for index, line in enumerate(text.splitlines(keepends=True)):
                self.stamp += 1001 * (index % 2 == 0)
                self.containers[-1].append((self.stamp, line))
            self.changed.notify_all()

    def answer(self, request):
        query = dict(parse_qsl(urlsplit(request.path).query))
        lines, sent = self.containers[-2 if "previous" in query else -1], 0
        since = parse_time(query["sinceTime"]) if "sinceTime" in query else 0
        reply(request)
        while True:
            with self.changed:
                fresh, sent = lines[sent:], len(lines)
                if not fresh and ("follow" not in query or [lines] != self.containers[-1:]):
                    return
                if not fresh:
                    self.changed.wait(1)
            request.wfile.write(
                "".join(f"{format_exact_time(at)} {line}" for at, line in fresh if at >= since).encode()
            )


@contextmanager
def cluster_in(home, etcd, apiserver, *flags):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(tls)
    with control_plane(etcd, apiserver, home, "--authorization-mode=RBAC", *flags) as api:
        kubelet, warnings = Kubelet(api), []
        labels = {"pod-security.kubernetes.io/warn": "restricted"}
        api.create({"kind": "Namespace", "metadata": {"name": "yunikorn", "labels": labels}})
        for thing in MANIFESTS:
            group = "/api/v1" if thing["apiVersion"] == "v1" else f"/apis/{thing['apiVersion']}"
            within = "/namespaces/yunikorn" * ("namespace" in thing["metadata"])
            answer = api.http.post(f"{group}{within}/{thing['kind'].lower()}s?fieldValidation=Strict", json=thing)
            warnings += answer.raise_for_status().headers.get_list("Warning")
        token = api.call("POST", f"{HOME}/serviceaccounts/ykreplay/token", {"spec": {}})["status"]["token"]
        server = {"server": str(api.http.base_url), "certificate-authority": "certificates/apiserver.crt"}
        settings = {
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        }
        (home / "recorder.kubeconfig").write_text(json.dumps(settings | {"current-context": "test"}))
        with serving(lambda request: kubelet.answer(request), tls) as url:
            status = {"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}]}
            status["daemonEndpoints"] = {"kubeletEndpoint": {"Port": urlsplit(url).port}}
            api.create({"kind": "Node", "metadata": {"name": "master"}, "status": status})
            yield SimpleNamespace(
                api=api, kubelet=kubelet, token=token, warnings=warnings, kubeconfig=home / "recorder.kubeconfig"
            )
            kubelet.containers = []
