"""What Kubernetes knows: pods, nodes, events, the ConfigMaps and the scheduler's pods. It only ever reads."""

import os
import ssl
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import quote

import msgspec

from ykreplay.eventstore.errors import ReplayError, UsageError
from ykreplay.eventstore.ingest import limits
from ykreplay.eventstore.ingest.configuration import find_configuration
from ykreplay.eventstore.ingest.withholding import keep_listed
from ykreplay.eventstore.live.client import Client
from ykreplay.eventstore.live.endpoint import Endpoint, Refused, Unavailable, checked_url, trusting

Object = dict[str, Any]

_PAGE = 500
_PAGED_TRIES = 2
_CONFIG_MAPS = ("yunikorn-configs", "yunikorn-defaults")


class _Expired(Unavailable):
    """The instant of a list's first page is no longer kept."""


@dataclass(frozen=True)
class Installation:
    """The defaults are those of YuniKorn's Helm chart."""

    namespace: str = "yunikorn"
    selector: str = "component=yunikorn-scheduler"
    container: str = "yunikorn-scheduler-k8s"
    service: str = "yunikorn-service:9080"


def connect(kubeconfig: str | None, context: str | None = None) -> Endpoint:
    """Connects to the API server: with no kubeconfig, as the pod's account. The library renews credentials."""
    try:
        from kubernetes import client, config
    except ImportError as error:
        raise UsageError("reading from Kubernetes needs the extra: pip install '.[kubernetes]'") from error
    settings: Any = client.Configuration()
    loader: Any = config
    source = kubeconfig or "--in-cluster"
    settings.proxy = None  # unless the kubeconfig names one, Endpoint chooses
    try:
        if kubeconfig:
            loader.load_kube_config(os.path.abspath(kubeconfig), context, settings, persist_config=False)
        else:
            loader.load_incluster_config(settings)
        tls = trusting(settings.ssl_ca_cert)
        if settings.cert_file:
            tls.load_cert_chain(settings.cert_file, settings.key_file)
    except (config.ConfigException, OSError, UsageError) as error:
        raise UsageError(f"{source}: {error}") from error
    except Exception:  # it lets the errors of its parsers through, and they quote the file
        raise UsageError(f"{source} is not a valid kubeconfig") from None
    if not settings.verify_ssl:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE

    def authorization() -> str | None:
        try:
            return next((str(way["value"]).strip() for way in settings.auth_settings().values() if way["value"]), None)
        except Exception as error:
            raise Unavailable(f"the credentials of {source} could not be renewed ({type(error).__name__})") from error

    url = checked_url(settings.host, f"{source} names no server")
    return Endpoint(url, tls, authorization, settings.proxy, settings.tls_server_name)


class Cluster:
    def __init__(self, endpoint: Endpoint, installation: Installation) -> None:
        self.endpoint, self.installation = endpoint, installation
        self.home = f"/api/v1/namespaces/{quote(installation.namespace, safe='')}"

    def close(self) -> None:
        self.endpoint.close()

    def scheduler(self) -> Client:
        """A client for the scheduler, through the API server's proxy, so that no port needs forwarding."""
        service = self.installation.service
        return Client(self.endpoint, f"{self.home}/services/{quote(service, safe=':')}/proxy", f"the service {service}")

    def documents(self) -> dict[str, Callable[[], bytes | None]]:
        """A function that fetches each document, by the stem of its file name."""
        return {
            "pods": partial(self._listed, "/api/v1/pods"),
            "nodes": partial(self._listed, "/api/v1/nodes"),
            "pod-events": partial(self._listed, "/api/v1/events", fieldSelector="involvedObject.kind=Pod"),
            "configmap": self._config_map,
        }

    def check(self, notify: Callable[[str], None]) -> None:
        """Tries the credentials, and raises Refused if they are wrong. Any other trouble is only reported."""
        try:
            self.scheduler_pods()
        except Unavailable as error:
            notify(str(error))

    def scheduler_pods(self) -> list[Object]:
        pods = self.get(f"{self.home}/pods", labelSelector=self.installation.selector).get("items")
        if not pods:
            where = self.installation
            raise Unavailable(f"no pod in {where.namespace} has {where.selector}; see --namespace and --selector")
        return list(pods)

    def get(self, path: str, **params: Any) -> Object:
        """Fetches one object. Empty if it does not exist."""
        status, body = self.endpoint.get(path, **params)
        try:
            answer = msgspec.json.decode(body, type=Object)
        except (ValueError, RecursionError):
            answer = {}
        if status == 404:
            return {}
        if status != 200 or not isinstance(answer.get("metadata"), dict):
            reason = answer.get("message") or "this does not look like a Kubernetes API server"
            failure = {401: Refused, 403: Refused, 410: _Expired}.get(status, Unavailable)
            raise failure(f"{self.endpoint.label} answers {status}: {reason}")
        return answer

    def _listed(self, path: str, **params: Any) -> bytes | None:
        """Fetches a list as kubectl prints it, an item to a line."""
        for _ in range(_PAGED_TRIES):
            with suppress(_Expired):
                return self._pages(path, limit=_PAGE, **params)
        return self._pages(path, **params)  # one answer cannot expire

    def _pages(self, path: str, **params: Any) -> bytes | None:
        """Fetches every page of a list. All are of one instant."""
        items, size, following = list[bytes](), 0, dict[str, str]()
        while True:
            page = self.get(path, **params, **following)
            if following and not page:
                raise _Expired(f"{self.endpoint.label} has no next page of {path}")
            heading = {"apiVersion": "v1", "kind": str(page.get("kind")).removesuffix("List")}
            for item in page.get("items") or []:
                items.append(keep_listed(msgspec.json.encode(heading | item)))
                size += len(items[-1])
            if size > limits.DOCUMENT_BYTES:
                raise Unavailable(f"{path} is more than {limits.DOCUMENT_BYTES // limits.MEGABYTE} MB")
            if not (token := page.get("metadata", {}).get("continue")):
                break
            following = {"continue": token}
        return b'{"apiVersion": "v1", "kind": "List", "items": [\n%s\n]}\n' % b",\n".join(items) if items else None

    def _config_map(self) -> bytes | None:
        """The queues in force: the first of the two that has any, plain or compressed."""
        for name in _CONFIG_MAPS:
            found = {"apiVersion": "v1", "kind": "ConfigMap"} | self.get(f"{self.home}/configmaps/{name}")
            document = keep_listed(msgspec.json.format(msgspec.json.encode(found)))
            try:
                configuration = find_configuration(document.decode(), f"the ConfigMap {name}")
            except ReplayError as error:
                raise Unavailable(str(error)) from error
            # Even an empty queues.yaml overrides the defaults.
            keys = {*(found.get("data") or {}), *(found.get("binaryData") or {})}
            if configuration or keys & {"queues.yaml", "queues.yaml.gz"}:
                return document
        return None
