from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

import replay
from support.evidence import MIXED, evidence_of, outline
from support.scenario import CPU, Scenario, uid
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.resources import total
from ykreplay.fsm import fold, saving
from ykreplay.replay.debugger.session import Session
from ykreplay.replay.history import cursor
from ykreplay.replay.history.derived import keys, snapshotting


@pytest.fixture(scope="module", params=[saving.LARGE, 30], ids=["whole", "in patches"])
def incident(recordings, request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(saving, "LARGE", request.param)
        patch.setattr(snapshotting, "SNAPSHOT_EVERY", 50)
        patch.setattr("ykreplay.replay.history.derived.derive.SNAPSHOT_EVERY", 50)
        patch.setattr(cursor, "_CHECKPOINT_EVERY", 32)
        with replay.load(*evidence_of(recordings / MIXED)) as loaded:
            assert len(loaded.snapshots) > 3
            yield loaded


def from_the_start(incident, seq):
    return fold.Fold().apply_all(incident.ordered.between(1, seq))


@given(st.data())
def test_seeking_equals_folding_from_the_start(incident, data):
    moving = incident.cursor()
    moving.leaves_checkpoints = data.draw(st.booleans())
    for seq in data.draw(st.lists(st.integers(0, len(incident)), min_size=1, max_size=4)):
        assert moving.seek(seq) == from_the_start(incident, seq)


@given(st.data())
def test_steps_forward_and_as_many_back_restore_the_state(incident, data):
    session = Session(incident)
    session.go(start := data.draw(st.integers(0, len(incident) - 40)))
    before, count = saving.frozen(session.state), data.draw(st.integers(1, 40))
    for direction in [1] * count + [-1] * count:
        session.next(direction)
        session.last_step()
    assert (session.seq, saving.frozen(session.state)) == (start, before)


def test_the_rules_resume_from_a_snapshot_as_if_they_had_not_stopped(recordings, tmp_path, monkeypatch):
    monkeypatch.setattr(snapshotting, "SNAPSHOT_EVERY", 10)
    paths = evidence_of(recordings / "2860-hard-timeout-1.3.0")
    for path in paths[::-1]:
        replay.import_files(path, db=tmp_path / "a.db", name="piecemeal").close()
    with replay.open_incident(tmp_path / "a.db") as piecemeal, replay.load(*paths) as at_once:
        assert outline(piecemeal) == outline(at_once) != []


def test_a_snapshot_of_other_code_or_other_events_is_not_used(incident, monkeypatch):
    first, second = (keys.snapshot_key(incident.ordered.timeline, seq) for seq in (50, len(incident)))
    monkeypatch.setattr(keys, "code_version", lambda: "another")
    assert len({first, second, keys.snapshot_key(incident.ordered.timeline, 50)}) == 3


def test_an_allocation_that_is_logged_after_its_release_charges_nothing():
    s = Scenario()
    s.application()
    s.ask("brief")
    s.release("brief")
    s.add(e.Allocated, pod=uid("brief"), application="app", node="n1", resource={"vcore": 1000})
    state = s.state()
    assert (state.pods[uid("brief")].phase, state.nodes["n1"].allocated, state.queue_total("root.a")) == (None, {}, {})


def test_what_has_finished_leaves_the_state():
    s = Scenario()
    s.application()
    s.run("done")
    s.task("done", "Bound", "Completed")
    s.release("done")
    s.move("app", "Completing", "Completed")
    for _ in range(5):
        s.wait(20)
    assert (s.state().pods, s.state().applications) == ({}, {})


NAMES = {"pod": [uid("a"), uid("b")], "peer": [uid("a"), uid("b")], "application": ["x", "y"], "node": ["n1", "n2"]}
FACTS = {
    "queue": ["root.a", "root.a.b", ""],
    "resource": [None, {"vcore": 1}],
    "capacity": [None, {"vcore": 2}],
    "to_state": ["Bound", "Completed", "Running", "Failed", "Unheard-of"],
    "origin": ["log", "record"],
}


@st.composite
def any_event(draw):
    kind = draw(st.sampled_from(list(e.KINDS.values())))
    fields = {name: draw(st.sampled_from([*choices, None])) for name, choices in NAMES.items()}
    return kind, fields | {
        name: draw(st.sampled_from(choices)) for name, choices in FACTS.items() if name in kind.__struct_fields__
    }


@given(st.lists(st.tuples(any_event(), st.sampled_from([0, 0, 12, 70])), min_size=20, max_size=60))
def test_no_order_of_events_makes_the_fold_or_a_rule_throw(steps):
    s = Scenario()
    for (kind, fields), seconds in steps:
        s.add(kind, **fields)
        s.time += seconds * 10**9
    assert all(finding.chain for finding in s.findings())
    assert saving.restored([saving.frozen(s.state())]) == s.state()


@given(st.lists(st.tuples(st.sampled_from(["ask", "place", "resize", "release", "remove"]), st.integers(0, 3))))
def test_the_total_of_a_queue_is_the_sum_of_all_within_it(steps):
    s, paths = Scenario(), ["root.a", "root.a.b", "root.a.b.c", "root.d"]
    for step, number in steps:
        names = {"pod": uid(str(number)), "application": str(number)}
        s.add(e.ApplicationPlaced, application=str(number), queue=paths[number])
        match step:
            case "ask":
                s.add(e.AskAdded, **names, resource={"vcore": 1 + number})
            case "place":
                s.add(e.Allocated, **names, node="n1", resource={"vcore": 1 + number})
            case "resize":
                s.add(e.PodResized, **names, resource={"vcore": 9})
            case "release":
                s.add(e.AllocationReleased, **names)
            case "remove":
                s.add(e.QueueRemoved, queue=paths[number])
    state = s.state()
    for path, ledger in product(["root", *paths], ["allocated", "pending"]):
        assert state.queue_total(path, ledger) == total(*(getattr(queue, ledger) for queue in state.subtree(path)))


def test_a_total_past_64_bits_survives_a_snapshot():
    s = Scenario()
    s.node("vast", cpus=10**20)
    assert saving.restored([saving.frozen(s.state())]).nodes["vast"].capacity["vcore"] == 10**23


def test_a_recovered_application_keeps_its_user_although_recovery_does_not_log_it():
    s = Scenario()
    s.application()
    s.submit("a")
    s.add(e.AskAdded, pod=uid("a"), application="app", resource=CPU, user="ann")
    s.add(e.Allocated, pod=uid("a"), application="app", node="n1")
    s.start()
    s.application()
    s.add(e.AllocationRecovered, pod=uid("a"), application="app", node="n1")
    assert s.state().applications["app"].user == "ann"
