"""`QUEUE:KEY=VALUE`, as `--set` takes it. Values are spelled as in queues.yaml, and `none` takes one away."""

import re
from typing import NamedTuple

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.ingest.typed_yaml import suggestion
from ykreplay.eventstore.model.configuration import Limit, Partition, QueueConfig
from ykreplay.eventstore.model.queue_properties import PROPERTY_VALUES
from ykreplay.eventstore.model.queue_tree import configured_amount
from ykreplay.eventstore.redaction.pseudonyms import Pseudonyms
from ykreplay.replay.scenario.format.editing import written_queue

PARTITION, NONE = "partition", "none"

_SETTING = re.compile(r"(.+?):((?:user|group)\.[^=]+|[^:=]+)=(.+)")
_OF_SOMEONE = re.compile(r"(user|group)\.(.+?)\.(max\..+|maxapplications)")
_KEYS = ("max.vcore", "max.memory", "guaranteed.vcore", "guaranteed.memory", "maxapplications", *PROPERTY_VALUES)


class Setting(NamedTuple):
    queue: str
    key: str
    value: str

    @property
    def resource(self) -> str | None:
        match = re.search(r"(?:^|\.)(?:max|guaranteed)\.(.+)", self.key)
        return match[1] if match else None

    def redacted(self, names: Pseudonyms) -> "Setting":
        """Its value is left as it is, so it must have been checked."""
        if self.queue == PARTITION:
            return self
        owner, key = "", self.key
        if match := _OF_SOMEONE.fullmatch(key):
            owner, key = f"{match[1]}.{names.of(match[2], match[1])}.", match[3]
        limit, _, resource = key.partition(".")
        if limit in ("max", "guaranteed"):
            key = f"{limit}.{names.resource(resource)}"
        return Setting(names.queue(self.queue), owner + key, self.value)

    def __str__(self) -> str:
        return f"{self.queue}:{self.key}={self.value}"


def read_setting(text: str) -> Setting:
    match = _SETTING.fullmatch(text.strip())
    if not match:
        raise UsageError(f"{text!r} is not QUEUE:KEY=VALUE, such as root.etl:max.vcore=24")
    key = match[2].strip().removeprefix("resources.").removeprefix("properties.")
    return Setting(match[1].lower(), key, match[3].strip())


def apply_setting(setting: Setting, partition: Partition, release: str | None) -> None:
    try:
        if setting.queue == PARTITION:
            _set_partition(partition, setting.key.lower(), setting.value)
        else:
            _set_queue(written_queue(partition, setting.queue, release), setting.key, setting.value)
    except ValueError as error:
        raise UsageError(f"cannot set {setting}: {error}") from None


def _set_partition(partition: Partition, key: str, value: str) -> None:
    if key in ("nodesortpolicy", "nodesortpolicy.type") and value in ("fair", "binpacking"):
        partition.node_sort_policy = value
    elif key in ("preemption", "preemption.enabled") and value in ("true", "false"):
        partition.preemption = value == "true"
    else:
        raise ValueError("the partition takes nodesortpolicy=fair or binpacking, and preemption=true or false")


def _set_queue(queue: QueueConfig, key: str, value: str) -> None:
    if match := _OF_SOMEONE.fullmatch(key):
        limit = _own_limit(queue, match[1] == "group", match[2])
        _set_limit(limit, match[3], value)
        queue.limits = [limit for limit in queue.limits if limit.maximum or limit.max_applications]
    elif key.startswith("guaranteed."):
        _set_amount(queue.guaranteed, key.partition(".")[2], value)
    elif key.startswith("max.") or key.lower() == "maxapplications":
        _set_limit(queue, key, value)
    elif key not in PROPERTY_VALUES:
        raise ValueError(f"there is no such key{suggestion(key, _KEYS) or '; the keys are like ' + ', '.join(_KEYS)}")
    elif value == NONE:
        queue.properties.pop(key, None)
    elif re.fullmatch(PROPERTY_VALUES[key][0], value):
        queue.properties[key] = value
    else:
        raise ValueError(f"it takes {PROPERTY_VALUES[key][1]}")


def _set_limit(holder: QueueConfig | Limit, key: str, value: str) -> None:
    if key.startswith("max."):
        _set_amount(holder.maximum, key.partition(".")[2], value)
    elif re.fullmatch(f"[0-9]{{1,9}}|{NONE}", value):
        holder.max_applications = 0 if value == NONE else int(value)
    else:
        raise ValueError("it takes a whole number")


def _set_amount(quantities: dict[str, str], name: str, value: str) -> None:
    if name == "cpu":
        raise ValueError("queues.yaml calls it vcore")
    if value == NONE:
        quantities.pop(name, None)
    elif configured_amount(name, value) is None:
        raise ValueError("it takes a whole number with an optional unit, such as 24, 1500m or 64Gi")
    else:
        quantities[name] = value


def _own_limit(queue: QueueConfig, of_group: bool, name: str) -> Limit:
    """An entry for that name alone, which starts from the one that it shared. A wildcard has to come last."""
    own = Limit(name, groups=[name]) if of_group else Limit(name, users=[name])
    for limit in queue.limits:
        names = limit.groups if of_group else limit.users
        if name in names:
            own.maximum, own.max_applications = dict(limit.maximum), limit.max_applications
            names.remove(name)
    others = [limit for limit in queue.limits if limit.users or limit.groups]
    queue.limits = sorted([*others, own], key=lambda limit: "*" in limit.users + limit.groups)
    return own
