"""Histories turned sideways, so that a million of them can be summed without making an object of each."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from operator import attrgetter
from struct import pack
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple
from xxhash import xxh3_64_digest

from ykreplay.fsm.history import ApplicationHistory, PodHistory
from ykreplay.fsm.state import Mark
from ykreplay.fsm.tables import Core

_POD_STEPS = ("added", "gang_since", "gang_until", "asked", "replacing", "placed", "bound", "ended", "released")


class Columns(Struct, array_like=True, gc=False):
    """Each column is little-endian 64-bit numbers. In one that has labels, they are indexes into those."""

    numbers: dict[str, bytes]
    labels: dict[str, list[Any]]


def by_field(pods: Sequence[PodHistory]) -> dict[str, Sequence[Any]]:
    return defaultdict(tuple, zip(PodHistory.__struct_fields__, zip(*map(astuple, pods), strict=True), strict=False))


def of_pods(pods: Sequence[PodHistory]) -> Columns:
    of = by_field(pods)
    numbers = {step: _times(of[step]) for step in _POD_STEPS}
    numbers["wait"] = _packed([-1 if (wait := pod.wait) is None else wait for pod in pods])
    numbers["placeholder"] = _packed(list(map(bool, of["placeholder"])))
    numbers["identity"] = b"".join(map(identity, of["uid"]))
    labels: dict[str, Iterable[Any]] = {name: of[name] for name in ("application", "queue", "user", "node", "ending")}
    numbers["name"] = b"".join([identity(pod.name or pod.uid) for pod in pods])
    labels["namespace"] = [(pod.name or "").rpartition("/")[0] or None for pod in pods]
    labels["size"] = [None if pod.resource is None else tuple(pod.resource.items()) for pod in pods]
    found = _with_labels(numbers, labels)
    # As floats, because a wrong size can outgrow 64 bits.
    found.labels["size"] = [size and [(name, float(amount)) for name, amount in size] for size in found.labels["size"]]
    return found


def of_applications(applications: Sequence[ApplicationHistory]) -> Columns:
    """Their parts need no joining, as each is one stretch of running."""
    numbers = {
        "running": _times(one.running for one in applications),
        "idle": _times(map(_idle, applications)),
        "gave_up": _times(one.gave_up for one in applications),
        "ended": _times(one.ended for one in applications),
        "over": _packed([one.ending not in (None, "restart") for one in applications]),
    }
    labels = {name: map(attrgetter(name), applications) for name in ("queue", "user")}
    return _with_labels(numbers, {**labels, "application": [one.id for one in applications]})


def _idle(application: ApplicationHistory) -> Mark | None:
    """From when it no longer counted as running."""
    stages = application.stages
    last = max((index for index, stage in enumerate(stages) if stage.reason in Core.running), default=len(stages))
    return stages[last + 1].at if last + 1 < len(stages) else application.ended


def identity(uid: str) -> bytes:
    return xxh3_64_digest(uid.encode())


def _times(marks: Iterable[Mark | None]) -> bytes:
    """0 for a step that was not seen, and minus its event's number for one of unknown time."""
    return _packed([0 if mark is None else mark.time or -mark.seq for mark in marks])


def _packed(numbers: Sequence[int]) -> bytes:
    return pack(f"<{len(numbers)}q", *numbers)


def _with_labels(numbers: dict[str, bytes], labels: dict[str, Iterable[Any]]) -> Columns:
    columns = Columns(numbers, {})
    for name, values in labels.items():
        codes: dict[Any, int] = defaultdict(count().__next__)
        columns.numbers[name] = _packed(list(map(codes.__getitem__, values)))
        columns.labels[name] = list(codes)
    return columns
