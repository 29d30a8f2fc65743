"""Whether an application's pods can take the places that its task groups reserve."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ykreplay.eventstore.model.observations import Gang, PodInfo, Taint, TaskGroup
from ykreplay.eventstore.model.resources import Resource, to_quantities, total
from ykreplay.eventstore.model.workloads import GangFlaw, PodTemplate, Workload
from ykreplay.replay.scheduling.preflight.problems import Problem, amounts, quoted

_NO_GANG = ", so the pods are scheduled one by one, and not as a gang"
# For each flaw: the fact, its sequel and the remedy.
_FLAWS = {
    "not-text": (
        "the task groups of {who} are YAML",
        ", where Kubernetes takes only a string",
        "Put the JSON after `|-`.",
    ),
    "not-json": ("the task groups of {who} are not a JSON list of objects", _NO_GANG, "Check the commas and quotes."),
    "no-name": ("a task group of {who} has no name", _NO_GANG, "Add `name`."),
    "no-members": ("{group} has no minMember above zero", _NO_GANG, "Set it, or leave the group out."),
    "no-resource": ("{group} has no minResource", _NO_GANG, "Add `minResource`."),
    "wrong-type": ("{group} has a value of the wrong type", _NO_GANG, "minMember takes no quotes; labels need them."),
    "quantity": ("{group} has an amount that Kubernetes cannot read", _NO_GANG, "Write it like 500m, 2 or 4Gi."),
    "resource-name": (
        "{group} asks for a resource that Kubernetes does not know",
        ", so its placeholders cannot be created",
        "Use the names of a pod's requests: `cpu`, not `vcore`.",
    ),
    "repeated": ("{group} is defined twice", "", "Give each group a name of its own."),
    "misplaced": ("the task groups of {who} are on the object itself", _NO_GANG, "Move them to the pod template."),
    "parameters": (
        "{who} has a scheduling policy parameter that is not read: {text}",
        ", so the default applies",
        "There are two, with a space between them: `placeholderTimeoutInSeconds=60 gangSchedulingStyle=Hard`.",
    ),
    "no-replicas": (
        "KubeRay gives {group} a minMember of 0, from its minReplicas",
        f", and the shim then discards all task groups{_NO_GANG}",
        "Set minReplicas to 1 or more, or write the annotation yunikorn.apache.org/task-groups on the object itself.",
    ),
    "operator-size": (
        "the Spark operator cannot read the size {text} of {who}",
        ", so it does not submit the application",
        "Write a whole number with a unit, like 512m or 4g.",
    ),
}
_SPARK_REMEDY = (
    "The operator sizes task groups from the fields `cores`, `coreRequest`, `memory` and `memoryOverhead`. Move such"
    " settings there from sparkConf. For sidecars or GPUs, drop batchScheduler and write the task groups by hand."
)
_RAY_REMEDY = (
    "KubeRay counts only the containers that you list."
    " Write the annotation yunikorn.apache.org/task-groups on the object itself."
)
# Kubernetes gives these to every pod, placeholders too.
_GIVEN_TOLERATIONS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


@dataclass
class WrittenApplication:
    """The workloads that share an application id."""

    name: str
    workloads: list[Workload] = field(default_factory=list)

    @property
    def templates(self) -> list[PodTemplate]:
        return [template for workload in self.workloads for template in workload.templates]

    @property
    def leader(self) -> PodTemplate:
        """The template that defines the gang."""
        return next((template for template in self.templates if template.pod.gang), self.templates[0])

    @property
    def gang(self) -> Gang | None:
        return self.leader.pod.gang

    @property
    def reserved(self) -> Resource:
        groups = self.gang.task_groups if self.gang else []
        return total(*({name: amount * group.members for name, amount in group.resource.items()} for group in groups))


def applications(workloads: list[Workload]) -> list[WrittenApplication]:
    found: dict[object, WrittenApplication] = {}
    for index, workload in enumerate(workloads):
        named = next((template.pod.application for template in workload.templates if template.pod.application), None)
        found.setdefault(named or index, WrittenApplication(named or workload.name)).workloads.append(workload)
    return list(found.values())


def _who(template: PodTemplate) -> str:
    return template.pod.name.rpartition("/")[2]


def _definitions(application: WrittenApplication) -> dict[str, tuple[TaskGroup, int]]:
    leader, groups = application.leader, application.gang.task_groups if application.gang else []
    lines = leader.group_lines or [leader.line_of("gang")] * len(groups)
    return {group.group: (group, line) for group, line in zip(groups, lines, strict=True)}


def oversized(application: WrittenApplication, template: PodTemplate, release: str) -> Iterator[Problem]:
    """A pod that is larger than its placeholders in any resource. The core then releases them unused."""
    defined = _definitions(application)
    if template.pod.group not in defined:
        return
    group, line = defined[template.pod.group]
    size = template.pod.size([release]) or {}
    names = [name for name, amount in size.items() if amount > group.resource.get(name, 0)]
    if not names:
        return
    counting = f" (counting {' and '.join(template.additions)})" if template.additions else ""
    reserves = f"task group {group.group} reserves {amounts(group.resource, names)}"
    remedy = f"Raise the minResource of {group.group} to at least {_as_quantities(size, names)}."
    for workload in application.workloads:
        if workload.generated:
            remedy = _RAY_REMEDY if workload.controller.startswith("Ray") else _SPARK_REMEDY
    yield Problem(
        template.line_of("size"),
        f"{_who(template)} asks for {amounts(size, names)}",
        sequel=f"{counting}, but {reserves} for each pod, so no placeholder can be replaced",
        remedy=remedy,
        subjects=(application.name,),
        against=(line, reserves),
    )


def _as_quantities(size: Resource, names: list[str]) -> str:
    """These amounts as a manifest has them. They are exact, since a rounded one may be too small again."""
    quantities = to_quantities({name: size[name] for name in names})
    return ", ".join(f"{name}: {quantity}" for name, quantity in quantities.items())


def mismatches(application: WrittenApplication, template: PodTemplate) -> Iterator[Problem]:
    defined, subjects = _definitions(application), (application.name,)
    who, name = _who(template), template.pod.group
    yield from (_flaw(flaw, who, subjects) for flaw in template.flaws)
    if name and name in defined:
        if template.pod.complete:
            yield from _placement(template, *defined[name], subjects)
    elif name and defined:
        fact = f"{who} is in the task group {quoted(name)}"
        sequel = ", which is not defined, so it takes no placeholder's place"
        against = application.leader.line_of("gang"), f"the task groups are {', '.join(defined)}"
        yield Problem(
            template.line_of("group"), fact, f"Use one of {', '.join(defined)}.", subjects, against, sequel=sequel
        )


def unused(application: WrittenApplication) -> Iterator[Problem]:
    """Task groups with no pods, or the reverse. A lone pod may be a driver or an executor, and so is left alone."""
    templates, subjects = application.templates, (application.name,)
    if not all(template.pod.complete for template in templates):
        return
    members = [template for template in templates if template.pod.group]
    if application.gang and not members and any(workload.controller != "Pod" for workload in application.workloads):
        fact = f"no pod of {application.name} names a task group"
        sequel = ", so the placeholders stay until they time out"
        remedy = "Add the annotation yunikorn.apache.org/task-group-name."
        yield Problem(application.leader.line_of("gang"), fact, remedy, subjects, sequel=sequel)
    whole = application.workloads[0].templates
    member = next((template for template in whole if template.pod.group), None)
    if member and not application.gang and len(whole) > 1 and not any(template.flaws for template in templates):
        fact = f"{_who(member)} is in the task group {quoted(member.pod.group or '')}"
        remedy = "Add the annotation yunikorn.apache.org/task-groups."
        yield Problem(member.line_of("group"), fact, remedy, subjects, sequel=", but none is defined")


def _flaw(flaw: GangFlaw, who: str, subjects: tuple[str, ...]) -> Problem:
    fact, sequel, remedy = _FLAWS[flaw.problem]
    fact = fact.format(who=who, group=f"the task group {flaw.group} of {who}", text=quoted(flaw.text))
    return Problem(flaw.line, fact, remedy, subjects, sequel=sequel)


def _placement(template: PodTemplate, group: TaskGroup, line: int, subjects: tuple[str, ...]) -> Iterator[Problem]:
    """Where a pod and its placeholders may not go to the same nodes."""
    pod, placeholders = template.pod, f"the placeholders of {group.group}"
    tolerated = _tolerated(pod.tolerations, group.tolerations), _tolerated(group.tolerations, pod.tolerations)
    for noun, part, (own, reserved) in (
        ("node selector", "selector", (_selected(pod), _selected(group))),
        ("node affinity", "selector", (_terms(pod), _terms(group))),
        ("toleration", "tolerations", tolerated),
    ):
        if own == reserved:
            continue
        # A selector narrows where a pod may go, and a toleration widens it.
        if own - reserved:
            has, lacks, only = _who(template), placeholders, own - reserved
            pod_is_narrower = part == "selector"
        else:
            has, lacks, only = placeholders, "the pod", reserved - own
            pod_is_narrower = part == "tolerations"
        if pod_is_narrower:
            sequel = ", so room may be reserved where the pod cannot run"
        else:
            sequel = ", so the gang may wait while there is room that its pods could use"
        yield Problem(
            template.line_of(part),
            f"the {noun} {quoted(', '.join(sorted(only)))} is on {has} and not on {lacks}",
            sequel=sequel,
            remedy="Give the task group and the pod the same nodeSelector, affinity and tolerations.",
            subjects=subjects,
            against=(line, f"task group {group.group}"),
        )


def _selected(holder: PodInfo | TaskGroup) -> set[str]:
    return {f"{key}={value}" for key, value in holder.selector.items()}


def _terms(holder: PodInfo | TaskGroup) -> set[str]:
    return {
        " and ".join(sorted(f"{each.key} {each.operator} {','.join(sorted(each.values))}".strip() for each in term))
        for term in holder.node_terms
    }


def _tolerated(tolerations: list[Taint], others: list[Taint]) -> set[str]:
    """Those that the others have no counterpart for, however it is spelt."""
    return {
        "=".join(filter(None, (taint.key or "every taint", taint.value)))
        for taint in tolerations
        if taint.key not in _GIVEN_TOLERATIONS and not any(_overlap(taint, other) for other in others)
    }


def _overlap(one: Taint, other: Taint) -> bool:
    same_value = one.value == other.value or "Exists" in (one.operator, other.operator)
    return (
        other.key in ("", one.key) and same_value and (one.effect == other.effect or not (one.effect and other.effect))
    )
