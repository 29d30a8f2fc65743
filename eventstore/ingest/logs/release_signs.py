"""Which releases could have written a log that does not say."""

import re

from ykreplay.eventstore.model import releases
from ykreplay.eventstore.model.releases import Span

# Wording that only some releases have.
_SIGNS = (
    ('"uuid": ', Span(until="1.4.0")),
    ("\trecovering scheduler states", Span(until="1.4.0")),
    ("\tdelete pod\t", Span(until="1.4.0")),
    ("\tcore.", releases.LOGGER_COLUMN),
    ("\tshim.", releases.LOGGER_COLUMN),
    ("\tinitializing scheduler state", Span(since="1.5.0")),
    ("\tRegistering node\t", Span(since="1.5.0")),
    ("allocationID=", Span("1.5.0", "1.5.2")),
    ("\tStarting pod registration", Span(since="1.5.2")),
    ('"numOfAsksToRelease"', Span(until="1.5.2")),
    ("\tAdding occupied resources to node\t", Span("1.5.0", "1.6.3")),
    ("\tprocessing allocation\t", Span(since="1.6.0")),
    ("\tnode allocation processed\t", releases.NODE_LEDGER_LINES),
    ("\thandling new foreign allocation\t", Span("1.7.0", "1.7.0")),
    ("\tadding new foreign allocation\t", Span(since="1.8.0")),
)
_NO_LOGGER = re.compile(r"\t(?:INFO|WARN|DEBUG)\t\S+\.go:\d")


def infer_releases(text: str) -> Span | None:
    """None if nothing tells, or the signs disagree."""
    if _NO_LOGGER.search(text):
        if '\tobject transition\t{"object": {}' in text or "\tBuild info\t" in text:
            return Span(releases.EARLIEST, "1.2.0")
        return Span("1.3.0" if "\tTask state transition\t" in text else releases.EARLIEST, "1.3.0")
    spans = [span for sign, span in _SIGNS if sign in text]
    if not spans:
        return None
    since = max((span.since for span in spans), key=releases.number)
    until = min((span.until for span in spans), key=releases.number)
    return Span(since, until) if releases.between(since, until) else None
