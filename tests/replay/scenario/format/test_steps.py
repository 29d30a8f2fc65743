from typing import get_args

import pytest

from ykreplay.eventstore.errors import UsageError
from ykreplay.replay.scenario.format import steps as s
from ykreplay.replay.scenario.format.reading import parse_scenario

STAGE = """\
applications:
- {name: web, queue: root.a, pods: [{name: w, size: {}}]}
- {name: etl, queue: root.a, gang: {groups: [{name: workers, members: 2, size: {}}]}}
steps:
- """


@pytest.mark.parametrize("happening", [word for kind in get_args(s.Happening) for word in get_args(kind)])
@pytest.mark.parametrize("subjects", [("a/b",), ("application x",), ("2 placeholders of x in y", "a/b")])
def test_every_trigger_is_read_back(happening, subjects):
    trigger = s.Trigger(10**9, happening, subjects)
    assert s.read_trigger(s.write_trigger(trigger)) == trigger
    assert tuple(str(s.read_subject(text)) for text in subjects) == subjects


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("{do: hold, pod: placeholders of web}", "web is no gang"),
        ("{do: hold, pod: placeholders of etl in worker}", "no task group named worker; did you mean workers?"),
        ("{do: wait, when: after application et completes}", "no application named et"),
        ("{do: wait, when: after w times out}", "`times out` cannot be said of w"),
        ("{do: create-pod, pod: placeholders of etl}", "this step takes the name of a pod"),
        ("{do: fail-call, call: bind, pod: w, status: 200}", "from 400 to 599"),
        ("{do: delay-call, call: bind, pod: w, by: 1s, times: 0}", "at least 1"),
    ],
)
def test_a_step_that_could_never_work_is_named_with_its_line(step, message):
    with pytest.raises(UsageError, match=r"^scenario:5: ") as raised:
        parse_scenario(STAGE + step)
    assert message in str(raised.value)


def test_a_node_that_is_removed_before_it_is_added_is_there_from_the_start():
    steps = [s.RemoveNode("back"), s.AddNode("back"), s.AddNode("late"), s.RemoveNode("late")]
    assert s.nodes_brought_by(steps) == {"late"}
