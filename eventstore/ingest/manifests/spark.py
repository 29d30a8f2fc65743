"""The pods that Spark makes, and the task groups that its operator derives for them. The two size them differently."""

import json
import re
from contextlib import suppress
from typing import Any

from ykreplay.eventstore.ingest.lined_yaml import Lined, line_of
from ykreplay.eventstore.ingest.manifests.operators import add_tags, task_group
from ykreplay.eventstore.ingest.manifests.templates import GROUP_NAME, TASK_GROUPS, Role, joined
from ykreplay.eventstore.ingest.objects.fields import Fields
from ykreplay.eventstore.model.workloads import GangFlaw

_JAVA_SIZE = re.compile(r"(\d{1,18})([kmgtp]?)(i?b?)")
_OPERATORS_SIZE = re.compile(r"(?i)\d+(?:[kmgtp]b?|b)")
_LEAST_OVERHEAD_MIB = 384
# Of all that sparkConf can say of a size, the operator reads only these.
_PYTHON_MEMORY, _OFF_HEAP, _OFF_HEAP_SIZE = _READ_BY_OPERATOR = (
    "spark.executor.pyspark.memory",
    "spark.memory.offHeap.enabled",
    "spark.memory.offHeap.size",
)


def spark_roles(spec: Fields) -> tuple[list[Role], bool]:
    """The driver and the executors of a SparkApplication, and whether the operator derives their task groups."""
    driver, executor = roles = [_role(spec, "driver"), _role(spec, "executor")]
    if spec.text("batchScheduler") != "yunikorn":
        return roles, False
    line, groups = line_of(spec.raw, "batchScheduler"), []
    for role, members in ((driver, 1), (executor, _initial_executors(spec))):
        add_tags(role, "labels", {"queue": spec.child("batchSchedulerOptions").text("queue")}, line)
        if members > 0:
            role.flaws += _unreadable_sizes(spec, role.name)
            groups.append(_derived_group(spec, role.name, members))
            add_tags(role, "annotations", {GROUP_NAME: groups[-1]["name"]}, line)
    if not (driver.flaws or executor.flaws):
        add_tags(driver, "annotations", {TASK_GROUPS: json.dumps(groups)}, line)
    return roles, True


def _initial_executors(spec: Fields) -> int:
    """As the operator counts them."""
    instances, dynamic = spec.child("executor").number("instances"), spec.child("dynamicAllocation")
    if dynamic.flag("enabled"):
        return max(instances or 0, dynamic.number("initialExecutors") or 0, dynamic.number("minExecutors") or 0)
    if instances is not None:
        return instances
    return 2 if spec.child("sparkConf").has("spark.executor.instances") else 1  # whatever number sparkConf has


def _unreadable_sizes(spec: Fields, role: str) -> list[GangFlaw]:
    own, conf = spec.child(role), spec.child("sparkConf")
    sizes = [(own, "memory"), (own, "memoryOverhead")]
    if role == "executor" and conf.flag(_OFF_HEAP):
        sizes.append((conf, _OFF_HEAP_SIZE))
    return [
        GangFlaw("operator-size", line_of(holder.raw, key), text=holder.text(key))
        for holder, key in sizes
        if holder.has(key) and not _OPERATORS_SIZE.fullmatch(holder.text(key))
    ]


def _derived_group(spec: Fields, role: str, members: int) -> dict[str, Any]:
    own, conf = spec.child(role), spec.child("sparkConf")
    seen = {key: conf.raw[key] for key in _READ_BY_OPERATOR if key in conf.raw}
    if conf.has(f"spark.{role}.memory"):
        seen[f"spark.{role}.memory"] = "0"  # that key only keeps the operator from assuming 1g
    resource = _requests(spec.wrap(spec.raw | {"sparkConf": seen}), role)
    selector = spec.labels("nodeSelector") | own.labels("nodeSelector")
    return task_group(f"spark-{role}", members, resource, own.raw | {"nodeSelector": selector})


