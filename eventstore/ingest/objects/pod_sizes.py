"""A pod's size as the shim computes it, which has changed in most releases."""

from itertools import groupby

from ykreplay.eventstore.ingest.objects.fields import Fields
from ykreplay.eventstore.model import releases
from ykreplay.eventstore.model.observations import ReleaseSize
from ykreplay.eventstore.model.resources import Resource, total


def pod_sizes(spec: Fields, status: Fields, release: str | None) -> tuple[Resource, list[ReleaseSize]]:
    """The size in this release. With none given, that in the newest, and the releases that differ from it."""
    if size := _plain_size(spec, status):
        return size, []
    size = pod_size(spec, status, release)
    if release:
        return size, []
    others = []
    for other, alike in groupby(releases.RELEASES, lambda one: pod_size(spec, status, one)):
        if other != size:
            span = list(alike)
            others.append(ReleaseSize(span[0], span[-1], other))
    return size, others


def _plain_size(spec: Fields, status: Fields) -> Resource | None:
    """The sum of the containers, if all releases are sure to agree on it, as they do for most pods."""
    if spec.has("overhead") or spec.has("initContainers") or spec.child("resources"):
        return None
    asked = [(container.text("name"), _requests(container)) for container in spec.children("containers")]
    for reported in status.children("containerStatuses"):
        wanted = dict(asked).get(reported.text("name"))
        if reported.has("resources") and _requests(reported) != wanted:
            return None
        if reported.quantities("allocatedResources") not in ({}, wanted):
            return None
    size = total({"pods": 1}, *(requests for _, requests in asked))
    return size if "vcore" in size or "memory" in size or len(size) == 1 else None


def pod_size(spec: Fields, status: Fields, release: str | None) -> Resource:
    containers, initial = spec.children("containers"), spec.children("initContainers")
    if releases.BEST_EFFORT_IS_FREE.covers(release) and _is_best_effort(containers + initial):
        return {"pods": 1}
    statuses = {c.text("name"): c for c in status.children("containerStatuses")}
    size = total({"pods": 1}, *(_container(c, statuses.get(c.text("name")), status, release) for c in containers))
    if initial:
        size = _with_init_containers(size, initial, status, release)
    if spec.has("resources") and releases.POD_LEVEL_REQUESTS.covers(release):
        size |= _requests(spec)
    return total(size, spec.quantities("overhead"))


def _with_init_containers(size: Resource, initial: list[Fields], status: Fields, release: str | None) -> Resource:
    reported = status.children("initContainerStatuses") if releases.SIZE_FROM_STATUS.covers(release) else []
    statuses = {c.text("name"): c for c in reported}
    sidecars: Resource = {}
    peak: Resource = {}
    for container in initial:
        own, before = _container(container, statuses.get(container.text("name")), status, release), sidecars
        if container.text("restartPolicy") == "Always" and releases.SIDECARS.covers(release):
            sidecars = total(sidecars, own)
        peak = _largest(peak, total(own, sidecars if releases.SIDECARS_PEAK_TWICE.covers(release) else before))
    return _largest(total(size, sidecars), peak)


def _container(container: Fields, reported: Fields | None, status: Fields, release: str | None) -> Resource:
    asked = _requests(container)
    if reported is None:
        return asked
    allocated = reported.quantities("allocatedResources")
    if releases.SIZE_FROM_STATUS.covers(release):
        if reported.has("resources") and _is_infeasible(status):
            return _requests(reported)
        return _largest(asked, allocated, _requests(reported))
    if allocated and releases.SIZE_FROM_ALLOCATED.covers(release):
        return _largest(asked, allocated) if status.text("resize") == "Proposed" else allocated
    return asked


def _requests(holder: Fields) -> Resource:
    return holder.child("resources").quantities("requests")


def _is_infeasible(status: Fields) -> bool:
    return status.text("resize") == "Infeasible" or any(
        (condition.text("type"), condition.text("reason")) == ("PodResizePending", "Infeasible")
        for condition in status.children("conditions")
    )


def _is_best_effort(containers: list[Fields]) -> bool:
    sizes = (container.child("resources").quantities(key) for container in containers for key in ("requests", "limits"))
    return not any(size.get("vcore") or size.get("memory") for size in sizes)


def _largest(*resources: Resource) -> Resource:
    return {name: max(other.get(name, 0) for other in resources) for resource in resources for name in resource}
