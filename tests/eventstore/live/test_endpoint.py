import os
import ssl
import time
from contextlib import closing

import httpx
import pytest

from support.recording import reply, serving
from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.ingest import limits
from ykreplay.eventstore.live import endpoint
from ykreplay.eventstore.live.client import Client, Unavailable


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize(
    ("host", "proxied"),
    [
        *((host, False) for host in ("localhost", "127.0.0.2", "[::1]", "a.svc", "10.1.2.3", "[fd00::7]")),
        *((host, True) for host in ("scheduler.invalid", "192.0.2.1", "[2001:db8::1]")),
    ],
)
def test_which_hosts_a_proxy_is_chosen_for(monkeypatch, host, proxied):
    monkeypatch.setenv("HTTP_PROXY", "proxy.invalid:3128")
    monkeypatch.setenv("NO_PROXY", ".svc, 10.0.0.0/8,fd00::/8,,:::")
    assert endpoint.proxy_for(httpx.URL(f"http://{host}:9080")) == ("http://proxy.invalid:3128" if proxied else None)


def test_the_token_for_this_machine_goes_to_no_proxy(monkeypatch):
    seen = []
    with serving(seen.append) as proxy, serving(lambda request: reply(request, 404)) as url:
        monkeypatch.setenv("HTTP_PROXY", proxy)
        monkeypatch.setenv("NO_PROXY", "fd00::/8")
        with closing(Client.at(url, "s3cret")) as client:
            assert (client.health(), seen) == (None, [])


def test_a_socks_proxy_that_fails_and_one_of_no_known_kind_are_plain_errors(monkeypatch):
    def hang_up(request):
        request.wfile.write(b"no")

    with serving(hang_up) as proxy:
        monkeypatch.setattr("http.server.BaseHTTPRequestHandler.handle", hang_up)
        monkeypatch.setenv("ALL_PROXY", proxy.replace("http", "socks5h"))
        with closing(Client.at("http://scheduler.invalid")) as client, pytest.raises(Unavailable):
            client.dump()
    monkeypatch.setenv("ALL_PROXY", "gopher://me:s3cret@proxy.invalid")
    with pytest.raises(UsageError, match=r"^the proxy for \S+ must be"):
        Client.at("http://scheduler.invalid")


def test_an_authority_need_not_meet_the_strict_checks_of_newer_pythons(monkeypatch):
    strict = ssl.create_default_context()
    strict.verify_flags |= ssl.VERIFY_X509_STRICT
    monkeypatch.setattr(ssl, "create_default_context", lambda **_: strict)
    context = endpoint.trusting("ca.pem")
    assert (context.verify_flags & ssl.VERIFY_X509_STRICT, context.verify_mode) == (0, ssl.CERT_REQUIRED)


@pytest.mark.parametrize(
    ("part", "pause", "ask", "words"),
    [
        (b"x" * 2**16, 0, lambda client: list(client.stream()), "a line of more than"),
        (b"x" * 2**16, 0, Client.dump, "is more than"),
        (b" ", 0.01, Client.dump, "takes more than"),
    ],
    ids=["endless line", "endless answer", "dripping answer"],
)
def test_every_answer_is_bounded(monkeypatch, part, pause, ask, words):
    def endlessly(request):
        reply(request)
        while True:
            request.wfile.write(part)
            time.sleep(pause)

    monkeypatch.setattr(limits, "DOCUMENT_BYTES", 2**20)
    monkeypatch.setattr(endpoint, "ANSWER_SECONDS", 0.5 if pause else 60)
    with serving(endlessly) as url, closing(Client.at(url)) as client, pytest.raises(Unavailable, match=words):
        ask(client)
