"""Drops applications, steps, pods, nodes and queues, for as long as the scenario still gives its finding."""

import dataclasses
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from msgspec.structs import replace

from ykreplay.eventstore.ingest.typed_yaml import Mistake
from ykreplay.replay.minimise import minimise
from ykreplay.replay.scenario.format import steps as s
from ykreplay.replay.scenario.format.checks import check
from ykreplay.replay.scenario.format.editing import without_unused_queues
from ykreplay.replay.scenario.format.workload import ApplicationSpec, Expected, NodeSpec, PodSpec, Scenario
from ykreplay.replay.scenario.sandbox.programs import SandboxError
from ykreplay.replay.scenario.sandbox.reproducing import PlayOptions, reproduce
from ykreplay.replay.scenario.sandbox.verdict import Outcome

Part = TypeVar("Part")

_MANY_STEPS = 25


def shrink_by_running(
    scenario: Scenario, outcome: Outcome, settings: PlayOptions, keep: Callable[[Scenario], None]
) -> Scenario:
    """Shrinks a scenario by real runs. `keep` gets each smaller one, so an interruption loses nothing."""
    found = outcome.findings[outcome.matching[0] - 1]
    expected = scenario.expects or Expected(found.rule, found.pattern, function=found.crashed_in)
    quiet = dataclasses.replace(settings, then=None, output=None, progress=lambda _: None)

    def reproduces(candidate: Scenario) -> bool:
        result = False
        with suppress(SandboxError):
            result = reproduce(candidate, outcome.scheduler, quiet).reproduced
        size = f"pods: {len(list(candidate.pods()))}, steps: {len(candidate.steps)}"
        settings.progress(f"shrink ({size}): {'reproduced' if result else 'not reproduced'}")
        if result:
            keep(candidate)
        return result

    keep(least := shrink(replace(scenario, expects=expected), reproduces))
    return least


def shrink(scenario: Scenario, reproduces: Callable[[Scenario], bool]) -> Scenario:
    """Drops parts of a scenario while it still reproduces.

    `scenario` itself must reproduce. Each trial is a whole run, so what cannot succeed is not tried.
    """
    tried: list[tuple[Scenario, bool]] = []

    def passes(candidate: Scenario) -> bool:
        if (known := next((result for other, result in tried if other == candidate), None)) is None:
            known = _may_reproduce(candidate, scenario) and reproduces(candidate)
            tried.append((candidate, known))
        return known

    def least(whole: Scenario, parts: list[Part], having: Callable[[Scenario, list[Part]], Scenario]) -> Scenario:
        kept = minimise(parts, lambda some: passes(having(whole, some)))
        return having(whole, kept) if len(kept) < len(parts) else whole

    smaller = scenario
    if len(smaller.steps) > _MANY_STEPS:  # dropping these first makes every later run quicker
        smaller = least(smaller, smaller.steps, _with_steps)
    smaller = least(smaller, smaller.applications, _with_applications)
    smaller = least(smaller, smaller.steps, _with_steps)
    smaller = least(smaller, list(smaller.pods()), _with_pods)
    smaller = least(smaller, smaller.nodes, _with_nodes)
    bare = without_unused_queues(smaller)
    return bare if bare != smaller and passes(bare) else smaller


def _with_applications(scenario: Scenario, applications: list[ApplicationSpec]) -> Scenario:
    return _tidied(replace(scenario, applications=applications))


def _with_nodes(scenario: Scenario, nodes: list[NodeSpec]) -> Scenario:
    """The scenario with only these nodes. A foreign pod goes with its node."""
    names = {node.name for node in nodes}
    bound = {step.pod for step in scenario.steps if isinstance(step, s.BindPod) and step.node in names}
    foreign = [pod for pod in scenario.foreign_pods if pod.node in names or pod.name in bound]
    return _tidied(replace(scenario, nodes=nodes, foreign_pods=foreign))


def _with_pods(scenario: Scenario, pods: list[PodSpec]) -> Scenario:
    names = {pod.name for pod in pods}
    homes = [replace(home, pods=[pod for pod in home.pods if pod.name in names]) for home in scenario.applications]
    foreign = [pod for pod in scenario.foreign_pods if pod.name in names]
    return _tidied(replace(scenario, foreign_pods=foreign, applications=[home for home in homes if home.pods]))


def _with_steps(scenario: Scenario, steps: list[s.ScenarioStep]) -> Scenario:
    """The scenario with only these steps. A pod or node goes with the step that brings it."""
    dropped = [step for step in scenario.steps if not any(step is kept for kept in steps)]
    pods = {step.pod for step in dropped if isinstance(step, s.CreatePod)}
    nodes = s.nodes_brought_by(scenario.steps) - s.nodes_brought_by(steps)
    smaller = _with_pods(replace(scenario, steps=steps), [pod for pod in scenario.pods() if pod.name not in pods])
    return _with_nodes(smaller, [node for node in scenario.nodes if node.name not in nodes]) if nodes else smaller


def _names(scenario: Scenario) -> set[str]:
    pods, nodes = {pod.name for pod in scenario.pods()}, {node.name for node in scenario.nodes}
    return pods | nodes | {home.name for home in scenario.applications}


def _tidied(scenario: Scenario) -> Scenario:
    """The scenario without the steps and triggers that name what it lacks."""
    names = _names(scenario)

    def are_there(*subjects: str | None) -> bool:
        return all(s.read_subject(subject).name in names for subject in subjects if subject)

    steps = [
        step if are_there(*step.when.pods) else replace(step, when=s.START, patience=None)
        for step in scenario.steps
        if are_there(getattr(step, "pod", None), getattr(step, "node", None))
    ]
    return replace(scenario, steps=[step for step in steps if step != s.Wait()])


def _may_reproduce(candidate: Scenario, original: Scenario) -> bool:
    about = _names(original).intersection(original.expects.about if original.expects else ())
    with suppress(Mistake):
        check(candidate)
        return any(candidate.pods()) and about <= _names(candidate)
    return False
