"""The pod templates that the Spark and Ray operators build, with the task groups that they derive if asked to."""

import json
import re
from contextlib import suppress
from typing import Any

from ykreplay.eventstore.ingest.lined_yaml import Lined, line_of
from ykreplay.eventstore.ingest.manifests.templates import GROUP_NAME, PREFIX, SPARK_OVERHEAD, TASK_GROUPS
from ykreplay.eventstore.ingest.objects.fields import Fields
from ykreplay.eventstore.model.resources import to_quantities, total

Written = list[tuple[str, Fields]]  # each role's template

_JAVA_SIZE = re.compile(r"(\d{1,18})([kmgtp]?)(i?b?)")
_LEAST_OVERHEAD_MIB = 384
_PLACEMENT = ("nodeSelector", "tolerations", "affinity")


def _joined(*maps: dict[str, Any], line: int = 0) -> Lined:
    """Later maps win, and each key keeps its line."""
    joined = Lined(line)
    for source in maps:
        joined.update(source)
        joined.lines |= {key: line_of(source, key) or line for key in source}
        joined.styles |= {key: getattr(source, "styles", {}).get(key, "") for key in source}
    return joined


def spark_templates(spec: Fields) -> tuple[Written, bool]:
    driver, executor = (_spark_template(spec, role) for role in ("driver", "executor"))
    written = [("driver", driver), ("executor", executor)]
    if spec.text("batchScheduler") != "yunikorn":
        return written, False
    dynamic = spec.child("dynamicAllocation")
    counts = (
        spec.child("executor").number("instances"),
        dynamic.number("initialExecutors"),
        dynamic.number("minExecutors"),
    )
    executors = max(count or 0 for count in (counts if dynamic.flag("enabled") else counts[:1]))
    # The operator's task groups count the CPU and memory of Spark's own container, and nothing else.
    own = [role.child("spec").children("containers")[0].child("resources").labels("requests") for _, role in written]
    members = [("spark-driver", 1, own[0], driver), ("spark-executor", executors, own[1], executor)]
    _generate(
        members, {"queue": spec.child("batchSchedulerOptions").text("queue")}, line_of(spec.raw, "batchScheduler")
    )
    return written, True


def _spark_template(spec: Fields, role: str) -> Fields:
    own, conf, line = spec.child(role), spec.child("sparkConf"), line_of(spec.raw, role)
    metadata, base = own.child("template").child("metadata"), own.child("template").child("spec")

    def configured(prefix: str) -> Lined:
        found = Lined(line)
        for key in filter(lambda key: key.startswith(prefix), conf.raw):
            name = key.removeprefix(prefix)
            found[name], found.lines[name] = conf.raw[key], line_of(conf.raw, key)
        return found

    def merged(key: str, *others: dict[str, Any]) -> Lined:
        return _joined(*others, own.child(key).raw, line=line)

    cpu = own.text("coreRequest") or conf.text(f"spark.kubernetes.{role}.request.cores")
    requests = {"cpu": cpu or own.text("cores") or conf.text(f"spark.{role}.cores") or "1"}
    if memory := _spark_memory_mib(spec, role):
        requests["memory"] = f"{memory}Mi"
    gpu = own.child("gpu")
    limits = {gpu.text("name"): gpu.text("quantity")} if gpu.has("name") else {}
    main = _joined({"resources": {"requests": requests, "limits": limits}}, line=line_of(own.raw, "memory") or line)
    others = base.children("containers")[1:] + own.children("sidecars")
    pod = _joined(base.raw, own.raw, line=line)
    pod["containers"] = [main, *(container.raw for container in others)]
    selectors = configured("spark.kubernetes.node.selector."), configured(f"spark.kubernetes.{role}.node.selector.")
    pod["nodeSelector"] = merged(
        "nodeSelector", base.child("nodeSelector").raw, *selectors, spec.child("nodeSelector").raw
    )
    tags = {
        f"{kind}s": merged(f"{kind}s", metadata.child(f"{kind}s").raw, configured(f"spark.kubernetes.{role}.{kind}."))
        for kind in ("label", "annotation")
    }
    return spec.wrap(_joined({"metadata": tags, "spec": pod, SPARK_OVERHEAD: True}, line=line))


