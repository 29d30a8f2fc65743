"""What must hold across a scenario: names are unique, and what is named exists and can happen."""

from collections.abc import Collection, Iterator
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple, get_args

from ykreplay.eventstore.ingest.typed_yaml import KeyPath, Mistake, suggestion
from ykreplay.replay.scenario.format.steps import (
    ITSELF,
    OTHERS,
    BindPod,
    CreatePod,
    DelayCall,
    FailCall,
    ScenarioStep,
    ToApplication,
    Trigger,
    read_subject,
)
from ykreplay.replay.scenario.format.workload import ApplicationSpec, PodSpec, Scenario

MOST_MEMBERS = 100_000


class _Known(NamedTuple):
    pods: dict[str, KeyPath]
    applications: dict[str, ApplicationSpec]


def check(scenario: Scenario) -> None:
    """Raises Mistake at the first name, trigger or step that cannot be played."""
    pods = list(_pods(scenario))
    places = _unique("pod", [(place, pod.name) for place, pod, _ in pods])
    nodes = _unique("node", [(("nodes", index), node.name) for index, node in enumerate(scenario.nodes)])
    known = _Known(places, {application.name: application for application in scenario.applications})
    bound_later = {step.pod for step in scenario.steps if isinstance(step, BindPod)}
    for index, application in enumerate(scenario.applications):
        _check_gang(application, ("applications", index, "gang", "groups"))
    for place, pod, home in pods:
        if home is None and pod.node is None and pod.name not in bound_later:
            raise Mistake("a foreign pod needs a `node`", *place)
        _exists("node", pod.node, nodes, *place, "node")
        _exists("pod", pod.owner, places, *place, "owner")
        relatives = (OTHERS,) if home and len(home.pods) > 1 else ()
        _check_trigger(pod.arrives, known, relatives, *place, "arrives")
        _check_trigger(pod.ends, known, (ITSELF, *relatives), *place, "ends")
    for index, node in enumerate(scenario.nodes):
        _check_trigger(node.arrives, known, (), "nodes", index, "arrives")
        _check_trigger(node.ends, known, (), "nodes", index, "ends")
    for index, step in enumerate(scenario.steps):
        _check_trigger(step.when, known, (), "steps", index, "when")
        _check_step(step, known, "steps", index)
        _exists("node", getattr(step, "node", None), nodes, "steps", index, "node")
    _check_circles([pod for _, pod, _ in pods], places)


def _pods(scenario: Scenario) -> Iterator[tuple[KeyPath, PodSpec, ApplicationSpec | None]]:
    for index, pod in enumerate(scenario.foreign_pods):
        yield ("foreign_pods", index), pod, None
    for number, application in enumerate(scenario.applications):
        for index, pod in enumerate(application.pods):
            yield ("applications", number, "pods", index), pod, application


def _unique(what: str, named: list[tuple[KeyPath, str]]) -> dict[str, KeyPath]:
    places: dict[str, KeyPath] = {}
    for place, name in named:
        if name.split() != [name] or name == ITSELF:
            raise Mistake(f"{name!r} cannot be the name of a {what}", *place, "name")
        if places.setdefault(name, place) is not place:
            raise Mistake(f"there is already a {what} named {name}", *place, "name")
    return places


def _exists(what: str, name: str | None, known: Collection[str], *place: str | int) -> None:
    if name is not None and name not in known:
        raise Mistake(f"there is no {what} named {name}{suggestion(name, known)}", *place)


def _check_trigger(trigger: Trigger | None, known: _Known, words: tuple[str, ...], *place: str | int) -> None:
    if trigger is None:
        return
    for name in trigger.pods:
        if name not in (ITSELF, OTHERS):
            _check_subject(name, known, *place)
        elif name not in words:
            raise Mistake(f"`{name}` means no pod here; give a pod's name", *place)
        if (trigger.happening in get_args(ToApplication)) != (read_subject(name).kind == "application"):
            raise Mistake(f"`{trigger.happening}` cannot be said of {name}", *place)


def _check_subject(text: str, known: _Known, *place: str | int) -> None:
    subject = read_subject(text)
    if subject.kind == "pod":
        _exists("pod", text, known.pods, *place)
        return
    _exists("application", subject.name, known.applications, *place)
    if subject.kind == "placeholders":
        if not (gang := known.applications[subject.name].gang):
            raise Mistake(f"{subject.name} is no gang, so it has no placeholders", *place)
        _exists("task group", subject.group, [group.name for group in gang.groups], *place)


def _check_step(step: ScenarioStep, known: _Known, *place: str | int) -> None:
    if (pod := getattr(step, "pod", None)) is None:
        return
    kind = read_subject(pod).kind
    if kind == "application" or (kind != "pod" and isinstance(step, CreatePod | BindPod)):
        raise Mistake("this step takes the name of a pod", *place, "pod")
    _check_subject(pod, known, *place, "pod")
    if isinstance(step, FailCall) and not 400 <= step.status <= 599:
        raise Mistake("a refusal's status is from 400 to 599", *place, "status")
    if isinstance(step, FailCall | DelayCall) and step.times < 1:
        raise Mistake("it must be at least 1", *place, "times")


def _check_gang(application: ApplicationSpec, place: KeyPath) -> None:
    groups = application.task_groups
    _unique("task group", [((*place, index), group.name) for index, group in enumerate(groups)])
    for index, group in enumerate(groups):
        if not 0 < group.members <= MOST_MEMBERS:
            raise Mistake(f"a task group has from 1 to {MOST_MEMBERS:,} members", *place, index, "members")


def _check_circles(pods: list[PodSpec], places: dict[str, KeyPath]) -> None:
    try:
        TopologicalSorter({pod.name: pod.arrives.pods for pod in pods if pod.arrives.pods}).prepare()
    except CycleError as error:
        circle = error.args[1]
        message = f"it can never arrive, as these wait for each other: {', '.join(circle[:-1][:10])}"
        raise Mistake(message, *places[circle[0]], "arrives") from None
