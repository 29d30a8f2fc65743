"""The queue settings over time, and what each change did to them. A log says when, and only dumps say what."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

from msgspec.structs import asdict, replace

from ykreplay.eventstore.model.observations import PartitionSettings, QueueSettings
from ykreplay.eventstore.model.resources import format_amount, format_resource, unit_of
from ykreplay.eventstore.model.times import format_duration, format_time
from ykreplay.fsm.history import SettingsHistory
from ykreplay.fsm.state import NEVER, Mark

PARTITION = "the partition"

_NAMES = {"guaranteed": "guarantee", "max_applications": "maxapplications", "resource_weights": "resource weighting"}
_IMPLIED = ("one_at_a_time", "backs_off")  # by other settings


@dataclass
class SettledPeriod:
    """A stretch in which the settings stood still. Any dump inside it shows them for all of it."""

    since: Mark
    begun_by: str
    shown_at: Mark | None = None
    queues: dict[str, QueueSettings] = field(default_factory=dict)
    partition: PartitionSettings | None = None
    maximums_only: bool = False  # from event records


class SettingDifference(NamedTuple):
    queue: str
    setting: str
    before: str
    after: str

    @property
    def text(self) -> str:
        return f"the {self.setting} of {self.queue} goes from {self.before} to {self.after}"


@dataclass
class ConfigurationChange:
    at: Mark
    by: str  # a reload, a restart, or only the dump or record that shows it
    before: Mark | None  # the evidence of the old settings
    after: Mark | None
    differences: list[SettingDifference] | None  # None if either side is unknown
    among: int = 1  # the reloads and restarts between those two, any of which may have done it

    def to_json(self) -> dict[str, Any]:
        listed = None if self.differences is None else [found._asdict() for found in self.differences]
        cited = {"before_seq": self.before and self.before.seq, "after_seq": self.after and self.after.seq}
        told = {"seq": self.at.seq, "time": format_time(self.at.time), "by": self.by, "among": self.among}
        return told | cited | {"differences": listed}


def periods(steps: Iterable[SettingsHistory]) -> list[SettledPeriod]:
    found = [SettledPeriod(NEVER, "start")]
    for step in steps:
        last = found[-1]
        if step.reason in ("reload", "restart"):
            found.append(SettledPeriod(step.at, step.reason))
            continue
        shown = SettledPeriod(
            step.at, step.reason, step.at, last.queues | step.queues, step.partition or last.partition
        )
        if step.reason == "record":
            shown.maximums_only = last.maximums_only or last.shown_at is None
            for path in step.queues.keys() & last.queues.keys():
                shown.queues[path] = replace(last.queues[path], maximum=step.queues[path].maximum)
        # A record is of a change, so unlike a dump it says nothing of the time before it.
        if step.reason == "record" or (last.shown_at and differences(last, shown)):
            found.append(shown)
        else:
            last.shown_at = step.at if last.maximums_only else last.shown_at or step.at
            last.queues, last.partition, last.maximums_only = shown.queues, shown.partition, False
    return found


def changes(steps: Iterable[SettingsHistory]) -> list[ConfigurationChange]:
    """Every reload, and whatever else the settings are seen to differ across."""
    every = periods(steps)
    known = [index for index, period in enumerate(every) if period.shown_at]
    found = []
    for low, high in pairwise([-1, *known, len(every)]):
        old, new = every[low] if low >= 0 else None, every[high] if high < len(every) else None
        between = every[max(low, 0) + 1 : high + 1]
        differing = differences(old, new) if old and new else None
        before, after = old.shown_at if old else None, new.shown_at if new else None
        found += [
            ConfigurationChange(one.since, one.begun_by, before, after, differing, len(between))
            for one in between
            if differing or one.begun_by == "reload"
        ]
    return found


def differences(old: SettledPeriod, new: SettledPeriod) -> list[SettingDifference]:
    """Of the queues that both have, since placement rules make and drop others all the time."""
    found: list[SettingDifference] = []
    for path in sorted(old.queues.keys() & new.queues.keys()):
        if old.queues[path] != new.queues[path]:
            before, after = dict(_of_queue(path, old.queues[path])), dict(_of_queue(path, new.queues[path]))
            found += _differing(path, before, after)
    if old.maximums_only or new.maximums_only:
        return [one for one in found if one.setting == "maximum"]
    if old.partition and new.partition:
        before, after = dict(_plain(asdict(old.partition))), dict(_plain(asdict(new.partition)))
        # A setting that one side lacks is unknown there, so it takes the other's.
        found += _differing(PARTITION, after | before, before | after)
    return found


def _differing(scope: str, before: dict[Any, Any], after: dict[Any, Any]) -> Iterator[SettingDifference]:
    for key in before | after:
        if before.get(key) != after.get(key):
            yield SettingDifference(scope, key[0], _in_words(key, before.get(key)), _in_words(key, after.get(key)))


def _in_words(key: tuple[str, str], value: Any) -> str:
    if value is None or not key[1]:
        return "none" if value is None else str(value)
    amount = format_amount(key[1], value)
    return amount if key[1] == "memory" and " " in amount else f"{amount} {unit_of(key[1])}"


def _of_queue(path: str, settings: QueueSettings) -> Iterator[tuple[tuple[str, str], Any]]:
    """Each value under its setting and its resource."""
    values = asdict(settings)
    for name in ("maximum", "guaranteed"):
        amounts = values.pop(name)
        if path == "root":  # its maximum is the nodes' sum, and no setting
            continue
        for resource in sorted(amounts, key=lambda resource: resource != "vcore"):
            yield (_NAMES.get(name, name), resource), amounts[resource]
    for limit in values.pop("limits"):
        allowed = [format_resource(limit.resource)] if limit.resource else []
        if limit.applications:
            allowed.append(f"{limit.applications} applications")
        for who in (*(f"user {user}" for user in limit.users), *(f"group {group}" for group in limit.groups)):
            yield (f"limit for {who}", ""), ", ".join(allowed)
    yield from _plain(values | {"max_applications": settings.max_applications or None})


def _plain(values: dict[str, Any]) -> Iterator[tuple[tuple[str, str], str]]:
    for name, value in values.items():
        if value not in (None, {}) and name not in _IMPLIED:
            yield (_NAMES.get(name, name.replace("_", " ")), ""), _spelled(name, value)


def _spelled(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, dict):
        return ", ".join(f"{weight:g} for {unit_of(resource)}" for resource, weight in sorted(value.items()))
    return format_duration(value) if name.endswith("delay") else str(value)
