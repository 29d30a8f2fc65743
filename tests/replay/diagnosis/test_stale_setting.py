"""Kubernetes, the configuration, the shim and the core must agree on each setting."""

import pytest
from msgspec.structs import replace

from support.scenario import CPU, Scenario, uid
from ykreplay.eventstore.ingest.configuration import decode_configuration
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.observations import NodeInfo, PodInfo, QueueSettings, Taint


def started(release="1.4.0"):
    s = Scenario(release)
    s.node("n2")
    s.application()
    s.run("first")
    s.wait(30)
    return s


def snapshot(s, closed=False, **listed):
    """`listed` is what Kubernetes has otherwise for n2."""
    dump = s.dump()
    dump.nodes[1].schedulable = not closed
    nodes = [dump.cached_nodes[0], replace(dump.cached_nodes[1], **listed)]
    s.add(e.NodesListed, origin="snapshot", nodes=nodes)
    return dump


def configure(dump, **queue):
    root = {"name": "root", "parent": True, "queues": [{"name": "a", **queue}]}
    dump.configuration = decode_configuration({"partitions": [{"name": "default", "queues": [root]}]}, served=True)


def test_copies_that_agree_give_nothing():
    s = started()
    configure(snapshot(s))
    assert s.verdicts() == []


def test_a_node_that_stays_closed_is_marked_at_its_cordon_and_takes_the_wait_under_it():
    s = started()
    cordon = s.add(e.NodeSchedulable, node="n2", schedulable=False)
    s.ask("wide", size={"vcore": 4000, "pods": 1})
    s.wait(90)
    snapshot(s, closed=True)
    closed, starved = s.findings()
    assert closed.summary == "n2 is closed to new pods in the core, although it is not cordoned"
    assert (closed.severity, closed.first.seq, starved.cause) == ("fault", cordon.seq, closed.number)
    assert "has room" not in starved.summary


def test_a_node_that_is_cordoned_may_be_closed():
    s = started()
    snapshot(s, closed=True, cordoned=True)
    assert s.verdicts() == []


@pytest.mark.parametrize(("seconds", "left"), [(1, []), (60, [False])])
def test_a_node_that_opens_after_the_snapshot_was_on_its_way_or_has_healed(seconds, left):
    s = started()
    snapshot(s, closed=True)
    s.wait(seconds)
    s.add(e.NodeSchedulable, node="n2")
    assert [finding.ongoing for finding in s.findings()] == left


def test_a_capacity_that_the_core_missed_is_a_fault_that_harms_the_pod_which_needs_it():
    s = started()
    s.ask("wide", size={"vcore": 6000, "pods": 1})
    s.wait(90)
    s.dump().cached_nodes[1].allocatable = {"vcore": 8000, "pods": 100}
    stale, too_large = s.findings()
    assert stale.summary == "the capacity of n2 is 4 CPU in the core, but 8 CPU in the shim"
    assert ([harm.uid for harm in stale.harms], too_large.cause) == ([uid("wide")], stale.number)


@pytest.mark.parametrize(
    ("listed", "pattern"),
    [
        ({"allocatable": {"vcore": 8000, "pods": 100}}, "node-capacity"),
        ({"labels": {"zone": "a"}}, "node-labels"),
        ({"taints": [Taint("spot", effect="NoSchedule")]}, "node-taints"),
    ],
)
def test_what_only_a_list_shows_is_a_warning_until_a_second_snapshot_agrees(listed, pattern):
    s = started()
    snapshot(s, **listed)
    assert s.verdicts() == [f"warning stale-setting/{pattern} n2"]
    s.wait(60)
    snapshot(s, **listed)
    assert s.verdicts() == [f"fault stale-setting/{pattern} n2"]


def test_what_one_list_suggested_is_withdrawn_when_the_next_agrees():
    s = started()
    snapshot(s, labels={"zone": "a"})
    s.wait(60)
    snapshot(s)
    assert s.verdicts() == []


