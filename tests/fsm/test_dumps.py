"""What a dump changes in a state that a log has built."""

import pytest
from msgspec.structs import replace

from support.scenario import Scenario, uid
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.observations import DumpedApplication
from ykreplay.fsm.fold import Fold


@pytest.fixture
def s():
    scenario = Scenario()
    scenario.application()
    scenario.run("first")
    return scenario


def missing_lines(s):
    return s.conclusions().runs[0].completeness.missing


@pytest.mark.parametrize(("seconds", "state"), [(0, "Running"), (20, "Completing")])
def test_it_corrects_an_application_only_if_that_stood_still(s, seconds, state):
    s.wait(seconds)
    dump = s.dump()
    dump.applications[0] = replace(dump.applications[0], state="Completing")
    assert (s.state().applications["app"].state, missing_lines(s)) == (state, 0)


def test_it_does_not_take_back_a_placing_that_happened_while_it_was_written(s):
    s.ask("second")
    s.wait(20)
    dump = s.events.pop(s.events.index(s.dump()))
    s.add(e.Allocated, pod=uid("second"), application="app", node="n1")
    s.events[-1].seq, dump.seq = dump.seq, dump.seq + 1
    s.events.append(dump)
    assert (s.state().pods[uid("second")].phase, missing_lines(s)) == ("allocated", 0)


def test_it_does_not_bring_back_an_ask_from_before_the_log_that_was_removed_while_it_was_written(s):
    s.ask("second")
    s.wait(20)
    dump = s.dump()
    removal = e.AskRemoved(dump.time, pod=uid("second"), application="app")
    events = [replace(event, seq=seq) for seq, event in enumerate([e.Gap(dump.time), removal, dump], 1)]
    pods = Fold().apply_all(events).pods
    assert (pods[uid("first")].phase, pods[uid("second")].phase) == ("allocated", None)


def test_it_ties_a_replacement_that_the_log_knows_only_by_allocation_id_to_its_placeholder(s):
    s.run("tg-0", placeholder=True)
    s.wait(20)
    dump = s.dump()
    for holder in (*dump.applications, *dump.nodes):
        holder.allocations[:] = [replace(claim, allocation_id=f"id-{claim.uid}") for claim in holder.allocations]
    held, before = f"id-{uid('tg-0')}", dump.time - 10**9
    events = [
        e.Gap(before),
        e.ReplacementStarted(before, pod=uid("member"), application="app", peer=held),
        e.DumpRequested(dump.time),
        dump,
        e.PlaceholderReplaced(dump.time + 10**9, pod=held, application="app", node="n1"),
    ]
    pods = Fold().apply_all(replace(event, seq=seq) for seq, event in enumerate(events, 1)).pods
    assert {key: pod.on_node for key, pod in pods.items()} == {
        uid("first"): "n1",
        uid("tg-0"): None,
        uid("member"): "n1",
    }


def test_it_adds_a_node_that_the_log_lacks(s):
    s.wait(20)
    dump = s.dump()
    dump.nodes.append(replace(dump.nodes[0], name="n2", allocated={}, allocations=[]))
    assert s.state().nodes["n2"].capacity == s.state().nodes["n1"].capacity


def test_a_replacement_in_flight_outlives_a_dump_that_cannot_list_it(s):
    s.run("tg-0", placeholder=True)
    s.ask("member")
    s.add(e.ReplacementStarted, pod=uid("member"), application="app", peer=uid("tg-0"))
    s.wait(20)
    s.dump()
    assert (s.state().pods[uid("member")].phase, missing_lines(s)) == ("replacing", 0)


def test_a_pod_that_runs_by_the_cache_was_bound(s):
    s.wait(20)
    s.dump(pod={"phase": "Running"})
    s.lose(e.TaskMoved, "first")
    assert (s.state().pods[uid("first")].task, missing_lines(s)) == ("Bound", 0)


def test_a_lone_dump_keeps_a_rejection_but_not_for_a_name_that_is_in_use_again(s):
    dump = s.dump()
    rejected = [DumpedApplication(name, "Rejected", rejection="no queue") for name in ("app", "other")]
    state = Fold().apply_all([replace(dump, applications=[*dump.applications, *rejected], seq=1)])
    assert {name: (found.state, found.rejection) for name, found in state.applications.items()} == {
        "app": ("Running", ""),
        "other": ("Rejected", "no queue"),
    }


@pytest.mark.parametrize(("replaces", "phase"), [(None, None), ("a placeholder", "replacing")])
def test_a_pod_that_only_its_node_has_is_an_orphan_unless_it_is_replacing(s, replaces, phase):
    s.wait(5)
    dump = s.dump()
    dump.applications[0].allocations, dump.nodes[0].allocations[0].replaces = [], replaces
    for state in (s.state(), Fold().apply_all([dump])):
        assert (state.pods[uid("first")].phase, state.pods[uid("first")].on_node) == (phase, "n1")
