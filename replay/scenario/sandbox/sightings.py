"""What has been seen to happen, in the cluster and in the scheduler's log, and so when a trigger is due."""

import time
from collections import defaultdict
from typing import get_args

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.observations import PodInfo
from ykreplay.eventstore.model.times import SECOND
from ykreplay.replay.scenario.format.happenings import logged_happening, passing_moment
from ykreplay.replay.scenario.format.steps import Happening, InLog, ToApplication, Trigger, read_subject
from ykreplay.replay.scenario.format.workload import kubernetes_name


class Sightings:
    def __init__(self, speed: float = 1) -> None:
        self.start = self.latest = time.monotonic()
        self.uids: dict[str, str] = {}  # by the scenario's name
        self.placeholders: dict[str, PodInfo] = {}
        self._speed = speed
        self._times: defaultdict[Happening, dict[str, float]] = defaultdict(dict)  # by UID or application

    def note(self, happening: Happening, key: str) -> None:
        if key not in self._times[happening]:
            self._times[happening][key] = self.latest = time.monotonic()

    def has(self, happening: Happening, key: str) -> bool:
        return key in self._times[happening]

    def read(self, event: e.Event) -> None:
        if found := logged_happening(event) or passing_moment(event):
            self.note(*found)

    def forget_log(self) -> None:
        """Forgets what the log showed, as a new run of the scheduler does everything again."""
        for happening in (*get_args(InLog), *get_args(ToApplication)):
            self._times.pop(happening, None)

    def keys_of(self, text: str) -> list[str]:
        """The UIDs, or the application, that a subject stands for so far."""
        subject = read_subject(text)
        if subject.kind == "application":
            return [subject.name]
        if subject.kind == "pod":
            return [self.uids[text]] if text in self.uids else []
        return [uid for uid, pod in list(self.placeholders.items()) if subject.covers(pod.application, pod.group)]

    def is_meant(self, text: str, name: str) -> bool:
        if read_subject(text).kind == "pod":
            return "/".join(kubernetes_name(text)) == name
        return any(self.placeholders[uid].name == name for uid in self.keys_of(text))

    def seconds(self, duration: int) -> float:
        return duration / SECOND / self._speed

    def due(self, trigger: Trigger) -> float | None:
        """When the trigger fires. None until all that it waits for has happened."""
        since = self.start
        for text in trigger.pods:
            times = self._times[trigger.happening or "arrives"]
            found = sorted(times[key] for key in self.keys_of(text) if key in times)
            needed = read_subject(text).number or 1
            if len(found) < needed:
                return None
            since = max(since, found[needed - 1])
        return since + self.seconds(trigger.delay)
