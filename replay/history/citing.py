"""Tying the links of a chain to their lines."""

from collections.abc import Iterable

from ykreplay.eventstore.timeline.ordered_events import OrderedEvents
from ykreplay.replay.diagnosis.findings import Link


def add_citations(links: Iterable[Link], ordered: OrderedEvents) -> None:
    """Gives each link its `FILE:LINE` and, where a clock was corrected, the stamp that the line has."""
    for link in sorted(links, key=lambda link: link.seq):  # so that each batch is read once
        link.source = link.source or ordered.source_at(link.seq, link.line)
        stamp = ordered.stamp(link.seq, link.time)
        if stamp != link.time:
            link.own_stamp = stamp
