"""The scheduler's log: `unwrap` and `reflow` restore its records, `cutting` keeps those of a window, and
`reader` names them by the `wording`."""

from ykreplay.eventstore.ingest.logs.reader import COMMENT, as_written, read_log
from ykreplay.eventstore.ingest.registry import ChunkPlace

__all__ = ["COMMENT", "ChunkPlace", "as_written", "read_log"]
