"""Writing a file whole or not at all, so that a full disk or a kill leaves what was there before."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

OWNER_ONLY = 0o600
AS_UMASK_ALLOWS = 0o666


@contextmanager
def replacing(target: Path, mode: int = AS_UMASK_ALLOWS) -> Iterator[Path]:
    """Gives an empty file beside the target to write, and renames it to the target if nothing went wrong.

    The result is never more open than `mode`, nor than a file that it replaces. A link is written through.
    """
    target = target.resolve()
    if target.exists():
        mode &= target.stat().st_mode
    draft = target.with_name(f".ykreplay-{secrets.token_hex(4)}.part")
    os.close(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode))
    try:
        yield draft
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
