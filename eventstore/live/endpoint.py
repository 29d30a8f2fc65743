"""One HTTP server that we talk to. Every answer is bounded in time and size, and no redirect is followed."""

import ipaddress
import ssl
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.request import getproxies, proxy_bypass

import httpx
import socksio

from ykreplay.eventstore.errors import ReplayError, UsageError
from ykreplay.eventstore.ingest import limits

ANSWER_SECONDS = 120
_CONNECT_SECONDS = 5
_LONGEST_WAIT_SECONDS = 60  # in all, for a server that asks us to come back later
_SHORTEST_WAIT_SECONDS = 1.0
_MOST_TRIES = 10


class Unavailable(ReplayError):
    """The server does not answer, or not usefully. It may later."""


class Refused(ReplayError):
    """The token or certificate is not accepted, which waiting will not change."""


def trusting(ca_file: str | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca_file) if ca_file else httpx.create_ssl_context()
    except OSError as error:
        raise UsageError(f"{ca_file or 'SSL_CERT_FILE'}: {error}") from error
    # From 3.13 Python demands extensions that the authorities of most clusters lack, and that kubectl does not need.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def is_loopback(host: str) -> bool:
    return host.rstrip(".").rpartition(".")[2] == "localhost" or _within(host, ["127.0.0.0/8", "::1", "0.0.0.0", "::"])


def _within(host: str, networks: list[str]) -> bool:
    for network in networks:
        with suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(network.strip(" []"), strict=False):
                return True
    return False


def proxy_for(url: httpx.URL) -> str | None:
    """The proxy that kubectl would choose: none for this machine, or for a name or range in NO_PROXY."""
    proxies = getproxies()
    if is_loopback(url.host) or _within(url.host, proxies.get("no", "").split(",")):
        return None
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(url.netloc.decode()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def checked_url(url: str, complaint: str) -> httpx.URL:
    """Parses an http or https URL. It may hold a secret, so an error never quotes it."""
    with suppress(httpx.InvalidURL, ValueError):
        parsed = httpx.URL(url)
        if parsed.scheme in ("http", "https") and parsed.host and (parsed.port or 0) < 2**16:
            return parsed
    raise UsageError(complaint)


def _asked_wait(response: httpx.Response) -> float | None:
    """The seconds after which a busy server wants the request again. None if it is not busy."""
    asked = response.headers.get("Retry-After", "").strip()
    if response.status_code != 429 and not (response.status_code == 503 and asked):
        return None
    with suppress(ValueError, OverflowError):
        seconds = float(asked) if asked.isdecimal() else parsedate_to_datetime(asked).timestamp() - time.time()
        return max(seconds, _SHORTEST_WAIT_SECONDS)
    return _SHORTEST_WAIT_SECONDS


class Endpoint:
    def __init__(
        self,
        url: httpx.URL,
        tls: ssl.SSLContext,
        authorization: Callable[[], str | None] = lambda: None,
        proxy: str | None = None,
        server_name: str | None = None,
    ) -> None:
        self.label = f"{url.scheme}://{url.netloc.decode()}"
        self._authorization, self._extensions = authorization, {"sni_hostname": server_name} if server_name else {}
        try:
            transport = httpx.HTTPTransport(verify=tls, proxy=proxy or proxy_for(url))
        except (httpx.InvalidURL, ValueError):
            raise UsageError(f"the proxy for {self.label} must be an http, https, socks5 or socks5h URL") from None
        # Nothing is expanded, as a small compressed answer could be of any size.
        self._http = httpx.Client(base_url=url, transport=transport, headers={"Accept-Encoding": "identity"})

    def close(self) -> None:
        self._http.close()

    @contextmanager
    def answer(
        self, path: str | httpx.URL, silence: float, method: str = "GET", **request: Any
    ) -> Iterator[httpx.Response]:
        """Makes a request.

        `silence` is how many seconds the server may send nothing. A GET is repeated while the server is busy.
        """
        waited = 0.0
        for tries in range(1, _MOST_TRIES + 1):
            with self._one_answer(path, silence, method, **request) as response:
                wait = _asked_wait(response) if method == "GET" else None
                if wait is None or waited + wait > _LONGEST_WAIT_SECONDS or tries == _MOST_TRIES:
                    yield response
                    return
            time.sleep(wait)
            waited += wait

    @contextmanager
    def _one_answer(
        self, path: str | httpx.URL, silence: float, method: str, **request: Any
    ) -> Iterator[httpx.Response]:
        headers = {"Authorization": value} if (value := self._authorization()) else {}
        request |= {"headers": headers, "timeout": httpx.Timeout(silence, connect=_CONNECT_SECONDS)}
        try:
            with self._http.stream(method, path, extensions=self._extensions, **request) as response:
                yield response
        except (httpx.HTTPError, socksio.SOCKSError, OSError) as error:
            failure = Refused if "CERTIFICATE_VERIFY_FAILED" in str(error) else Unavailable
            # h11 quotes a header that it will not send.
            reason = "" if isinstance(error, httpx.LocalProtocolError) else str(error)
            raise failure(f"{self.label}: {reason or type(error).__name__}") from error

    def get(self, path: str, **params: Any) -> tuple[int, bytes]:
        with (
            self.answer(path, ANSWER_SECONDS, params=params) as response,
            tempfile.SpooledTemporaryFile(limits.DOCUMENT_ALLOWANCE_BYTES) as body,
        ):
            deadline = time.monotonic() + ANSWER_SECONDS
            for part in response.iter_raw():
                body.write(part)
                if body.tell() > limits.DOCUMENT_BYTES:
                    raise Unavailable(f"{self.label}{path} is more than {limits.DOCUMENT_BYTES // limits.MEGABYTE} MB")
                if time.monotonic() > deadline:
                    raise Unavailable(f"{self.label}{path} takes more than {ANSWER_SECONDS} s")
            body.seek(0)
            return response.status_code, body.read()

    def lines(self, response: httpx.Response) -> Iterator[list[bytes]]:
        """Whole lines as they arrive, without their ends. One that the connection cuts short is left out."""
        held = bytearray()
        for part in response.iter_raw():
            held += part
            if b"\n" in part:
                *whole, rest = bytes(held).split(b"\n")
                held = bytearray(rest)
                yield whole
            elif len(held) > limits.LINE_BYTES:
                raise Unavailable(f"{self.label} sends a line of more than {limits.LINE_BYTES // limits.MEGABYTE} MB")
