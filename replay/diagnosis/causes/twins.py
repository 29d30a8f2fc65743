"""A life beside the most similar one that went well, with the point where they part."""

from difflib import SequenceMatcher
from itertools import zip_longest

from ykreplay.replay.diagnosis.causes.life import Life, LifeStep
from ykreplay.replay.diagnosis.findings import Link, Twin, TwinRow

_MAX_ROWS = 40
_MAX_STEPS = 400
_BEFORE_PARTING = 25  # rows


def nearest_twin(life: Life, healthy: list[Life]) -> Life | None:
    """The one with most steps in common, and then with the same application, size and queue."""
    own = {step.trait for step in life.steps if step.trait.rank != "incidental"}

    def likeness(other: Life) -> tuple[int, ...]:
        traits = {step.trait for step in other.steps if step.trait.rank != "incidental"}
        unusual = sum(trait.rank == "notable" for trait in traits - own)
        same = (other.family is life.family, other.size == life.size, other.queue == life.queue)
        return len(own & traits), -unusual, *same

    return max((other for other in healthy if _has_same_role(life, other)), key=likeness, default=None)


def _has_same_role(life: Life, other: Life) -> bool:
    """A placeholder and a real pod take other steps by design."""
    return bool(life.pod and life.pod.placeholder) == bool(other.pod and other.pod.placeholder)


def side_by_side(life: Life, twin: Life, trigger: LifeStep | None = None) -> Twin:
    """They part at the trigger or, if none is known, at the first step that only one of them takes."""
    left, right = _shown(life, trigger), _shown(twin, None)
    pairs = _aligned(left, right)
    parting = _parting(pairs, left, right, trigger)
    start = max(0, min((parting or 0) - _BEFORE_PARTING, len(pairs) - _MAX_ROWS))
    taken = {step.trait for step in life.steps}
    rows = [
        TwinRow(
            subject=_link(own, life),
            twin=_link(other, twin),
            parts=index == parting,
            missing=other is not None and other.trait not in taken,
        )
        for index, (own, other) in enumerate(pairs)
    ]
    return Twin(key=life.key, subject=life.name, twin=twin.name, rows=rows[start : start + _MAX_ROWS])


def _link(step: LifeStep | None, life: Life) -> Link | None:
    return step.link(life.name) if step else None


def _shown(life: Life, trigger: LifeStep | None) -> list[LifeStep]:
    steps = [step for step in life.steps if step.trait.rank != "incidental" and not _stands_for(step, trigger)]
    if trigger:
        steps.append(trigger)
    return sorted(steps, key=lambda step: (step.seq, step.line))[-_MAX_STEPS:]


def _stands_for(step: LifeStep, trigger: LifeStep | None) -> bool:
    return trigger is not None and (step.seq, step.line) == (trigger.seq, trigger.line)


def _aligned(left: list[LifeStep], right: list[LifeStep]) -> list[tuple[LifeStep | None, LifeStep | None]]:
    matcher = SequenceMatcher(a=[step.trait for step in left], b=[step.trait for step in right], autojunk=False)
    pairs: list[tuple[LifeStep | None, LifeStep | None]] = []
    for _, left_start, left_end, right_start, right_end in matcher.get_opcodes():
        pairs += zip_longest(left[left_start:left_end], right[right_start:right_end])
    return pairs


def _parting(
    pairs: list[tuple[LifeStep | None, LifeStep | None]],
    left: list[LifeStep],
    right: list[LifeStep],
    trigger: LifeStep | None,
) -> int | None:
    """The shim and the core write side by side, so steps in another order are no parting."""
    if trigger:
        return next((index for index, (own, _) in enumerate(pairs) if own is trigger), None)
    common = {step.trait for step in left} & {step.trait for step in right}
    for index, pair in enumerate(pairs):
        if any(step and step.trait not in common for step in pair):
            return index
    return None
