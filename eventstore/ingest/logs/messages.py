"""The wording as the reader looks it up, and the lines that have no entry: banners and notices."""

import re
from typing import Any

from ykreplay.eventstore.ingest.logs.message import Fields, Message, pod_name
from ykreplay.eventstore.ingest.objects.fields import pod_key
from ykreplay.eventstore.ingest.registry import declared_in
from ykreplay.eventstore.model import events as e

MESSAGES: list[Message] = [message for listed in declared_in("logs.wording", "MESSAGES") for message in listed]
READERS = {wording: message.read for message in MESSAGES for wording in message.wordings}
FLOODS = {wording: message.flood for message in MESSAGES for wording in message.wordings if message.flood}

NOTICE_MEANINGS: dict[str, Any] = {
    "Pending resources went negative": "negative-total",
    "failed to release resources from queue": "negative-total",
    "failed to release allocated resources from queue": "negative-total",
    "failed to release placeholder resources from queue": "negative-total",
    "released allocation is larger than parent queue allocated resource": "negative-total",
    "POTENTIAL DEADLOCK": "deadlock",
    "BUG: previous allocation not found during update": "foreign-uncharged",
    "adding node to cache": "node-followed",
    "failed to delete pod": "deletion-failed",
    "Failed to add existing allocation": "node-missing",
}

BANNER = "Build info"
# Written once by every run, for logs whose banner was cut off.
START_MESSAGES = frozenset({"ServiceContext start all services", "register RM to the scheduler"})
_KEY_IN_TEXT = re.compile(r'(?:allocationKey[= ]|allocation key": ")([\w-]+)')
_ORPHAN = re.compile(r'orphan allocation .*?allocationKey:\s*"([\w-]+)')
_BANNER_VERSION = re.compile(r"version=(\S*)")


def banner_version(message: str, fields: Fields) -> str:
    match = _BANNER_VERSION.search(message)
    return match[1] if match else str(fields.get("version", ""))


def banner_plugin_mode(message: str) -> bool | None:
    return "isPluginVersion=true" in message if "isPluginVersion=" in message else None


def notice(time: int, line: int, level: str, message: str, text: str, fields: Fields) -> e.Notice:
    def name(*keys: str) -> str | None:
        return next((value for key in keys if isinstance(value := fields.get(key), str) and value), None)

    pod = name("taskID", "allocationKey", "allocationID", "allocationId", "ask", "askKey", "podUID")
    if pod is None and level == "INFO" and (inside := _KEY_IN_TEXT.search(text)):
        pod = inside[1]
    elif pod is None and (orphan := _ORPHAN.match(name("error") or "")):
        pod = orphan[1]
    # Beside a UID, a name without its namespace would be taken for an allocation's id.
    alias = pod_name(fields) or name("taskAlias") or (None if pod else name("podName", "taskName", "pod"))
    return e.Notice(
        time, line, pod and pod_key(pod), name("appID", "applicationID", "AppID", "application ID"),
        name("nodeID", "nodeName", "NodeName", "required node"), alias,
        level=level, message=message[:600], fields=text[:1000],
        meaning=NOTICE_MEANINGS.get(message) or NOTICE_MEANINGS.get(message.partition(":")[0], ""),
    )  # fmt: skip
