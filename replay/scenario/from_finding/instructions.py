"""A finding's scenario as plain manifests with numbered steps, for someone with kind and no ykreplay."""

import json
import shlex

import yaml
from msgspec.structs import replace

from ykreplay.eventstore.model.resources import format_resource, to_quantities
from ykreplay.replay.scenario.format import manifests
from ykreplay.replay.scenario.format import steps as s
from ykreplay.replay.scenario.format.manifests import FINALIZER, NAMESPACE, Object
from ykreplay.replay.scenario.format.spelling import write_duration
from ykreplay.replay.scenario.format.wording import expected_in_words, step_in_words
from ykreplay.replay.scenario.format.workload import ApplicationSpec, NodeSpec, PodSpec, Scenario, kubernetes_name

_SCALE = f"kubectl -n {NAMESPACE} scale deployment yunikorn-scheduler --replicas="
_OPERATIONS = {"bind": ("CREATE", "pods/binding"), "delete": ("DELETE", "pods"), "update": ("UPDATE", "pods/status")}
_IN_THE_LOG = {
    "is seen": "task added",
    "is asked for": "ask added successfully to application",
    "is recovered": "added existing allocation, or up to 1.5: recovered allocation",
    "reserves a node": "allocation ask is reserved",
    "is dropped": "Task state transition",
    "is forgotten": "task removed",
    "is accepted": "Added application to partition",
    "proceeds": "app has taskGroups defined, or: Skip the reservation stage",
    "times out": "Placeholder timeout",
    "completes": "Application state transition",
    "fails": "Application state transition",
}


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, "|" if "\n" in data else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def format_manifests(scenario: Scenario, file: str) -> str:
    """Writes the steps and their objects as one `file`, from which the commands pick by a step's label."""
    guide = _Guide(scenario, file)
    guide.set_up()
    for step in scenario.steps:
        guide.number += 1
        commands = guide.commands(step)
        if message := _IN_THE_LOG.get(step.when.happening or ""):
            commands.insert(0, f"# Wait for this in the log: {message}")
        guide.say(step_in_words(step), commands)
    guide.number += 1
    within = scenario.expects and scenario.expects.within
    guide.say(
        f"expect {expected_in_words(scenario.expects)}" + (f" within {write_duration(within)}" if within else ""), []
    )
    lines = [
        f"Steps to reproduce a finding on YuniKorn {scenario.release or ''}".rstrip()
        + ", in a kind cluster of its own.",
        *guide.lines,
    ]
    comments = "".join(f"# {''.join(c if c.isprintable() else ' ' for c in line)}".rstrip() + "\n" for line in lines)
    return comments + yaml.dump_all(guide.objects, Dumper=_Dumper, explicit_start=True, sort_keys=False, width=2**30)


