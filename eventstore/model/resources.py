"""Resources in YuniKorn's units (`vcore` in millicores, `memory` in bytes), and their spellings."""

import math
import re
from decimal import Decimal
from functools import lru_cache
from typing import Any

# Events and pods share these, so only a ledger is ever changed in place.
Resource = dict[str, int]

_MAP_ENTRY = re.compile(r"([\w./-]+):(-?\d{1,19})(?=[ \]])")
_PROTOBUF_ENTRY = re.compile(r'key:\s*"([^"]+)"\s*value:\s*[{<]\s*(?:value:\s*(-?\d{1,19}))?')
_QUANTITY = re.compile(r"([-+]?(?:\d{1,24}\.?|(?=\.\d)\.)\d{0,24})(?:([eE][-+]?\d{1,2})|\s*([numkMGTPE]|[KMGTPE]i))?")
_SCALES: dict[str | None, Decimal] = {
    None: Decimal(1),
    **{suffix: Decimal(1000) ** power for power, suffix in enumerate("num_kMGTPE", -3)},
    **{f"{suffix}i": Decimal(1024) ** power for power, suffix in enumerate("KMGTPE", 1)},
}


@lru_cache(maxsize=4096)
def parse_resource(text: str | None) -> Resource | None:
    """Reads `map[memory:1 vcore:2]` or protobuf text. None if it is absent or cut short."""
    if text is None or "..." in text or "…" in text:
        return None
    if text == "nil resource":
        return {}
    if text.startswith(("map[", "[")):  # the REST API had no `map` before 1.0
        entries = _MAP_ENTRY.findall(text) if text.endswith("]") else None
    else:
        entries = _PROTOBUF_ENTRY.findall(text) or None
    return None if entries is None else {name: int(value) for name, value in entries if value and int(value)}


def from_protobuf_json(resource: Any) -> Resource | None:
    """Reads `{"resources": {"vcore": {"value": 500}}}`, where zero is `{}`."""
    if not resource or "resources" not in resource:
        return None
    return {name: int(amount["value"]) for name, amount in resource["resources"].items() if amount.get("value")}


def parse_quantity(text: str) -> Decimal | None:
    """Reads `500m`, `1.5Gi` or `1e3`. None if it is no quantity."""
    match = _QUANTITY.fullmatch(text.strip())
    return Decimal(match[1] + (match[2] or "")) * _SCALES[match[3]] if match else None


def from_quantities(quantities: dict[str, Any] | None) -> Resource:
    """Reads Kubernetes' `{"cpu": "500m", "memory": "1Gi"}`."""
    resource = {}
    for name, text in (quantities or {}).items():
        amount = parse_quantity(str(text))
        if amount is None:
            raise ValueError(f"{text!r} is not a quantity")
        if name in ("cpu", "vcore"):
            name, amount = "vcore", amount * 1000
        resource[name] = math.ceil(amount)
    return resource


def to_quantities(resource: Resource) -> dict[str, str]:
    """Writes a resource as a manifest has it."""
    return {"cpu" if name == "vcore" else name: to_quantity(name, resource[name]) for name in _in_order(resource)}


def to_quantity(name: str, amount: int) -> str:
    """Writes an amount as Kubernetes and queues.yaml spell it, with nothing rounded."""
    if name == "vcore":
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    for suffix in ("Ti", "Gi", "Mi", "G", "M", "Ki"):
        if amount and not amount % int(_SCALES[suffix]):
            return f"{amount // int(_SCALES[suffix])}{suffix}"
    return str(amount)


def _in_order(resource: Resource) -> list[str]:
    return sorted(resource, key=lambda name: (name != "vcore", name != "memory", name))


def without_zeros(resource: Resource | None) -> Resource:
    return {name: amount for name, amount in (resource or {}).items() if amount}


def add_to(ledger: Resource, resource: Resource, sign: int = 1) -> None:
    for name, amount in resource.items():
        if amount := ledger.get(name, 0) + sign * amount:
            ledger[name] = amount
        else:
            ledger.pop(name, None)


def total(*resources: Resource | None) -> Resource:
    ledger: Resource = {}
    for resource in resources:
        add_to(ledger, resource or {})
    return ledger


def minus(left: Resource, right: Resource) -> Resource:
    ledger = without_zeros(left)
    add_to(ledger, right, -1)
    return ledger


def fits(resource: Resource, room: Resource) -> bool:
    """Whether a node has room for the resource. A name that the room lacks means none of it."""
    for name, amount in resource.items():  # noqa: SIM110  # a generator triples the time of a pass over the nodes
        if amount > 0 and amount > room.get(name, 0):
            return False
    return True


def exceeded(resource: Resource, used: Resource, limit: Resource) -> list[str]:
    """The names that a limit refuses. Under a limit, a missing name means no limit."""
    return [name for name, amount in resource.items() if name in limit and 0 < amount > limit[name] - used.get(name, 0)]


def is_bytes(name: str) -> bool:
    return name in ("memory", "ephemeral-storage") or name.startswith("hugepages-")


def format_amount(name: str, amount: int, like: int = 0) -> str:
    """Writes an amount for people. Bytes are in G or in Gi, as `like` would be if it is given."""
    if name == "vcore":
        return f"{amount // 1000}" if amount % 1000 == 0 else f"{amount}m"
    if is_bytes(name):
        decimal = (like or amount) % 10**6 == 0 and (like or amount) % 2**20 != 0
        base, suffix = (1000, "") if decimal else (1024, "i")
        for power in range(5, 0, -1):
            if abs(amount) >= base**power:
                return f"{round(amount / base**power, 2):g} {'KMGTP'[power - 1]}{suffix}"
    return str(amount)


def unit_of(name: str) -> str:
    return "CPU" if name == "vcore" else name


def format_resource(resource: Resource | None) -> str:
    """Writes a resource for people, as `500m CPU, 1.5 Gi`, without the slot that every pod takes."""
    if resource is None:
        return "unknown"
    parts = []
    for name in _in_order(resource):
        if name == "pods" and resource[name] == 1 and len(resource) > 1:
            continue
        amount = format_amount(name, resource[name])
        parts.append(amount if name == "memory" and " " in amount else f"{amount} {unit_of(name)}")
    return ", ".join(parts) or "nothing"
