"""One snapshot of a running scheduler, as an archive that every command reads."""

import io
import tarfile
import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from ykreplay.eventstore.live.client import Client, Unavailable

_MAX_PAGES = 1000


def collect(client: Client, output: Path, notify: Callable[[str], None]) -> list[str]:
    """The names in the archive. Only the dump is required."""
    parts = {"dump.json": client.dump()}
    if b"imestamp" not in parts["dump.json"][:200]:
        raise Unavailable(f"{client.label} does not answer as YuniKorn does")
    optional: dict[str, Callable[[], bytes | None]] = {
        "health.json": client.health,
        "stack.txt": client.stack,
        "events.ndjson": lambda: _records(client),
    }
    for name, fetch in optional.items():
        try:
            data, reason = fetch(), "the scheduler has none"
        except Unavailable as error:
            data, reason = None, str(error)
        if data:
            parts[name] = data
        else:
            notify(f"left out {name}: {reason}")
    with tarfile.open(output, "w:gz") as archive:
        for name, data in parts.items():
            member = tarfile.TarInfo(name)
            member.size, member.mtime = len(data), int(time.time())
            archive.addfile(member, io.BytesIO(data))
    return list(parts)


def _records(client: Client) -> bytes:
    """Up to the newest at the time of the first answer. If the ring overtakes us, only what follows is kept."""
    first = client.page(0, 1)
    if first is None:
        return b""
    lines, start = list[bytes](), first.lowest
    for _ in range(_MAX_PAGES):
        page = client.page(start) if start <= first.highest else None
        if page is None or page.instance != first.instance or (not page.records and start >= page.lowest):
            break
        if start < page.lowest:
            lines, start = [], page.lowest
            continue
        lines += map(msgspec.json.encode, page.records)
        start += len(page.records)
    return b"".join(line + b"\n" for line in lines)