def test_a_node_that_the_core_lacks_is_found_unless_it_is_new():
    for age, verdicts in ((60 * 10**9, ["fault stale-setting/node-presence n3"]), (10**9, [])):
        s = started("1.8.0")
        s.dump().cached_nodes.append(NodeInfo("n3", {"vcore": 1000}, created=s.time - age))
        assert s.verdicts() == verdicts


def test_a_maximum_that_a_reload_missed_is_marked_at_the_reload():
    s = started()
    reload = s.add(e.ConfigurationReloaded)
    s.wait(30)
    configure(s.dump(QueueSettings({"vcore": 2000})), resources={"max": {"vcore": "3"}})
    [finding] = s.findings()
    assert finding.summary == "the maximum of root.a is 2 CPU in the core, but 3 CPU in the configuration"
    assert (finding.severity, finding.first.seq) == ("fault", reload.seq)


@pytest.mark.parametrize(
    ("release", "waits", "severities"), [("1.8.0", 0, ["fault"]), ("1.4.0", 1, ["warning"]), ("1.4.0", 0, [])]
)
def test_what_a_release_never_reloads_is_told_only_where_it_holds_a_pod_back(release, waits, severities):
    s = started(release)
    if waits:
        s.application("late")
        s.ask("waiter", "late")
        s.wait(15)
    configure(s.dump(QueueSettings(max_applications=1)), maxapplications=5)
    assert [finding.severity for finding in s.findings()] == severities


def test_a_pod_that_the_core_has_at_another_size_is_suspected():
    s = started()
    s.dump()
    listed = PodInfo(uid("first"), "ns/first", True, "app", "n1", "Running", CPU | {"vcore": 2000}, complete=True)
    s.add(e.PodsListed, origin="snapshot", pods=[listed])
    assert [found.summary for found in s.findings()] == [
        "the size of ns/first is 1 CPU in the core, but 2 CPU in Kubernetes"
    ]


@pytest.mark.parametrize(
    ("release", "is_followed", "is_known"), [("1.4.0", False, True), ("1.4.0", True, False), ("1.8.0", False, False)]
)
def test_a_node_that_only_the_scheduler_has_is_the_known_issue_if_it_went_in_recovery(release, is_followed, is_known):
    s = started(release)
    s.add(e.RecoveryStarted)
    s.node("deleted")
    s.add(e.RecoveryFinished)
    if is_followed:
        s.add(e.Notice, node="deleted", meaning="node-followed")
    s.wait(30)
    snapshot(s)
    [found] = s.findings()
    assert (found.pattern, found.labels, bool(found.upstream)) == ("node-removal-missed", ["deleted"], is_known)


@pytest.mark.parametrize(("is_dynamic", "pattern"), [(True, "queue-drained-away"), (False, "queue-maximum")])
def test_a_queue_that_is_configured_again_while_it_drains_is_lost(is_dynamic, pattern):
    s = Scenario("1.4.0")
    s.add(e.QueueMoved, queue="root.a", to_state="Draining")
    s.add(e.ConfigurationReloaded)
    s.add(e.QueueRemoved, queue="root.a")
    s.add(e.QueueAdded, queue="root.a", dynamic=is_dynamic)
    s.wait(30)
    configure(s.dump(), resources={"max": {"vcore": "2"}})
    [found] = s.findings()
    assert (found.pattern, found.known_issues) == (pattern, ["YUNIKORN-2527"] if is_dynamic else [])


@pytest.mark.parametrize("overtakes", [True, False])
def test_a_node_that_stays_closed_is_the_known_issue_only_if_the_uncordon_overtook_the_cordon(overtakes):
    s = started("1.4.0")
    s.add(e.NodeSchedulable, node="n2")
    steps = [(e.NodeSchedulable, {"schedulable": False}), (e.UncordonSeen, {})]
    for kind, fields in reversed(steps) if overtakes else steps:
        s.add(kind, node="n2", **fields)
    s.wait(30)
    snapshot(s, closed=True)
    [found] = s.findings()
    assert (found.pattern, bool(found.upstream)) == ("node-state", overtakes)