def _spark_memory_mib(spec: Fields, role: str) -> int | None:
    own, conf = spec.child(role), spec.child("sparkConf")

    def size(field: str, key: str, default: str = "", bare: str = "m") -> int:
        if not (text := (own.text(field) or conf.text(key) or default).strip().lower()):
            return 0
        if not (match := _JAVA_SIZE.fullmatch(text)):
            own.complain(field or key, text)
            raise ValueError(text)
        return int(match[1]) << 10 * "bkmgtp".index(match[2] or ("b" if match[3] else bare)) >> 20

    factor = conf.text(f"spark.{role}.memoryOverheadFactor") or spec.text("memoryOverheadFactor")
    factor = factor or conf.text("spark.kubernetes.memoryOverheadFactor")
    with suppress(ValueError, OverflowError):
        heap = size("memory", f"spark.{role}.memory", "1g")
        share = float(factor or (0.4 if spec.text("type") in ("Python", "R") else 0.1))
        least = size("", f"spark.{role}.minMemoryOverhead") or _LEAST_OVERHEAD_MIB
        memory = heap + (size("memoryOverhead", f"spark.{role}.memoryOverhead") or max(int(heap * share), least))
        if role == "executor" and spec.text("type") == "Python":
            memory += size("", "spark.executor.pyspark.memory")
        if role == "executor" and conf.flag("spark.memory.offHeap.enabled"):
            memory += size("", "spark.memory.offHeap.size", bare="b")
        return memory
    return None


def ray_templates(metadata: Fields, spec: Fields) -> tuple[Written, bool]:
    roles = [("headgroup", 1, spec.child("headGroupSpec"))] + [
        (group.text("groupName"), (group.number("minReplicas") or 0) * (group.number("numOfHosts") or 1), group)
        for group in spec.children("workerGroupSpecs")
    ]
    roles = [(name, count, role.child("template")) for name, count, role in roles if role.child("template")]
    labels = metadata.child("labels")
    generated = "ray.io/gang-scheduling-enabled" in labels.raw
    if generated and roles:
        members = [(name, count, _ray_minimum(template), template) for name, count, template in roles]
        tags = {"queue": labels.text(f"{PREFIX}queue"), "applicationId": labels.text(f"{PREFIX}app-id")}
        _generate(members, tags, line_of(labels.raw, "ray.io/gang-scheduling-enabled"))
    return [(name, template) for name, _, template in roles], generated


def _ray_minimum(template: Fields) -> dict[str, str]:
    """KubeRay adds up the containers, and leaves init containers out."""
    sections = (container.child("resources") for container in template.child("spec").children("containers"))
    sizes = (resources.quantities("limits") | resources.quantities("requests") for resources in sections)
    return to_quantities(total(*sizes))


def _generate(members: list[tuple[str, int, dict[str, str], Fields]], labels: dict[str, str], line: int) -> None:
    """Annotates the templates as the operator would. A group with no members is left out."""
    groups = [
        {"name": name, "minMember": count, "minResource": resource}
        | {key: template.child("spec").raw.get(key) for key in _PLACEMENT}
        for name, count, resource, template in members
        if count > 0
    ]
    for index, (name, count, _, template) in enumerate(members):
        metadata = template.child("metadata")
        annotations = {GROUP_NAME: name if count > 0 else None, TASK_GROUPS: None if index else json.dumps(groups)}
        template.raw["metadata"] = {
            "labels": _joined(metadata.child("labels").raw, {k: v for k, v in labels.items() if v}, line=line),
            "annotations": _joined(metadata.child("annotations").raw, annotations, line=line),
        }