class _Guide:
    def __init__(self, scenario: Scenario, file: str) -> None:
        self.number, self.lines, self.objects = 1, list[str](), list[Object]()
        self._scenario, self._file = scenario, file
        self._nodes = {node.name: node for node in scenario.nodes}
        self._workers = {
            name: f"kind-worker{number if number > 1 else ''}" for number, name in enumerate(self._nodes, 1)
        }
        self._pods: dict[str, tuple[PodSpec, ApplicationSpec | None]] = {
            pod.name: (pod, None) for pod in scenario.foreign_pods
        }
        self._pods |= {pod.name: (pod, home) for home in scenario.applications for pod in home.pods}

    def say(self, sentence: str, commands: list[str]) -> None:
        self.lines += [
            "",
            f"{self.number}. {sentence[:1].upper()}{sentence[1:]}.",
            *(f"     {line}" for line in commands),
        ]

    def _apply(self, *objects: Object) -> list[str]:
        for manifest in objects:
            manifest["metadata"]["labels"] = {"step": str(self.number)}
        self.objects += objects
        return [shlex.join(["kubectl", "apply", "-f", self._file, "-l", f"step={self.number}"])]

    def set_up(self) -> None:
        scenario = self._scenario
        created = {step.pod for step in scenario.steps if isinstance(step, s.CreatePod)}
        absent = s.nodes_brought_by(scenario.steps)
        there = [self._pod(name) for name in self._pods if name not in created]
        self.say(
            f"start kind with {len(self._nodes)} worker(s), and YuniKorn in the namespace {NAMESPACE}",
            [
                f"# {self._workers[node.name]} stands for {node.name}: {format_resource(node.capacity)}"
                for node in scenario.nodes
            ]
            + ["# Where a node must be full, cut its CPU and memory to that with the kubelet's systemReserved."],
        )
        self.number += 1
        commands = self._apply(*manifests.groundwork(scenario), *there)
        for node in scenario.nodes:
            commands += self._describe(NodeSpec(node.name, {}), node)
            if node.name in absent:
                commands += self.commands(s.RemoveNode(node.name))
        if s.starts_late(scenario.steps):
            commands += self.commands(s.StopScheduler())
        self.say("create what must exist before the first step", commands)

    def _pod(self, name: str) -> Object:
        pod, home = self._pods[name]
        here = replace(
            pod, node=self._workers.get(pod.node or ""), required_node=self._workers.get(pod.required_node or "")
        )
        manifest = manifests.pod_object(here, home)
        if not pod.required_node:
            return manifest
        # Kubernetes would collect a pod whose DaemonSet does not exist.
        metadata, tag = manifest["metadata"], {"daemon": manifest["metadata"]["name"]}
        del metadata["ownerReferences"], manifest["spec"]["restartPolicy"]
        template = {
            "metadata": {"labels": tag, "annotations": metadata.pop("annotations", {})},
            "spec": manifest["spec"],
        }
        spec = {"selector": {"matchLabels": tag}, "template": template}
        return {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": metadata, "spec": spec}

    def _describe(self, old: NodeSpec, new: NodeSpec) -> list[str]:
        """The commands that change a node. CPU and memory are left out, as a kubelet would undo that."""
        own = [{name: amount for name, amount in node.capacity.items() if "/" in name} for node in (old, new)]
        old = replace(old, capacity=own[0])
        _, *patches = manifests.node_patches(old, s.ChangeNode(new.name, own[1], new.labels, new.taints, new.cordoned))
        command = ["kubectl", "patch", "node", self._workers[new.name], "--type=merge"]
        parts = ((), ("--subresource=status",))
        return [
            shlex.join([*command, *part, "-p", json.dumps(patch)])
            for part, patch in zip(parts, patches, strict=True)
            if patch
        ]

    def _on_pods(self, subject: str, verb: str, *arguments: str, watch: bool = False) -> str:
        parsed = s.read_subject(subject)
        if parsed.kind == "pod":
            namespace, name = kubernetes_name(subject)
            kind = "daemonset" if self._pods[subject][0].required_node else "pod"
            return shlex.join(["kubectl", "-n", namespace, verb, f"{kind}/{name}", *arguments])
        home = next(home for home in self._scenario.applications if home.name == parsed.name)
        kubectl = ["kubectl", "-n", kubernetes_name(home.pods[0].name)[0]]
        listing, choosing = [*kubectl, "get", "pods", "-o", "name"], ["grep", "--line-buffered"]
        if watch:
            listing.append("--watch")
        if parsed.number:
            choosing.append(f"-m{parsed.number}")
        acting = ["xargs", "-I{}", *kubectl, verb, "{}", *arguments]
        pipeline = " | ".join(map(shlex.join, [listing, [*choosing, "-F", f"/{_prefix(parsed)}"], acting]))
        return f"{pipeline} &" if watch else pipeline

    def commands(self, step: s.ScenarioStep) -> list[str]:
        match step:
            case s.CreatePod():
                return self._apply(self._pod(step.pod))
            case s.Configure():
                return self._apply(manifests.config_map(step.configuration))
            case s.BindPod():
                namespace, name = kubernetes_name(step.pod)
                binding = manifests.binding(name, self._workers[step.node])
                create = ["kubectl", "-n", namespace, "create", "-f", "-"]
                return [f"echo {shlex.quote(json.dumps(binding))} | {shlex.join(create)}"]
            case s.FinishPod() | s.DeletePod(cascade=False):
                return [self._on_pods(step.pod, "delete", "--now", "--cascade=orphan", "--wait=false")]
            case s.DeletePod():
                return [self._on_pods(step.pod, "delete", "--now", "--wait=false")]
            case s.Hold():
                return [self._on_pods(step.pod, "patch", *_finalizers([FINALIZER]), watch=True)]
            case s.LetGo():
                return ["kill %%", self._on_pods(step.pod, "patch", *_finalizers(None))]
            case s.FailCall():
                remark = "# From Kubernetes 1.30. It refuses every such call, with another status, until it is deleted."
                return [remark, *self._apply(*_refusal(step, f"step-{self.number}"))]
            case s.AddNode():
                node = self._nodes[step.node]
                return [f"docker start {self._workers[step.node]}", *self._describe(NodeSpec(node.name, {}), node)]
            case s.RemoveNode():
                return [f"docker stop {self._workers[step.node]}", f"kubectl delete node {self._workers[step.node]}"]
            case s.ChangeNode():
                old = self._nodes[step.node]
                new = self._nodes[step.node] = manifests.node_patches(old, step)[0]
                return self._describe(old, new) or [f"# Set its systemReserved to leave {to_quantities(new.capacity)}."]
            case s.StopScheduler():
                return [f"{_SCALE}0"]
            case s.StartScheduler():
                return [f"{_SCALE}1"]
            case s.RestartScheduler():
                return [f"{_SCALE}0", f"{_SCALE}1"]
        return []


def _prefix(placeholders: s.Subject) -> str:
    """How the names of the placeholders begin, from 1.4.0."""
    return f"tg-{placeholders.name[:28]}-{(placeholders.group or '')[:20]}"


def _finalizers(names: list[str] | None) -> list[str]:
    return ["--type=merge", "-p", json.dumps({"metadata": {"finalizers": names}})]


def _refusal(step: s.FailCall, name: str) -> list[Object]:
    subject, (operation, resource) = s.read_subject(step.pod), _OPERATIONS[step.call]
    if subject.kind == "pod":
        allowed = f"request.name != {json.dumps(kubernetes_name(step.pod)[1])}"
    else:
        allowed = f"!request.name.startsWith({json.dumps(_prefix(subject))})"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": [operation], "resources": [resource]}
    specs = {
        "ValidatingAdmissionPolicy": {
            "matchConstraints": {"resourceRules": [rule]},
            "validations": [{"expression": allowed}],
        },
        "ValidatingAdmissionPolicyBinding": {"policyName": name, "validationActions": ["Deny"]},
    }
    heading = {"apiVersion": "admissionregistration.k8s.io/v1"}
    return [heading | {"kind": kind, "metadata": {"name": name}, "spec": spec} for kind, spec in specs.items()]
