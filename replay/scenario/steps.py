"""What sets a thing off, and the things that can be done to a cluster.

A trigger is written as a short sentence:

    90s                                  after the start
    2s after etl/driver runs
    10s after it runs                    the pod that has this trigger
    after etl/a and etl/b end            the last of them
    1s after the others end              all other pods of its application
"""

import re
from functools import lru_cache
from typing import Annotated, Literal

from msgspec import Struct

from ykreplay.eventstore.model.observations import Taint
from ykreplay.replay.scenario.spelling import Queues, Size, Spelling, read_duration, write_duration

Happening = Literal["arrives", "runs", "ends"]

ITSELF, OTHERS = "it", "the others"

_PLURALS: dict[Happening, str] = {"arrives": "arrive", "runs": "run", "ends": "end"}
_HAPPENINGS = {word: happening for happening, plural in _PLURALS.items() for word in (happening, plural)}
_SENTENCE = re.compile(rf"(?:(\S+) )?after (.+) ({'|'.join(_HAPPENINGS)})")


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
    several = len(trigger.pods) > 1 or trigger.pods == (OTHERS,)
    sentence = f"after {' and '.join(trigger.pods)} {_PLURALS[trigger.happening] if several else trigger.happening}"
    return f"{delay} {sentence}" if trigger.delay else sentence


When = Annotated[Trigger, Spelling(read_trigger, write_trigger)]


class Step(Struct, tag_field="do", kw_only=True):
    """A field named `pod` or `node` must name one that the scenario has."""

    when: When


class DeletePod(Step, tag="delete-pod"):
    pod: str


class ChangeNode(Step, tag="change-node"):
    """What is given replaces what the node had."""

    node: str
    capacity: Size | None = None
    labels: dict[str, str] | None = None
    taints: list[Taint] | None = None
    cordoned: bool | None = None


class Configure(Step, tag="configure"):
    configuration: Queues


class Restart(Step, tag="restart"):
    """Kills the scheduler and starts it again."""
