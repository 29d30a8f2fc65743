"""Every trait of a life: its own steps, what happened around it, and its properties."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import takewhile
from operator import attrgetter

from msgspec.structs import replace

from ykreplay.eventstore.model.observations import PodInfo
from ykreplay.eventstore.model.resources import format_resource
from ykreplay.replay.diagnosis.causes.life import Life, LifeStep, Rank, Trait
from ykreplay.replay.diagnosis.causes.lives import Lives
from ykreplay.replay.diagnosis.causes.steps import ends_as

Traits = dict[Trait, list[LifeStep]]  # a property has no steps

ORDINARY_RESOURCES = ("vcore", "memory", "pods")
_MAX_AROUND = 50  # steps of an application or node during one pod's life

_position = attrgetter("seq")


class TraitFinder:
    def __init__(self, lives: Lives) -> None:
        self.lives = lives
        self._notable: dict[Life, list[LifeStep]] = {}
        self._known: dict[Life, Traits] = {}

    def of(self, life: Life) -> Traits:
        if life not in self._known:
            traits = self._known[life] = _with_repeats(life.steps)
            for step in self._around(life):
                traits.setdefault(step.trait, []).append(step)
            for trait in _properties(life):
                traits.setdefault(trait, [])
        return self._known[life]

    def _notable_steps(self, life: Life) -> list[LifeStep]:
        if life not in self._notable:
            self._notable[life] = [step for step in life.steps if step.trait.rank == "notable"]
        return self._notable[life]

    def _around(self, life: Life) -> Iterator[LifeStep]:
        """What happened to those that it is tied to, as steps of its own."""
        yield from _during(life, self.lives.reloads)
        if life.application:
            yield from _as_own("the application of {}", _during(life, self._notable_steps(life.application)))
        if life.partner:
            tie = "the real pod of {}" if life.pod and life.pod.placeholder else "the placeholder of {}"
            own = {step.seq for step in life.steps}
            yield from _as_own(tie, (step for step in self._notable_steps(life.partner) if step.seq not in own))
        if life.kind != "node" and life.node and life.steps:
            node = self.lives.find(life.node, life.steps[-1].seq)
            if node and (life.was_in("node") or life.was_in("occupied")):
                # Its removal is a step of the pod's own.
                changes = [step for step in _during(life, self._notable_steps(node)) if step.books]
                yield from _as_own("the node of {}", changes, node.key)
        for pod in life.pods:
            yield from _as_own("a pod of {}", self._notable_steps(pod), pod.name)


def is_known(trait: Trait, life: Life) -> bool:
    """Whether the evidence would show that the life has that trait."""
    return not trait.listed or bool(life.info and life.info.complete)


def _with_repeats(steps: list[LifeStep]) -> Traits:
    """A step that is taken once more is also a trait of its own."""
    traits: Traits = {}
    for step in steps:
        if step.trait in traits:
            again = _again(step.trait)
            traits.setdefault(again, []).append(replace(step, trait=again))
        traits.setdefault(step.trait, []).append(step)
    return traits


@lru_cache(maxsize=4000)
def _again(trait: Trait) -> Trait:
    before, comma, reason = (trait.words, "", "") if trait.is_message else trait.words.partition(", ")
    rank: Rank = "incidental" if trait.rank == "incidental" else "notable"
    return Trait(f"{before} again{comma}{reason}", rank, repeats=trait)


def _during(life: Life, steps: list[LifeStep]) -> list[LifeStep]:
    if not life.steps:
        return []
    first = 0 if life.books_before else bisect_left(steps, life.steps[0].seq, key=_position)
    last = len(steps) if life.books else bisect_right(steps, life.steps[-1].seq, key=_position)
    return steps[first : min(last, first + _MAX_AROUND)]


def _as_own(tie: str, steps: Iterable[LifeStep], detail: str = "") -> Iterator[LifeStep]:
    for step in steps:
        yield replace(step, trait=_through(tie, step.trait), detail=step.detail or detail, amount=None)


@lru_cache(maxsize=4000)
def _through(tie: str, trait: Trait) -> Trait:
    """An application is its pods, so what they have is its own."""
    return Trait(
        trait.words.replace("the placeholder {}", "{}").replace("{}", tie, 1), is_borrowed=not tie.startswith("a pod")
    )


def _properties(life: Life) -> Iterator[Trait]:
    places = {"is in": life.queue, "belongs to": life.user, "is on": life.node if life.kind != "node" else None}
    for relation, place in places.items():
        if place:
            yield Trait(f"{{}} {relation} {place}", "incidental")
    if life.size:
        yield Trait(f"{{}} asks for {format_resource(life.size)}", "incidental")
        for name in life.size:
            if name not in ORDINARY_RESOURCES:
                yield Trait(f"{{}} asks for {name}")
    if life.pod and life.pod.placeholder:
        yield Trait("{} is a placeholder")
    if life.application and life.application.pods[0] is life and life.application.seen_from_start:
        yield Trait("{} is the first pod of its application", "incidental")
    if life.kind == "application" and any(pod.pod and pod.pod.placeholder for pod in life.pods):
        yield Trait("{} is a gang")
    if life.info:
        yield from _from_kubernetes(life.info)
    if life.info and life.application and _outranks_earlier_pod(life, life.info, life.application):
        yield Trait("{} has a higher priority than an earlier pod of its application", listed=True)
    for pod in life.pods[:_MAX_AROUND]:
        yield from (_through("a pod of {}", trait) for trait in _properties(pod) if trait.rank == "notable")


def _outranks_earlier_pod(life: Life, info: PodInfo, application: Life) -> bool:
    earlier = takewhile(lambda other: other is not life, application.pods[:_MAX_AROUND])
    return bool(info.priority) and any(
        other.info and (other.info.priority or 0) < (info.priority or 0) for other in earlier
    )


def _from_kubernetes(info: PodInfo) -> Iterator[Trait]:
    if not info.live:
        yield ends_as(info.phase)
    properties = {
        "has init containers": info.init_containers > 0,
        "has several init containers": info.init_containers > 1,
        "has several containers": info.containers > 1,
        "has a node selector or affinity": bool(info.selector or info.node_terms),
        "has pod affinity, spread or host ports": info.pod_rules,
        "has volume claims": bool(info.claims),
        "has a priority": bool(info.priority),
        "never preempts": info.preemption_policy == "Never",
        "has a scheduling gate": info.gated,
        "is being deleted": bool(info.deleted),
        f"is owned by a {info.controller}": info.controller is not None,
    }
    if info.complete:
        yield from (Trait(f"{{}} {words}", listed=True) for words, holds in properties.items() if holds)
        yield Trait(f"{{}} is in the namespace {info.name.partition('/')[0]}", "incidental", listed=True)
