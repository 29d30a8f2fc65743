import pytest

from support.written import configuration
from ykreplay.replay.scheduling.preflight.problems import by_release
from ykreplay.replay.scheduling.preflight.validation import refusals


def parent(own, *children):
    return f"{{name: a, {own}, queues: [{', '.join(children)}]}}"


def limited(*limits, own="parent: false"):
    return f"{{name: a, {own}, limits: [{', '.join(limits)}]}}"


MAX, SURE = "resources: {{max: {{{}}}}}".format, "resources: {{guaranteed: {{{}}}}}".format


@pytest.mark.parametrize(
    ("queue", "says"),
    [
        (parent(MAX("vcore: 2"), f"{{name: b, {MAX('vcore: 3')}}}"), "3 CPU, more than its parent root.a (2 CPU)"),
        (parent(MAX("vcore: 2"), f"{{name: b, queues: [{{name: c, {MAX('vcore: 3')}}}]}}"), "its ancestor root.a"),
        (parent(SURE("vcore: 3"), *(f"{{name: {n}, {SURE('vcore: 2')}}}" for n in "bc")), "guaranteed 4 CPU in all"),
        (parent(MAX("vcore: 3"), *(f"{{name: {n}, {SURE('vcore: 2')}}}" for n in "bc")), "the maximum of root.a"),
        ("{name: a, resources: {max: {memory: 1G}, guaranteed: {memory: 1Gi}}}", "more than its own maximum"),
        (f"{{name: a, {MAX('memory: 1.5Gi')}}}", "`1.5Gi` is not a quantity of memory"),
        (f"{{name: a, parent: true, childtemplate: {{{MAX('vcore: 0.5')}}}}}", "`0.5` is not a quantity"),
        (parent("maxapplications: 2", "{name: b}"), "root.a.b sets no maxapplications"),
        (parent("maxapplications: 2", "{name: b, maxapplications: 3}"), "allows 3 applications"),
        (parent("parent: true", "{name: b}", "{name: B}"), "root.a.b is defined twice"),
        ("{name: a.b}", "is not a queue name"),
        ("{name: a, submitacl: 'ann  staff'}", "more than one space"),
        ("{name: a, maxApplications: 2}", "`maxApplications` is not a key"),
        (limited("{maxapplications: 1}"), "names no user"),
        (limited("{users: [ann]}"), "limits nothing"),
        (limited("{users: [ann], maxresources: {vcore: 0}}"), "only zeros"),
        (limited("{users: ['*', ann], maxapplications: 1}"), "after `*`"),
        (limited("{users: [ann, ann], maxapplications: 1}"), "a second time"),
        (limited("{users: ['ann, bob'], maxapplications: 1}"), "invalid user name"),
        (limited("{groups: ['*'], maxapplications: 1}"), "no named group"),
        (limited("{users: [ann], maxapplications: 3}", own="maxapplications: 2"), "the whole queue only 2"),
        (limited("{users: [ann], maxresources: {vcore: 3}}", own=MAX("vcore: 2")), "the whole queue only 2 CPU"),
        (
            parent("limits: [{users: ['*'], maxapplications: 1}]", limited("{users: [ann], maxapplications: 2}")),
            "user `ann` may run 2 applications in root.a.a, but 1 in root.a",
        ),
    ],
)
def test_a_refused_queue(queue, says):
    [problem] = refusals(configuration(queue))
    assert says in problem.text
    assert problem.line == 8


@pytest.mark.parametrize(
    ("partition", "says"),
    [
        ("nodesortpolicy: {type: Fair}", "not a node sort policy"),
        ("nodesortpolicy: {resourceweights: {vcore: -1}}", "negative"),
        ("placementrules: [{name: group}]", "not a placement rule"),
        ("placementrules: [{name: tag}]", "has no value"),
        ("placementrules: [{name: fixed, value: root.gone}]", "does not exist"),
        ("placementrules: [{name: fixed, value: root}]", "which is a parent"),
        ("placementrules: [{name: user, parent: {name: fixed, value: a}}]", "does not have `parent: true`"),
        ("placementrules: [{name: fixed, value: root.a.b, parent: {name: user}}]", "starts with root"),
        ("placementrules: [{name: user, filter: {users: ['*']}}]", "neither a name nor a regular expression"),
        ("placementrules: [{name: user, filter: {users: ['^(?!admin)']}}]", "neither a name nor a regular expression"),
    ],
)
def test_a_refused_partition(partition, says):
    [problem] = refusals(configuration("{name: a, queues: [{name: b}]}", partition=partition))
    assert says in problem.text
    assert problem.line == 3


def test_root_has_no_resources():
    assert [problem.line for problem in refusals(configuration(root="resources: {max: {}}"))] == [6]


@pytest.mark.parametrize(
    ("queue", "partition", "last_refusing"),
    [
        ("{name: 'a:b'}", "", "1.5.2"),
        ("{name: a}", "usergroupresolver: {type: os}", "1.7.0"),
        ("{name: a}", "placementrules: [{name: fixed, value: a}]", "1.3.0"),
        (parent(SURE("vcore: 1"), f"{{name: b, {SURE('memory: 1G')}}}"), "", "1.3.0"),
    ],
)
def test_what_later_releases_came_to_accept(queue, partition, last_refusing):
    written = configuration(queue, partition=partition)
    assert refusals(written, last_refusing)
    assert not refusals(written, f"1.{int(last_refusing[2]) + 1}.0")


def test_a_problem_names_its_releases_only_if_the_possible_ones_differ():
    written = configuration("{name: a}", partition="statedumpfilepath: x")
    found = [
        [problem.releases for problem in by_release(lambda release: refusals(written, release), possible)]
        for possible in (["1.4.0"], ["1.4.0", "1.5.0"], ["1.5.0", "1.8.0"])
    ]
    assert found == [[], [("1.5.0",)], [()]]
