"""Which releases could have written a log that does not say."""

import re

from ykreplay.eventstore.model import releases
from ykreplay.eventstore.model.releases import Span

_NO_LOGGER = re.compile(r"\t(?:INFO|WARN|DEBUG)\t\S+\.go:\d")


def infer_releases(text: str) -> Span | None:
    """The releases that fit the log's wording. None if nothing tells, or the signs disagree."""
    if _NO_LOGGER.search(text):
        if '\tobject transition\t{"object": {}' in text or "\tBuild info\t" in text:
            return releases.UNNAMED_TRANSITIONS
        if "\tTask state transition\t" in text:
            return releases.NO_LOGGER_COLUMN._replace(since=releases.TASK_TRANSITION_LINES.since)
        return releases.NO_LOGGER_COLUMN
    spans = [span for sign, span in releases.TELLING_WORDING.items() if sign in text]
    if not spans:
        return None
    since = max((span.since for span in spans), key=releases.number)
    until = min((span.until for span in spans), key=releases.number)
    return Span(since, until) if releases.between(since, until) else None
