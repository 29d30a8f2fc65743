"""Rows of events, from `describe`, `get events` or `events`. A row may be wrapped, or run into the next."""

import re
from collections.abc import Iterator

from ykreplay.eventstore.ingest.kubectl.wording import OWN_MESSAGE, interpret
from ykreplay.eventstore.ingest.logs.reflow import HEADER, STAMP
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.times import parse_duration, parse_time

AGE = r"(?:(?:\d{1,4}[smhdy]){1,3}|<unknown>|<invalid>)"
_WHEN = rf"(?P<age>{AGE}|{STAMP})(?:\s+\(x(?P<count>\d{{1,9}})\s+over\s+(?P<first>{AGE})\))?"
_WHAT = r"(?P<type>Normal|Warning)\s+(?P<reason>Placeholder timed out|[A-Z]\w{1,60})"
_FROM = r"(?P<reporter>[a-z][\w./-]{0,100})(?:, [\w.-]+)?"
_DESCRIBED = re.compile(rf"\b{_WHAT}\s+{_WHEN}\s+(?:{_FROM}(?:[ \t]+|$))?", re.M)
_LISTED = re.compile(
    rf"(?:^[ \t]*(?P<namespace>[a-z][a-z0-9-]{{0,62}})[ \t]+)?(?<!\S){_WHEN}\s+{_WHAT}\s+"
    r"(?P<kind>[A-Za-z.]{1,80})/(?P<name>\S+)\s+",
    re.M,
)
_WIDE = re.compile(
    rf"(?:spec\.\S+\s+)?{_FROM}\s+(?P<message>.*\S)\s+(?P<first>{AGE})\s+(?P<count>\d{{1,9}})\s+\S+\.\w+"
)
_SOMETHING_ELSE = re.compile(r"\s*(?:$|[$#%➜❯]|\S+@\S+[$#] |kubectl |k |`|\.{3}|Name:|\d{4}-\d\d-\d\d)")  # noqa: RUF001
_STATUS_FIELD = re.compile(r"""(?i)(?:^|[\s{])"?message"?:\s+['"]? *$""")
_NEXT_FIELD = re.compile(r"""\n[ -]*"?\w+"?:\s|",\s*["]""")
# In a JSON string, or as the last part of a longer message.
_INSIDE_ANOTHER = re.compile(
    r'(?:"\w+":\s*"[^"]*|Note:|(?:ApplicationRejected|Timeout|place\s+application\s+\S+):\s*)$'
)
_MAX_MESSAGE = 4000


def has_rows(text: str) -> bool:
    typed = "Normal" in text or "Warning" in text
    return (typed and bool(_DESCRIBED.search(text) or _LISTED.search(text))) or any(_bare_messages(text, []))


def read_rows(text: str) -> Iterator[tuple[e.KubernetesEvent, int]]:
    """Each event, with the number of lines that it takes."""
    heads = sorted([*_DESCRIBED.finditer(text), *_LISTED.finditer(text)], key=re.Match.start)
    heads = sorted([*heads, *_bare_messages(text, heads)], key=re.Match.start)
    line, counted = 1, 0
    for head, end in zip(heads, [*(head.start() for head in heads[1:]), len(text)], strict=False):
        line, counted = line + text.count("\n", counted, head.start()), head.start()
        start = head.start() if head.re is OWN_MESSAGE else head.end()
        known = OWN_MESSAGE.match(text, start, end)
        message = _message(text[start : min(end, start + _MAX_MESSAGE)], known.end() - start if known else 0)
        if head.re is OWN_MESSAGE:
            message = _within_quotes(message, text[max(start - 40, 0) : start])
        event = _event(head.groupdict(), " ".join(message.split()), line)
        yield interpret(event), text.count("\n", counted, start + len(message)) + 1


def _within_quotes(message: str, before: str) -> str:
    """A message that stands alone ends with its quotes, or with its field in a pod's status."""
    if _STATUS_FIELD.search(before):
        return _NEXT_FIELD.split(message)[0].rstrip("'\", \n}")
    if before[-1:] in ('"', "`") and "timestampNano" not in message:
        return message.rpartition(before[-1])[0] or message
    return message


def _bare_messages(text: str, heads: list[re.Match[str]]) -> Iterator[re.Match[str]]:
    """Those quoted without their row. One in a log record or in an object is left to the reader of that."""
    if '"timestampNano"' in text or "involvedObject" in text or '"regarding"' in text:
        return
    if "timestampNano" in text and HEADER.search(text):
        return
    in_rows = {head.end() for head in heads}
    wide = "SUBOBJECT" in text or any(_WIDE.fullmatch(text[h.end() :].partition("\n")[0].strip()) for h in heads[:1])
    if wide:
        return
    for found in OWN_MESSAGE.finditer(text):
        line = text[text.rfind("\n", 0, found.start()) + 1 : found.start()]
        before = text[max(found.start() - 200, 0) : found.start()]
        in_status = _STATUS_FIELD.search(before) and '"uid"' not in text and '"allocationKey"' not in text
        if HEADER.search(line) or (_INSIDE_ANOTHER.search(before) and not in_status):
            continue
        # A row's message may begin on the line below its head.
        start = found.start() - len(line) + (len(line.rstrip()) if line.strip() else -1)
        if in_rows.isdisjoint(range(start, found.start() + 1)):
            yield found


def _message(text: str, known: int) -> str:
    """As far as it goes on. Its first `known` characters are sure to belong to it."""
    first, *rest = text[known:].split("\n")
    message = text[:known] + first
    for line in rest:
        unfinished = message.count("[") > message.count("]") or message.rstrip()[-1:] in ("", ":", ",")
        if _SOMETHING_ELSE.match(line) or (line.lstrip()[0].isupper() and not unfinished):
            break
        message += f"\n{line}"
    return message


def _event(row: dict[str, str | None], message: str, line: int) -> e.KubernetesEvent:
    if row.get("kind") and (wide := _WIDE.fullmatch(message)):
        row, message = row | wide.groupdict(), wide["message"]
    when = row.get("age") or ""
    event = e.KubernetesEvent(
        line=line,
        reason=row.get("reason") or "",
        message=message,
        warning=row.get("type") == "Warning",
        reporter=row.get("reporter") or "",
        count=int(row.get("count") or 1),
        age=age_of(when),
        first_age=age_of(row.get("first") or ""),
    )
    try:
        event.time = parse_time(when) if ":" in when else 0
    except ValueError:
        event.partial = True
    if kind := row.get("kind"):
        name_object(event, kind, row.get("namespace") or "", row.get("name") or "")
    return event


def name_object(event: e.KubernetesEvent, kind: str, namespace: str, name: str) -> None:
    if kind.lower() == "pod":
        event.alias = f"{namespace}/{name}" if namespace else name
    elif kind.lower() == "node":
        event.node = name
    else:
        event.owner = f"{kind.lower()}/{name}"


def age_of(text: str) -> int | None:
    years, _, rest = text.rpartition("y")
    try:
        return min(parse_duration(f"{int(years or 0) * 365}d{rest}"), 2**62) if text else None
    except ValueError:
        return None
