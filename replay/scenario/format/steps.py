"""The steps that a scenario can take in a cluster, and the triggers that start them.

A trigger is written as a short sentence:

    90s                                  after the start
    2s after etl/driver runs
    10s after it runs                    the pod that has this trigger
    after etl/a and etl/b end            the last of them
    1s after the others end              all other pods of its application
    after 2 placeholders of etl run      any two; `of etl in workers` names a task group
    after application etl is accepted
"""

import re
from functools import lru_cache
from typing import Annotated, Literal, NamedTuple, get_args

from msgspec import Struct

from ykreplay.eventstore.ingest.typed_yaml import Spelling
from ykreplay.eventstore.model.observations import Taint
from ykreplay.replay.scenario.format.spelling import Duration, Queues, Size, read_duration, write_duration

# Kubernetes shows the first kind. The scheduler's log shows the others, anew in each of its runs.
InCluster = Literal["arrives", "runs", "is terminating", "ends"]
InLog = Literal[
    "is seen", "is asked for", "is recovered", "reserves a node", "is placed", "is preempted", "is dropped",
    "is forgotten",
]  # fmt: skip
ToApplication = Literal["is accepted", "proceeds", "times out", "is idle", "completes", "fails"]
Happening = InCluster | InLog | ToApplication
Call = Literal["bind", "delete", "update"]

ITSELF, OTHERS = "it", "the others"

_SINGULARS: list[Happening] = [*get_args(InCluster), *get_args(InLog), *get_args(ToApplication)]
_PLURALS = {happening: re.sub(r"s\b", "", happening, count=1).replace("i ", "are ") for happening in _SINGULARS}
_HAPPENINGS = {word: happening for happening, plural in _PLURALS.items() for word in (happening, plural)}
_SENTENCE = re.compile(rf"(?:(\S+) )?after (.+) ({'|'.join(_HAPPENINGS)})")
_PLACEHOLDERS = re.compile(r"(?:(\d{1,6}) )?placeholders? of (\S+)(?: in (\S+))?")


class Subject(NamedTuple):
    """What a trigger or a step is about. Placeholders get their names only when the scheduler makes them."""

    kind: Literal["pod", "placeholders", "application"]
    name: str
    group: str | None = None
    number: int | None = None  # of placeholders. If not given, a trigger waits for one, and a step takes all

    def covers(self, application: str | None, group: str | None) -> bool:
        return application == self.name and self.group in (None, group)

    def __str__(self) -> str:
        if self.kind != "placeholders":
            return self.name if self.kind == "pod" else f"application {self.name}"
        noun = "1 placeholder" if self.number == 1 else f"{self.number or ''} placeholders".lstrip()
        return f"{noun} of {self.name} in {self.group}" if self.group else f"{noun} of {self.name}"


@lru_cache(maxsize=1024)
def read_subject(text: str) -> Subject:
    if match := _PLACEHOLDERS.fullmatch(text):
        return Subject("placeholders", match[2], match[3], int(match[1]) if match[1] else None)
    name = text.removeprefix("application ")
    return Subject("pod" if name == text else "application", name)


class Trigger(Struct, frozen=True, gc=False):
    """`delay` after `happening` has come to all of `pods` or, with no pods, after the start."""

    delay: int = 0
    happening: Happening | None = None
    pods: tuple[str, ...] = ()


START = Trigger()


@lru_cache(maxsize=1024)
def read_trigger(text: str) -> Trigger:
    text = " ".join(text.split())
    if " " not in text:
        return Trigger(read_duration(text))
    match = _SENTENCE.fullmatch(text)
    if not match:
        raise ValueError(f"{text!r} is neither a time such as 90s nor like '2s after POD {' | '.join(_PLURALS)}'")
    return Trigger(read_duration(match[1] or "0"), _HAPPENINGS[match[3]], tuple(match[2].split(" and ")))


def write_trigger(trigger: Trigger) -> str:
    delay = write_duration(trigger.delay)
    if trigger.happening is None:
        return delay
    several = len(trigger.pods) > 1 or trigger.pods == (OTHERS,) or "placeholders of " in trigger.pods[0]
    sentence = f"after {' and '.join(trigger.pods)} {_PLURALS[trigger.happening] if several else trigger.happening}"
    return f"{delay} {sentence}" if trigger.delay else sentence


When = Annotated[Trigger, Spelling(read_trigger, write_trigger)]


class ScenarioStep(Struct, tag_field="do", kw_only=True):
    """Each waits for the one before it, and then for `when`. `pod` and `node` name one that the scenario has."""

    when: When = START
    patience: Duration | None = None  # after this long it goes on without `when`, which a fixed release may never give
    pause: Duration = 0  # and then this long, for what the scheduler takes in without a sign


class Wait(ScenarioStep, tag="wait"):
    pass


class CreatePod(ScenarioStep, tag="create-pod"):
    """The pod arrives by this step only."""

    pod: str


class BindPod(ScenarioStep, tag="bind-pod"):
    """Another scheduler places a foreign pod."""

    pod: str
    node: str


class FinishPod(ScenarioStep, tag="finish-pod"):
    pod: str
    ending: Literal["succeeded", "failed"] = "succeeded"


class DeletePod(ScenarioStep, tag="delete-pod"):
    pod: str
    cascade: bool = True  # the pods that it owns go with it


class Hold(ScenarioStep, tag="hold"):
    """Once deleted, the pod stays terminating until it is let go."""

    pod: str


class LetGo(ScenarioStep, tag="let-go"):
    pod: str


class FailCall(ScenarioStep, tag="fail-call"):
    """The API server refuses the scheduler's next calls of this kind about the pod."""

    call: Call
    pod: str
    status: int = 500
    message: str = "etcdserver: request timed out"
    times: int = 1


class DelayCall(ScenarioStep, tag="delay-call"):
    call: Call
    pod: str
    by: Duration
    times: int = 1


class AddNode(ScenarioStep, tag="add-node"):
    """The node arrives by this step only, unless an earlier step removes it."""

    node: str


class RemoveNode(ScenarioStep, tag="remove-node"):
    node: str


class ChangeNode(ScenarioStep, tag="change-node"):
    """What is given replaces what the node had."""

    node: str
    capacity: Size | None = None
    labels: dict[str, str] | None = None
    taints: list[Taint] | None = None
    cordoned: bool | None = None


class Configure(ScenarioStep, tag="configure"):
    configuration: Queues


class RestartScheduler(ScenarioStep, tag="restart"):
    """Kills the scheduler and starts it again."""

    waits: bool = True  # until it has loaded the cluster; if not, the next step can come in mid-recovery


class StopScheduler(ScenarioStep, tag="stop"):
    """Kills the scheduler."""


class StartScheduler(ScenarioStep, tag="start"):
    """If this comes before any `stop` or `restart`, the scheduler does not run until here."""


def nodes_brought_by(steps: list[ScenarioStep]) -> set[str]:
    """The nodes that are not there until a step adds them."""
    first = {step.node: step for step in reversed(steps) if isinstance(step, AddNode | RemoveNode)}
    return {name for name, step in first.items() if isinstance(step, AddNode)}


def starts_late(steps: list[ScenarioStep]) -> bool:
    return isinstance(
        next((step for step in steps if isinstance(step, StartScheduler | StopScheduler | RestartScheduler)), None),
        StartScheduler,
    )
