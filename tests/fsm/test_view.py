from support.scenario import CPU, Scenario, uid
from ykreplay.eventstore.model import events as e
from ykreplay.fsm.view import view


def test_a_pod_stands_in_the_one_section_of_its_phase():
    s = Scenario()
    s.application()
    s.run("holder", placeholder=True)
    s.ask("waiting")
    s.ask("real")
    s.add(e.ReplacementStarted, pod=uid("real"), peer=uid("holder"), application="app")
    shown, common = view(s.state()), {"application": "app", "resource": CPU}
    assert shown["allocations"] == {uid("holder"): common | {"placeholder": True, "node": "n1"}}
    assert shown["asks"] == {uid("waiting"): common | {"placeholder": False}}
    assert shown["replacements"] == {uid("real"): common | {"replaces": uid("holder")}}
