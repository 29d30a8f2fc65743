"""The figures in the scheduler's sentences about what does not fit. Logs, records, dumps and events all quote them."""

import re
from typing import NamedTuple

from ykreplay.eventstore.model.observations import DumpedQueue
from ykreplay.eventstore.model.resources import Resource, exceeded, format_amount, format_resource, unit_of

_MAP = r"map\[[^\[\]]{0,2000}\]"
_ENTRY = re.compile(r"([\w./-]+):\s?(-?\d{1,19})(?=[\s\]])")
_NODE_REASON = re.compile(r"node\(s\) [^;,\n]*|Insufficient")
_SENTENCES = [
    re.compile(pattern.replace("MAP", _MAP))
    for pattern in (
        r"does not fit in queue '(?P<queue>[^']+)' \(requested (?P<asked>MAP), available (?P<left>MAP)",
        r"available user quota \(requested (?P<asked>MAP), available (?P<left>MAP)",
        r"queue (?P<queue>\S+) cannot fit application \S+ task group request (?P<asked>MAP) "
        r"larger than max queue allocation (?P<limit>MAP)",
        r"allocation \((?P<asked>MAP)\) puts queue '?(?P<queue>[^' ]+)'? over maximum allocation \((?P<limit>MAP)\), "
        r"current usage \((?P<used>MAP)",
    )
]


class Shortage(NamedTuple):
    """The figures of one refusal: what is `left`, or a `limit` with what is `used` of it.

    A limit alone is one that a gang exceeds.
    """

    asked: Resource
    queue: str | None = None  # None for a user's or a group's quota
    left: Resource | None = None
    limit: Resource | None = None
    used: Resource | None = None

    @property
    def over_elsewhere(self) -> list[str]:
        """The resources in which the queue is over its maximum, if the pod fits in all that it asks for."""
        used, limit = self.used or {}, self.limit or {}
        over = [name for name in limit if used.get(name, 0) > limit[name]]
        return [] if exceeded(self.asked, used, limit) else over

    def in_words(self) -> str:
        holder = self.queue or "its user's or group's limit"
        bound = (self.limit or {}) if self.left is None else self.left
        if over := self.over_elsewhere:
            excess = usage(over, self.used or {}, bound)
            return f"{holder} is over its maximum ({excess}), and refuses a pod that needs none"
        names = exceeded(self.asked, self.used or {}, bound) or list(self.asked)
        asked = format_resource({name: self.asked[name] for name in names})
        has = {name: bound[name] for name in names if bound.get(name, 0) > 0}
        if self.used is not None:
            held = usage([name for name in names if name in bound], self.used, bound)
            return f"a pod asks for {asked}, and {holder} holds {held}"
        if self.left is None:
            return f"its gang asks for {asked}, and {holder} allows {format_resource(has)}"
        return f"it asks for {asked}, and {holder} has {format_resource(has) if has else 'none'} left"


def usage(names: list[str], used: Resource, limit: Resource) -> str:
    def amount(name: str) -> str:
        return f"{format_amount(name, used.get(name, 0))} of {format_amount(name, limit[name])} {unit_of(name)}"

    return ", ".join(map(amount, sorted(names, key=lambda name: (name != "vcore", name != "memory", name))))


def share(used: Resource, limit: Resource) -> str:
    """What is used, beside the limit where there is one."""
    return usage([name for name in limit if name in used or name == "vcore"], used, limit) or format_resource(used)


def queue_figures(queue: DumpedQueue, is_cut: bool) -> str:
    """What it has, after its name. `is_cut` says that a total which is missing need not be zero."""
    settings = queue.settings
    if queue.allocated or not is_cut:
        parts = [f"has {share(queue.allocated, settings.maximum)} allocated"]
    elif settings.maximum:
        parts = [f"may have {format_resource(settings.maximum)}; what it has allocated is not in the paste"]
    else:
        parts = ["is named, but what it has allocated is not in the paste"]
    if settings.guaranteed:
        parts.append(f"it is guaranteed {format_resource(settings.guaranteed)}")
    if settings.max_applications and (queue.running or not is_cut):
        parts.append(f"it runs {queue.running or 0:,} of at most {settings.max_applications:,} applications")
    if queue.pending:
        parts.append(f"pending: {format_resource(queue.pending)}")
    return "; ".join(parts)


def _amounts(text: str) -> Resource:
    """Reads a Go map of amounts. Zeros stay, as under a limit a missing name means no limit."""
    return {name: int(amount) for name, amount in _ENTRY.findall(text)}


def shortage_in(text: str) -> Shortage | None:
    """The figures in one of the scheduler's sentences. None for any other text, or if a figure was cut out."""
    match = next(filter(None, (sentence.search(text) for sentence in _SENTENCES)), None)
    if match is None or "..." in match[0] or "…" in match[0]:
        return None
    found = match.groupdict()
    left, limit, used = (_amounts(found[name]) if name in found else None for name in ("left", "limit", "used"))
    return Shortage(_amounts(found["asked"]), found.get("queue"), left, limit, used)


def readable(text: str) -> str:
    """What its figures mean or, failing that, the text with its resources in people's units."""
    if shortage := shortage_in(text):
        return shortage.in_words()
    return re.sub(_MAP, _in_units, text)


def _in_units(match: re.Match[str]) -> str:
    """A map of resources in people's units, if every entry of it can be read."""
    amounts = _amounts(match[0])
    return f"[{format_resource(amounts)}]" if len(amounts) == len(match[0].split()) else match[0]


def refuses_a_gang(rejection: str) -> bool:
    """Whether an application was placed in a queue, which is too small for its gang or does not sort by arrival."""
    return "task group request" in rejection


def is_only_about_selection(refusal: str) -> bool:
    """Whether Kubernetes gives no reason but selectors and taints, as it does for any node that is not for the pod."""
    reasons = _NODE_REASON.findall(refusal)
    return bool(reasons) and all("match Pod's node" in reason or "taint" in reason for reason in reasons)