def _role(spec: Fields, role: str) -> Role:
    own, conf = spec.child(role), spec.child("sparkConf")
    line = line_of(spec.raw, role)
    metadata, base = own.child("template").child("metadata"), own.child("template").child("spec")

    def configured(prefix: str) -> Lined:
        found = Lined(line)
        for key in conf.raw:
            if key.startswith(prefix):
                name = key.removeprefix(prefix)
                found[name], found.lines[name] = conf.raw[key], line_of(conf.raw, key)
        return found

    def merged(key: str, *others: dict[str, Any]) -> Lined:
        return joined(*others, own.child(key).raw, line=line)

    resources = {"requests": _requests(spec, role), "limits": _gpus(own, conf, role)}
    main = joined({"resources": resources}, line=_line_of_size(own, conf, role) or line)
    others = base.children("containers")[1:] + own.children("sidecars")
    pod = joined(base.raw, own.raw, line=line)
    pod["containers"] = [main, *(container.raw for container in others)]
    selectors = configured("spark.kubernetes.node.selector."), configured(f"spark.kubernetes.{role}.node.selector.")
    pod["nodeSelector"] = merged(
        "nodeSelector", base.child("nodeSelector").raw, *selectors, spec.child("nodeSelector").raw
    )
    if scheduler := conf.text(f"spark.kubernetes.{role}.scheduler.name") or conf.text(
        "spark.kubernetes.scheduler.name"
    ):
        pod.setdefault("schedulerName", scheduler)
    tags = {
        f"{kind}s": merged(f"{kind}s", metadata.child(f"{kind}s").raw, configured(f"spark.kubernetes.{role}.{kind}."))
        for kind in ("label", "annotation")
    }
    template = spec.wrap(joined({"metadata": tags, "spec": pod}, line=line))
    complete = f"spark.kubernetes.{role}.podTemplateFile" not in conf.raw
    return Role(role, template, ["Spark's memory overhead"], complete=complete)


def _line_of_size(own: Fields, conf: Fields, role: str) -> int:
    for key in ("memoryOverhead", "memory", "cores"):
        if f"spark.{role}.{key}" in conf.raw and key not in own.raw:
            return line_of(conf.raw, f"spark.{role}.{key}")
    return line_of(own.raw, "memory")


def _gpus(own: Fields, conf: Fields, role: str) -> dict[str, str]:
    gpu, prefix = own.child("gpu"), f"spark.{role}.resource.gpu"
    if gpu.has("name"):
        return {gpu.text("name"): gpu.text("quantity")}
    if conf.has(f"{prefix}.vendor") and conf.has(f"{prefix}.amount"):
        return {f"{conf.text(f'{prefix}.vendor')}/gpu": conf.text(f"{prefix}.amount")}
    return {}


def _requests(spec: Fields, role: str) -> dict[str, str]:
    """Those of Spark's own container."""
    own, conf = spec.child(role), spec.child("sparkConf")
    cpu = own.text("coreRequest") or conf.text(f"spark.kubernetes.{role}.request.cores")
    requests = {"cpu": cpu or own.text("cores") or conf.text(f"spark.{role}.cores") or "1"}
    if memory := _memory_mib(spec, role):
        requests["memory"] = f"{memory}Mi"
    return requests


def _memory_mib(spec: Fields, role: str) -> int | None:
    own, conf = spec.child(role), spec.child("sparkConf")

    def size(field: str, key: str, default: str = "", bare_unit: str = "m") -> int | None:
        text = (own.text(field) or conf.text(key) or default).strip().lower()
        if not text:
            return None
        if not (match := _JAVA_SIZE.fullmatch(text)):
            own.complain(field or key, text)
            raise ValueError(text)
        unit = match[2] or ("b" if match[3] else bare_unit)
        return int(int(match[1]) * 1024 ** "bkmgtp".index(unit) // 2**20)

    factor = conf.text(f"spark.{role}.memoryOverheadFactor") or spec.text("memoryOverheadFactor")
    factor = factor or conf.text("spark.kubernetes.memoryOverheadFactor")
    with suppress(ValueError, OverflowError):
        heap = size("memory", f"spark.{role}.memory", default="1g") or 0
        overhead = size("memoryOverhead", f"spark.{role}.memoryOverhead")
        if overhead is None:
            share = float(factor or (0.4 if spec.text("type") in ("Python", "R") else 0.1))
            overhead = max(int(heap * share), size("", f"spark.{role}.minMemoryOverhead") or _LEAST_OVERHEAD_MIB)
        memory = heap + overhead
        if role == "executor" and spec.text("type") == "Python":
            memory += size("", _PYTHON_MEMORY) or 0
        if role == "executor" and conf.flag(_OFF_HEAP):
            memory += size("", _OFF_HEAP_SIZE, bare_unit="b") or 0
        return memory
    return None
