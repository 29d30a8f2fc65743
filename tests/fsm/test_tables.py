import csv

import pytest

from support.evidence import DATA
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.releases import RELEASES
from ykreplay.fsm.tables import MACHINES, true_trigger


@pytest.mark.parametrize("machine", MACHINES.values(), ids=lambda machine: machine.name)
def test_the_tables_have_the_edges_of_each_release(machine):
    with (DATA / "state-machines.tsv").open() as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["machine"] == machine.name]
    assert machine.compiled == {
        (r["source"], r["event"], r["destination"]): set(r["releases"].split(",")) for r in rows
    }


@pytest.mark.parametrize("machine", MACHINES.values(), ids=lambda machine: machine.name)
@pytest.mark.parametrize("release", RELEASES)
def test_the_compiled_table_agrees_with_transitions(machine, release):
    running = machine.machine(release)
    for source in running.states:
        for trigger in running.events:
            running.set_state(source)
            reached = running.state if running.may_trigger(trigger) and running.trigger(trigger) else None
            assert {to for to in running.states if machine.allows(source, trigger, to, [release])} == {reached} - {None}


def test_the_triggers_that_1_5_misprints_are_put_right():
    event = e.ShimApplicationMoved(from_state="Submitted", to_state="Accepted", trigger="RecoverApplication")
    assert true_trigger(event, ["1.5.2"]) == "AcceptApplication"
    assert true_trigger(event, ["1.4.0"]) == "RecoverApplication"
