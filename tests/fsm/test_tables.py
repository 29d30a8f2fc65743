import csv

import pytest

import replay
from support.evidence import DATA, EXAMPLE, MIXED
from support.scenario import Scenario, uid
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.releases import RELEASES
from ykreplay.fsm.lifecycle import Edge, Lifecycle
from ykreplay.fsm.tables import CORE_APPLICATION, MACHINES, TASK, true_trigger

each_machine = pytest.mark.parametrize("machine", MACHINES.values(), ids=lambda machine: machine.name)


@each_machine
@pytest.mark.parametrize("release", RELEASES)
def test_the_tables_have_the_edges_of_each_release(machine, release):
    with (DATA / "state-machines.tsv").open() as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["machine"] == machine.name]
    table = machine.table((release,))
    assert {(start, trigger, end) for start in table for end in table[start] for trigger in table[start][end]} == {
        (row["source"], row["event"], row["destination"]) for row in rows if release in row["releases"].split(",")
    }


@each_machine
@pytest.mark.parametrize("release", RELEASES)
def test_the_compiled_table_agrees_with_transitions(machine, release):
    running = machine.machine(release)
    for source in running.states:
        for trigger in running.events:
            running.set_state(source)
            reached = running.state if running.may_trigger(trigger) and running.trigger(trigger) else None
            assert {to for to in running.states if machine.allows((release,), source, trigger, to)} == {reached} - {
                None
            }


def test_the_triggers_that_1_5_misprints_are_put_right():
    event = e.ShimApplicationMoved(from_state="Submitted", to_state="Accepted", trigger="RecoverApplication")
    assert true_trigger(event, ("1.5.2",)) == true_trigger(event, ()) == "AcceptApplication"
    assert true_trigger(event, ("1.4.0",)) == "RecoverApplication"


@pytest.mark.parametrize(("release", "reached"), [("1.5.2", "Starting"), ("1.8.0", "Running")])
def test_the_one_path_between_two_seen_states_is_inferred(release, reached):
    assert CORE_APPLICATION.route((release,), "New", None, None, reached) == (
        ("New", "Accepted", "runApplication", "missing"),
        ("Accepted", reached, "runApplication", "seen"),
    )


def test_between_two_paths_the_table_does_not_choose():
    edges = [Edge("left", "New", "L"), Edge("right", "New", "R"), Edge("join", "L R", "J"), Edge("end", "J", "Done")]
    assert Lifecycle("fork", ["New", "L", "R", "J", "Done"], edges).route((), "New", "J", "end", "Done") == (
        ("New", "J", None, "missing"),
        ("J", "Done", "end", "seen"),
    )


def test_an_edge_cannot_name_a_state_that_its_table_lacks():
    with pytest.raises(ValueError, match="Reviving"):
        Lifecycle("core", ["New"], [Edge("revive", "New", "Reviving")])


def test_a_new_state_with_no_property_is_never_blamed(monkeypatch):
    core = MACHINES[e.ApplicationMoved]
    edges = [*core.edges, Edge("reviveApplication", "Accepted", "Reviving")]
    monkeypatch.setitem(MACHINES, e.ApplicationMoved, Lifecycle(core.name, [*core.states, "Reviving"], edges))
    s = Scenario()
    s.application()
    s.move("app", "Accepted", "Reviving")
    s.wait(600)
    s.dump().queues[-1].running = 1
    assert s.state().applications["app"].state == "Reviving"
    assert s.verdicts() == []


def test_an_inferred_step_has_the_effects_of_a_logged_one():
    s = Scenario()
    s.application()
    s.ask("p")
    s.task("p", "Failed", "Completed")
    assert s.state().pods[uid("p")].failed_at.seq == len(s.events)


def without(monkeypatch, kind, trigger, source):
    machine = MACHINES[kind]
    edges = [edge for edge in machine.edges if not (edge.trigger == trigger and source in edge.sources.split())]
    monkeypatch.setitem(MACHINES, kind, Lifecycle(machine.name, machine.states, edges))


@pytest.mark.parametrize(
    ("kind", "trigger", "source", "section"),
    [(e.TaskMoved, "SubmitTask", "Pending", "tasks"), (e.ApplicationMoved, "runApplication", "New", "applications")],
)
def test_removing_an_edge_changes_the_fold(monkeypatch, kind, trigger, source, section):
    def off_table():
        with replay.load(EXAMPLE / "scheduler.log") as incident:
            marked = [entry["state"] for entry in incident.state()[section].values() if entry.get("off_table")]
            return marked, "illegal-transition" in {finding.rule for finding in incident.findings}

    assert off_table() == ([], False)
    without(monkeypatch, kind, trigger, source)
    assert off_table() == (["Scheduling" if section == "tasks" else "Accepted"], True)


def test_event_records_get_their_triggers_from_the_table(recordings):
    with replay.load(recordings / MIXED / "stream-1.ndjson") as incident:
        moves = {move[2:] for step in incident.replay() for move in step.moves}
    assert ("Running", "Completing", "completeApplication", False, True, "seen") in moves
    assert {move[-1] for move in moves} == {"seen"}


def test_machine_shows_inferred_and_refused_steps(cli, tmp_path):
    lines = (EXAMPLE / "scheduler.log").read_text().splitlines(keepends=True)
    lines = [line for line in lines if not ("report-0" in line and "InitTask" in line)]
    (tmp_path / "log").write_text("".join(lines).replace('"event": "SubmitTask"', '"event": "TaskBound"'))
    out = cli("debug", "log", "-c", "goto end", "-c", "machine report-0").out
    assert f"{TASK.name} of report-0: Scheduling" in out
    assert "New -> Pending on InitTask (inferred: its line is missing)" in out
    assert "Pending -> Scheduling on TaskBound (not a step of this state machine)" in out
