"""Who waits because room is withheld by mistake."""

import pytest

from support.scenario import uid
from ykreplay.eventstore.model.observations import QueueSettings


@pytest.mark.parametrize(("millicores", "harmed"), [(1000, True), (1500, False)])
def test_a_pod_is_harmed_only_if_it_would_fit_once_the_leak_were_returned(s, millicores, harmed):
    s.run("second")
    s.task("first", "Bound", "Completed")
    s.ask("waiter", size={"vcore": millicores, "pods": 1})
    s.wait(20)
    s.dump(QueueSettings({"vcore": 2000}))
    [finding] = s.findings()
    assert [(harm.uid, harm.proven) for harm in finding.harms] == ([(uid("waiter"), True)] if harmed else [])


@pytest.mark.parametrize(("millicores", "harmed"), [(3000, True), (3500, False)])
def test_the_same_holds_for_a_node_that_is_charged_too_much(s, millicores, harmed):
    s.ask("waiter", size={"vcore": millicores, "pods": 1})
    s.wait(20)
    s.dump().nodes[0].allocated = {"vcore": 2000, "pods": 2}
    [finding] = s.findings()
    assert [harm.uid for harm in finding.harms] == ([uid("waiter")] if harmed else [])
