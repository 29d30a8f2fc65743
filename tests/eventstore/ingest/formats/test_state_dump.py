import copy
import json

import pytest

from support.evidence import EXAMPLE
from ykreplay.eventstore.ingest.logs import ChunkPlace
from ykreplay.eventstore.ingest.reading import read_document, read_log_chunk
from ykreplay.eventstore.model.observations import PartitionSettings
from ykreplay.eventstore.model.times import SECOND
from ykreplay.eventstore.store.rows import unpack

DUMP = json.loads((EXAMPLE / "dump.json").read_text())


def read(document):
    piece = read_document("dump", json.dumps(document).encode(), None)
    [event] = unpack(piece.batches[0].rows)
    return event, piece.tally.problems


def small(release, plugin="false", **sections):
    build = {"buildVersion": release, "isPluginVersion": plugin}
    return {"timestamp": 1, "partitions": [], "clusterInfo": [{"rmBuildInformation": [build]}]} | sections


def routes(value, route=()):
    """The route to every field, through the first entry of each list."""
    for key, child in value.items() if isinstance(value, dict) else enumerate(value[:1]):
        yield (*route, key)
        if isinstance(child, dict | list):
            yield from routes(child, (*route, key))


@pytest.mark.parametrize("odd", [None, "odd", [[7]], {"odd": []}])
def test_no_one_field_costs_the_dump(odd):
    whole, _ = read(DUMP)
    for route in {tuple(map(str, route[-2:])): route for route in routes(DUMP)}.values():
        holder = document = copy.deepcopy(DUMP)
        for key in route[:-1]:
            holder = holder[key]
        holder[route[-1]] = odd
        dump, problems = read(document)
        assert dump.kind == "DumpTaken", route
        assert sum(getattr(dump, part) == getattr(whole, part) for part in ("applications", "nodes", "queues")) >= 2, (
            route
        )
        assert bool(problems) >= bool(dump.unread), route


def test_an_odd_amount_is_named_and_puts_the_books_in_doubt():
    dump, problems = read(
        small("1.8.0", applications=[{"applicationID": "a", "usedResource": {"vcore": "x", "pods": 1}}])
    )
    assert (dump.applications[0].used, dump.unread, dump.books_unread) == ({"pods": 1}, ["usedResource"], True)
    assert problems == ["the field `usedResource` cannot be 'x'; the rest was read without it"]


def test_a_limit_may_have_a_space_and_only_vcore_is_the_cpu():
    limit = {"Users": ["ann"], "MaxResources": {"memory": "10 Gi", "vcore": "2", "cpu": "3"}}
    config = {"Partitions": [{"Queues": [{"Name": "root", "Limits": [limit]}]}]}
    dump, problems = read(small("1.8.0", queues=[{"queuename": "root"}], config=config))
    assert (dump.queues[0].settings.limits[0].resource, problems) == (
        {"memory": 10 * 2**30, "vcore": 2000, "cpu": 3},
        [],
    )


def test_a_dump_from_before_the_shim_registered_shows_nothing():
    dump, [notice] = read({"timestamp": 1, "rmDiagnostics": {"empty": "Resource Manager did not register callback"}})
    assert (dump.unregistered, dump.applications, dump.cached_pods) == (True, None, None)
    assert "before the shim had registered" in notice


def test_old_releases_write_resources_as_strings():
    old = {"applicationID": "a", "usedResource": "[memory:5 vcore:1]", "pendingResource": "[]", "rejectedMessage": "no"}
    dump, problems = read(old)
    [application] = dump.applications
    assert (application.used, application.rejection, problems) == ({"memory": 5, "vcore": 1}, "no", [])


@pytest.mark.parametrize(
    ("release", "properties", "expected"),
    [
        ("1.5.2", {"application.sort.policy": "stateaware"}, {"sort_policy": "stateaware", "one_at_a_time": True}),
        ("1.6.0", {"application.sort.policy": "stateaware"}, {"sort_policy": "fifo", "one_at_a_time": False}),
        ("1.6.0", {"application.sort.priority": "Disabled"}, {"sort_by_priority": False}),
        ("1.6.0", {"priority.offset": "-5", "priority.policy": "fence"},
         {"priority_offset": -5, "priority_fence": True}),
        ("1.6.0", {"preemption.policy": "fence", "preemption.delay": "1m"},
         {"preemption_policy": "fence", "preemption_delay": 60 * SECOND}),
        ("1.6.0", {"preemption.delay": "soon"}, {"preemption_delay": 30 * SECOND}),
        ("1.7.0", {"application.unschedasks.backoff": "3"}, {"backs_off": False, "backoff_asks": 0}),
        ("1.8.0", {"application.unschedasks.backoff": "3"}, {"backs_off": True, "backoff_asks": 3}),
        ("1.8.0", {"preemption.quota.delay": "5s"}, {"quota_preemption_delay": 5 * SECOND}),
        ("1.9.0", {"quota.preemption.delay": "5s"}, {"quota_preemption_delay": 5 * SECOND}),
    ],
)  # fmt: skip
def test_a_queue_s_properties_are_read_as_its_release_applies_them(release, properties, expected):
    [queue] = read(small(release, queues=[{"queuename": "root.a", "isLeaf": True, "properties": properties}]))[0].queues
    assert {name: getattr(queue.settings, name) for name in expected} == expected


def test_the_partition_s_settings():
    partition = {"nodeSortingPolicy": {"type": "binpacking", "resourceWeights": {"vcore": 2}}}
    config = {"Partitions": [{"Preemption": {"Enabled": False}}]}
    dump, _ = read(small("1.5.2", partitions=[partition], config=config))
    assert dump.partition == PartitionSettings("binpacking", {"vcore": 2.0}, False, False)


@pytest.mark.parametrize(
    ("release", "plugin", "foreign", "ours"),
    [("1.3.0", "false", [], False), ("1.8.0", "false", [], True), ("1.8.0", "true", [], False),
     ("1.8.0", "false", [{"allocationKey": "u"}], False)],
)  # fmt: skip
def test_a_cached_pod_with_no_application_id(release, plugin, foreign, ours):
    cache = {"cache": {"pods": {"ns/p": {"uid": "u", "name": "p", "schedulerName": "yunikorn"}}}}
    nodes = [{"nodesInfo": [{"nodeID": "n", "foreignAllocations": foreign}]}]
    [pod] = read(small(release, plugin, rmDiagnostics=cache, nodes=nodes))[0].cached_pods
    assert (pod.ours, pod.complete) == (ours, False)


@pytest.mark.parametrize("occupied", ['resources:{key:"pods" value:{value:1}}', {"resources": {"pods": {"value": 1}}}])
def test_the_fields_of_a_log_record_are_no_piece_of_a_dump(occupied):
    fields = json.dumps({"nodeID": "n", "occupied": occupied})
    piece = read_log_chunk(f"See:\nINFO x.go:1 add node occupied resource {fields}".encode(), ChunkPlace())
    assert [event.kind for batch in piece.batches for event in unpack(batch.rows)][-1] == "ForeignPodAdded"
