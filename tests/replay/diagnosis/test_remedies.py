"""Remedies are exact, and a restart is advised only with its hazards."""

import shlex

import pytest

from support.scenario import Scenario, uid
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.observations import Gang, QueueSettings


def leaking(release):
    s = Scenario(release)
    s.application()
    s.run("first")
    s.task("first", "Bound", "Completed")
    return s


def remedy_of(s):
    s.wait(20)
    return next(found.remedy for found in s.findings() if found.rule == "allocation-without-pod")


def test_a_restart_with_no_hazard_is_safe():
    remedy = remedy_of(leaking("1.8.0"))
    assert (remedy.restart_is_safe, remedy.hazards) == (True, [])
    assert remedy.commands == [
        "ykreplay collect -o evidence.tgz",
        "kubectl --namespace=yunikorn rollout restart deployment/yunikorn-scheduler",
    ]


def test_after_a_gap_nobody_knows_whether_a_restart_is_safe(s):
    s.add(e.Gap, certain=True)
    s.run("second")
    s.run("third")
    s.task("second", "Bound", "Completed")
    s.release("third")
    assert remedy_of(s).restart_is_safe is None


def half_placed_gang(s):
    s.application("gang")
    s.run("tg-0", "gang", placeholder=True)
    s.ask("tg-1", "gang", size={"vcore": 9000}, placeholder=True)


def contended_queue(s):
    s.run("second")
    s.ask("waiter")
    s.wait(5)
    s.dump(QueueSettings({"vcore": 2000}))


def running_gang(style, placeholder=False):
    def arrange(s):
        s.application("gang")
        s.run("member", "gang", placeholder=placeholder)
        s.wait(5)
        s.dump(pod={"gang": Gang(style=style)})

    return arrange


def unconfigured_queue(s):
    s.run("second")
    s.add(e.QueueMoved, queue="root.a", to_state="Draining")


def recovered(vcore):
    def arrange(s):
        s.add(e.RunningPodFound, pod=uid("old"), application="app", node="n1", resource={"vcore": vcore})
        s.add(e.AllocationRecovered, pod=uid("old"), application="app")

    return arrange


def shrunk_node(s):
    s.run("second")
    s.add(e.NodeResized, node="n1", capacity={"vcore": 500, "pods": 100})


@pytest.mark.parametrize(
    ("arrange", "release", "hazard"),
    [
        (half_placed_gang, "1.5.0", "first delete the pods of gang."),
        (half_placed_gang, "1.5.1", None),
        (contended_queue, "1.8.0", "overfill root.a."),
        (contended_queue, "1.4.0", None),
        (running_gang("Hard"), "1.8.0", "check gang."),
        (running_gang("Soft"), "1.8.0", None),
        (running_gang("Hard", placeholder=True), "1.8.0", None),
        (recovered(9000), "1.5.2", "make room on n1."),
        (recovered(1000), "1.5.2", None),
        (unconfigured_queue, "1.5.2", "those of app."),
        (unconfigured_queue, "1.6.0", None),
        (shrunk_node, "1.5.2", "make room on n1."),
        (shrunk_node, "1.6.0", None),
    ],
)
def test_the_hazards_of_a_restart_depend_on_state_and_release(arrange, release, hazard):
    arrange(s := leaking(release))
    remedy = remedy_of(s)
    assert [found.endswith(hazard) for found in remedy.hazards] == [True] * bool(hazard)
    assert remedy.restart_is_safe is (hazard is None)


@pytest.mark.parametrize("name", ["plain", "--all", "a; rm -rf $HOME", "it's"])
def test_a_name_in_a_command_is_neither_a_flag_nor_shell_syntax(s, name):
    s.ask(name)
    s.add(e.Allocated, pod=uid(name), application="app", node="n1")
    s.task(name, "Scheduling", "Allocated")
    s.add(e.BindFailed, pod=uid(name), application="app", reason="refused")
    s.task(name, "Allocated", "Failed")
    s.release(name)
    s.wait(20)
    [command] = s.findings()[0].remedy.commands
    assert shlex.split(command) == ["kubectl", "--namespace=ns", "delete", "pod", "--", name]
