"""Keeping the events of a window, for evidence other than a log. A log's records are cut before they are named."""

from ykreplay.eventstore.ingest.registry import Found
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.window import NO_END, Window
from ykreplay.eventstore.store.pieces import OUTSIDE, Tally

# Files that people wrote hold at any time.
WRITTEN: tuple[type[e.Event], ...] = (e.ConfigurationGiven, e.SettingsGiven, e.WorkloadsGiven)


def within(found: Found, window: Window | None, tally: Tally) -> Found:
    """Leaves out the event records, exported events and dumps that lie outside the window, and counts them."""
    if window is None or found.kind not in ("records", "events", "dump"):
        return found
    return found._replace(tracks=[_kept(track, window, tally) for track in found.tracks])


def is_in_time(pasted: Found, window: Window | None) -> bool:
    """Whether something that was pasted beside a log may belong to the window. With no time, it stands at the end."""
    events = [event for track in pasted.tracks for event in track]
    if window is None or any(event.time or isinstance(event, WRITTEN) for event in events):
        return True
    return window.until == NO_END


def _kept(track: list[e.Event], window: Window, tally: Tally) -> list[e.Event]:
    kept: list[e.Event] = []
    is_inside, is_gap_due = True, False
    for event in track:
        if isinstance(event, e.DumpTaken) and event.time:
            is_inside = window.reads_dump(event.time)
        elif event.time and event.origin != "snapshot":  # a list goes with the dump before it
            is_inside = window.reads(event.time)
        if not is_inside and not _holds_anywhere(event):
            tally.ignored[OUTSIDE] = tally.ignored.get(OUTSIDE, 0) + 1
            is_gap_due |= event.time < window.start and not _has_begun(kept, window)
            continue
        if is_gap_due and is_inside and event.origin != "snapshot":
            is_gap_due = False
            if not isinstance(event, e.Gap | e.ProcessStarted):
                kept.append(e.Gap(event.time, event.line, origin=event.origin, certain=bool(kept)))
        kept.append(event)
    return kept


def _holds_anywhere(event: e.Event) -> bool:
    """A simulated run must never pass for a real one, so its start stays too."""
    return isinstance(event, WRITTEN) or (isinstance(event, e.ProcessStarted) and event.simulated)


def _has_begun(kept: list[e.Event], window: Window) -> bool:
    return bool(kept) and kept[-1].origin != "snapshot" and window.reads(kept[-1].time)
