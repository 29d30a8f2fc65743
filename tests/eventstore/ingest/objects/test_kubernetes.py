import json

import pytest

from ykreplay.eventstore.ingest.objects.fields import Fields
from ykreplay.eventstore.ingest.objects.kubernetes import read_node, read_pod
from ykreplay.eventstore.model import codec
from ykreplay.eventstore.model.events import PodsListed
from ykreplay.eventstore.model.observations import Gang, TaskGroup
from ykreplay.eventstore.model.times import SECOND
from ykreplay.eventstore.redaction.events import EventRedactor
from ykreplay.eventstore.redaction.pseudonyms import Pseudonyms
from ykreplay.eventstore.store.pieces import Tally

Y = "yunikorn.apache.org/"


def pod(release=None, **fields):
    return read_pod(Fields({"uid": "u", "name": "p", "schedulerName": "yunikorn"} | fields, Tally()), True, release)


def asks(cpu, **more):
    return {"name": "c", "resources": {"requests": {"cpu": cpu}}} | more


def resized(**status):
    granted = asks("1", allocatedResources={"cpu": "2"})
    return {"containers": [asks("3")], "status": {"containerStatuses": [granted]} | status}


SIDECAR = {"containers": [asks("100m")], "initContainers": [asks("500m", restartPolicy="Always")]}
INFEASIBLE = [{"type": "PodResizePending", "reason": "Infeasible"}]


@pytest.mark.parametrize(
    ("spec", "millicores"),
    [
        (SIDECAR, {"1.5.2": 500, "1.6.0": 1000, "1.8.0": 1000, "1.9.0": 600}),
        ({"containers": [asks("1")], "initContainers": [asks("2")], "overhead": {"cpu": "5m"}}, {"1.3.0": 2005}),
        ({"containers": [{"name": "c"}], "overhead": {"cpu": "5m"}}, {"1.4.0": None, "1.5.0": 5}),
        (resized(), {"1.4.0": 3000, "1.5.0": 2000, "1.6.3": 2000, "1.7.0": 3000}),
        (resized(resize="Proposed"), {"1.6.3": 3000}),
        (resized(resize="Infeasible"), {"1.6.3": 2000, "1.7.0": 1000}),
        (resized(conditions=INFEASIBLE), {"1.8.0": 1000}),
        ({"containers": [asks("1")], "resources": {"requests": {"cpu": "4"}}}, {"1.6.3": 1000, "1.7.0": 4000}),
    ],
)
def test_a_size_is_the_shim_s_whether_the_release_is_known_before_reading_or_after(spec, millicores):
    for release, expected in millicores.items():
        assert pod(release, **spec).resource.get("vcore") == pod(**spec).size([release]).get("vcore") == expected


def test_a_size_on_which_the_possible_releases_differ_is_unknown():
    assert pod(**SIDECAR).size(["1.8.0", "1.9.0"]) is None
    assert pod(containers=[asks("1")]).size([]) == {"pods": 1, "vcore": 1000}


@pytest.mark.parametrize("tags", [{}, {f"{Y}app-id": "a", f"{Y}ignore-application": "1"}])
@pytest.mark.parametrize(
    ("possible", "plugin_mode", "ours"),
    [(["1.3.0"], None, False), (["1.8.0"], True, False), (["1.8.0"], False, True), (["1.8.0"], None, None),
     (["1.9.0"], None, True), ([], False, None)],
)  # fmt: skip
def test_whose_an_unclaimed_pod_is_depends_on_the_scheduler(tags, possible, plugin_mode, ours):
    assert pod(annotations=tags).is_ours(possible, plugin_mode) is ours
    assert pod(labels={"applicationId": "a"}).is_ours(possible, plugin_mode) is True


def test_the_order_of_application_ids():
    labels = {f"{Y}app-id": "label", "applicationId": "old", "spark-app-selector": "spark"}
    tags = {"labels": labels, "annotations": {f"{Y}app-id": "note"}}
    found = [pod("1.5.2", **tags), pod("1.6.0", **tags), pod("1.5.2", labels=labels)]
    assert [one.application for one in found] == ["note", "label", "old"]
    assert pod(labels={"applicationId": "ns-uniqueautogen"}).application == "ns-u"


def test_a_gang_and_its_owner_are_read_and_redacted():
    annotations = {
        f"{Y}task-groups": json.dumps([{"name": "acme-w", "MinMember": 2, "minResource": {"cpu": 1}}]),
        f"{Y}schedulingPolicyParameters": "placeholderTimeoutInSeconds=20 gangSchedulingStyle=Hard",
        f"{Y}user.info": json.dumps({"user": "acme-ann", "groups": ["acme-dev"]}),
        f"{Y}queue": "root.acme",
        f"internal.{Y}placeholder": "true",
    }
    read = pod(annotations=annotations, priority=7, preemptionPolicy="Never", ownerReferences=[{"kind": "acmeJob"}])
    assert read.gang == Gang([TaskGroup("acme-w", 2, {"pods": 1, "vcore": 1000})], "Hard", 20 * SECOND)
    assert (read.user, read.user_groups, read.queue) == ("acme-ann", ["acme-dev"], "root.acme")
    assert (read.placeholder, read.priority, read.preemption_policy, read.controller) == (True, 7, "Never", "acmeJob")
    assert b"acme" not in codec.encode(EventRedactor(Pseudonyms())(PodsListed(pods=[read])))


def test_a_node_in_a_dump_is_cordoned_by_its_taint():
    taint = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
    assert read_node(Fields({"name": "n", "taints": [taint]}, Tally())).cordoned


def test_an_odd_field_leaves_a_pod_s_rules_unknown():
    assert (pod().complete, pod().claims) == (True, False)
    assert (pod(tolerations="all").complete, pod(volumes=7).claims) == (False, None)
