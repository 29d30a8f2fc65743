"""Each kind of token reaches the API server. Some releases of the client library lose one, and say nothing."""

import json
import ssl
import sys
from contextlib import closing
from datetime import timedelta
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
import trustme
from kubernetes.config import incluster_config

from support.recording import reply, serving
from ykreplay.eventstore.live.cluster import connect


@pytest.fixture
def server(tmp_path):
    """Answers with the Authorization header that it was sent."""
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.crt")
    with serving(lambda request: reply(request, 200, request.headers.get("Authorization", "").encode()), tls) as url:
        yield SimpleNamespace(url=url, authority=str(tmp_path / "ca.crt"))


def sent_by(endpoint):
    _, header = endpoint.get("/api")
    return header.decode().lower()


def test_the_pods_token_is_sent_and_read_again_when_the_kubelet_replaces_it(server, tmp_path, monkeypatch):
    token = tmp_path / "token"
    token.write_text("first")
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(token))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", server.authority)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(urlsplit(server.url).port))

    read = incluster_config.InClusterConfigLoader._read_token_file

    def read_without_keeping(loader):
        read(loader)
        loader.token_expires_at -= timedelta(hours=1)

    monkeypatch.setattr(incluster_config.InClusterConfigLoader, "_read_token_file", read_without_keeping)
    with closing(connect(None)) as endpoint:
        assert sent_by(endpoint) == "bearer first"
        token.write_text("second")
        assert sent_by(endpoint) == "bearer second"


def login_plugin(token):
    version = "client.authentication.k8s.io/v1beta1"
    answer = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}})
    program = {"command": sys.executable, "args": ["-c", f"print({answer!r})"]}
    return {"exec": {"apiVersion": version, "provideClusterInfo": True, **program}}


@pytest.mark.parametrize("user", [{"token": "mine"}, login_plugin("mine")], ids=["written", "from a login plugin"])
def test_the_token_of_a_kubeconfig_is_sent(server, tmp_path, user):
    settings = {
        "clusters": [{"name": "test", "cluster": {"server": server.url, "certificate-authority": server.authority}}],
        "users": [{"name": "test", "user": user}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (tmp_path / "config").write_text(json.dumps(settings))
    with closing(connect(str(tmp_path / "config"))) as endpoint:
        assert sent_by(endpoint) == "bearer mine"
