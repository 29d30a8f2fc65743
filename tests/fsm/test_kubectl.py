"""What Kubernetes' own events do to the state, alone and beside a log."""

import pytest

from support.scenario import Scenario, uid
from ykreplay.eventstore.model import events as e
from ykreplay.fsm.fold import Fold
from ykreplay.fsm.state import Mark


def said(meaning, alias="ns/p", **facts):
    return e.KubernetesEvent(origin="snapshot", meaning=meaning, alias=alias, **{"application": "app", **facts})


def folded(*events, after=()):
    every = [*after, *(said(event) if isinstance(event, str) else event for event in events)]
    for seq, event in enumerate(every, 1):
        event.seq = seq
    return Fold().apply_all(every)


def at(seq):
    return Mark(seq, 0)


def test_a_step_counts_from_its_first_mention():
    state = folded("queued", "assigned", "bound", "completed", "completed")
    pod = state.pods["ns/p"]
    assert (state.run, pod.added_at, pod.placed_at, pod.ended_at, pod.phase) == (1, at(1), at(2), at(4), None)


@pytest.mark.parametrize(("meaning", "of_binding"), [("bind-failed", True), ("failed", False)])
def test_the_first_failure_is_the_reason(meaning, of_binding):
    pod = folded("queued", said(meaning, message="one"), said("failed", message="two"), "bound").pods["ns/p"]
    assert (pod.failure, pod.bind_failed, pod.phase) == ("one", of_binding, None)


@pytest.mark.parametrize("end", ["bound", "completed", "failed"])
def test_a_name_that_is_queued_again_is_another_pod(end):
    pod = folded("queued", end, "queued").pods["ns/p"]
    assert (pod.phase, pod.asked_at, pod.placed_at, pod.ended_at, pod.failed_at) == ("pending", at(3), None, None, None)


@pytest.mark.parametrize(("end", "late"), [("completed", "refused"), ("completed", "bound"), ("failed", "on-node")])
def test_a_late_event_does_not_revive_a_pod(end, late):
    assert folded("queued", end, late).pods["ns/p"].phase is None


@pytest.mark.parametrize(("cleared", "left"), [("queue", ""), ("user", "queue")])
def test_a_reason_ends_only_when_that_one_is_cleared(cleared, left):
    refused = said("refused", cause="queue", message="full")
    assert folded("queued", refused, said("cleared", cause=cleared)).pods["ns/p"].refusal_cause == left
    assert folded("queued", refused, said("refused", cause="queue", message="fuller")).pods["ns/p"].refusal == "fuller"


def test_being_queued_ends_a_hold_but_no_refusal():
    assert folded(said("held", message="gate"), "queued").pods["ns/p"].refusal_cause == ""
    assert folded("queued", "over-quota", "queued").pods["ns/p"].refusal_cause == "queue"


def test_a_gang_runs_only_when_a_real_pod_does():
    state = folded("gang-reserving", "gang-reserving", said("queued", "ns/tg-p"), said("bound", "ns/tg-p"))
    assert (state.applications["app"].state, state.applications["app"].gang_at) == ("Accepted", at(1))
    assert state.applications["app"].timed_out_at is None
    application = folded("gang-timeout", "gang-given-up", "bound").applications["app"]
    assert (application.state, application.timed_out_at, application.gang_over_at) == ("Running", at(1), at(2))


@pytest.mark.parametrize(
    ("names", "found"),
    [
        ({"alias": "ns/web"}, ["web"]),
        ({"alias": "web"}, ["web"]),
        ({"alias": None, "pod": uid("web")}, ["web"]),
        ({"alias": "ns/web", "pod": uid("an earlier web")}, []),
        ({"alias": "other/web"}, []),
        ({"alias": "eb"}, []),
        ({"alias": "ns/over"}, []),
        ({"alias": None}, []),
    ],
)
def test_beside_a_log_it_gives_a_reason_only_to_the_one_live_pod_that_it_names(names, found):
    s = Scenario()
    s.application()
    for name in ("web", "my-web", "over"):
        s.ask(name)
    s.task("over", "Scheduling", "Completed")
    s.add(e.PodAdded, pod=uid("nameless"), application="app")
    state = folded(said("over-quota", **names), after=s.events)
    assert ([pod.short for pod in state.pods.values() if pod.refusal_cause], len(state.pods)) == (found, 4)
