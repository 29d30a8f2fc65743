"""Make one story of each pod's events, which name it in different ways and are printed in any order."""

from typing import get_args

from ykreplay.eventstore.model import events as e

Told = e.KubernetesEvent | e.PodDescribed

_STAGES = {meaning: stage for stage, meaning in enumerate(get_args(e.Happening))}
_AROUND_APPLICATION = 35  # the most that a placeholder's name has besides: `tg-`, its task group and a suffix
_APPLICATION_IN_NAME = 28  # characters of its id that a placeholder's name keeps


def in_order(events: list[e.KubernetesEvent], pods: list[e.PodDescribed]) -> list[e.Event]:
    """Oldest first, with every name that any of them gives. A pod's status is newer than its events."""
    if all(event.time for event in events):
        events = sorted(events, key=lambda event: (event.time, _STAGES[event.meaning]))
    elif all(event.age is not None for event in events):
        events = sorted(events, key=lambda event: (-(event.age or 0), _STAGES[event.meaning]))
    told: list[Told] = [*events, *pods]
    _share_names(told)
    _join_applications(told)
    _join_by_names(told)
    return list(told)


def name_alike(events: list[e.KubernetesEvent], name: str | None) -> None:
    """Few rows of a `describe` name their pod. The others are about the one that was named last."""
    name = name or next((event.alias for event in events if event.alias), None)
    uid = None if name else next((event.pod for event in events if event.pod), None)
    uids: dict[str | None, str] = {}
    for event in events:
        name = event.alias or name
        # A row with another UID is about another pod, whose name is not given.
        if not event.pod or uids.setdefault(name, event.pod) == event.pod:
            event.alias = name
        event.pod = event.pod or (None if name else uid)


def _share_names(told: list[Told]) -> None:
    full: dict[str, set[str]] = {}
    for event in told:
        if event.alias and "/" in event.alias:
            full.setdefault(event.alias.rpartition("/")[2], set()).add(event.alias)
    for event in told:
        names = full.get(event.alias or "", set())
        if len(names) == 1:
            event.alias = min(names)
    uids = {event.alias: event.pod for event in told if event.alias and event.pod}
    applications = {event.alias: event.application for event in told if event.alias and event.application}
    for event in told:
        event.pod = event.pod or uids.get(event.alias or "")
        event.application = event.application or applications.get(event.alias or "")


def _join_applications(told: list[Told]) -> None:
    """A placeholder's events and a rejected pod's row do not name the application, but the pod's own name does."""
    known = sorted({event.application for event in told if event.application}, key=len, reverse=True)
    for event in told:
        name = (event.alias or "").rpartition("/")[2]
        if event.reason == "ApplicationRejected" and not event.application:
            event.application = next((one for one in known if name.startswith(one)), None)
        elif name.startswith("tg-") and not event.application:
            event.application = next((one for one in known if f"-{one[:_APPLICATION_IN_NAME]}-" in name), None)


def _join_by_names(told: list[Told]) -> None:
    """A table of pods names no application, but a placeholder's name has the start of its members' names."""
    unknown = [event for event in told if event.alias and not event.application]
    placeholders = [event for event in unknown if "/tg-" in f"/{event.alias}"]
    if not placeholders:
        return
    members: dict[tuple[str, str], list[Told]] = {}  # by namespace, and by each start of their names
    for event in unknown:
        namespace, _, name = (event.alias or "").rpartition("/")
        for start in _starts(name):
            members.setdefault((namespace, start), []).append(event)
    gangs = []
    for event in placeholders:
        namespace, _, name = (event.alias or "").rpartition("/")
        for start in _starts(name.removeprefix("tg-"))[2:]:
            if (namespace, start) in members and len(name) - len(start) <= _AROUND_APPLICATION:
                event.application = start
                gangs.append((namespace, start))
                break
    for namespace, start in sorted(set(gangs), key=lambda gang: -len(gang[1])):
        for member in members[namespace, start]:
            member.application = member.application or start


def _starts(name: str) -> list[str]:
    """The name, and each shorter one that ends before a hyphen."""
    parts = name.split("-")
    return ["-".join(parts[:length]) for length in range(len(parts), 0, -1)]
