"""Whether runs that came from different folders have anything to do with each other."""

from itertools import islice, pairwise
from posixpath import dirname

from ykreplay.replay.history.navigator import Navigator

_MAX_CHECKED = 3
_RECOVERY_EVENTS = 20_000


def notices(incident: Navigator) -> list[str]:
    """A restart keeps the pods' UIDs, so one pod on both sides ties two runs together."""
    runs, ordered = incident.conclusions.runs, incident.ordered
    if len(runs) < 2 or len({dirname(source.name) for source in ordered.sources.values()}) < 2:
        return []
    folders = [dirname(ordered.sources[ordered.event(run.seq).source].name) or "." for run in runs]
    borders = (index for index, (old, new) in enumerate(pairwise(folders), 1) if old != new)
    for index in islice(borders, _MAX_CHECKED):
        start, end = runs[index].seq, runs[index + 1].seq - 1 if index + 1 < len(runs) else len(incident)
        earlier = incident.cursor().seek(start - 1).pods
        later = ordered.between(start, min(end, start + _RECOVERY_EVENTS))
        own = {key for key, source in ordered.sources.items() if (dirname(source.name) or ".") == folders[index]}
        named = {event.pod for event in later if event.source in own} | incident.cursor().seek(start).pods.keys()
        if named.isdisjoint(earlier):
            a, b = folders[index - 1], folders[index]
            return [
                f"{a} and {b} are read as runs of one scheduler, but no pod lives on from one to the other; "
                "if they are separate incidents, ask about each alone, or use `ykreplay compare`"
            ]
    return []
