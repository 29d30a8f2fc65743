import pytest

from support.written import configuration
from ykreplay.replay.scheduling.preflight.pitfalls import pitfalls
from ykreplay.replay.scheduling.preflight.placement import REJECTED, place
from ykreplay.replay.scheduling.preflight.validation import refusals

BY_NAMESPACE = "{name: tag, value: namespace, create: true}"


def warned(*queues, capacity=None, **others):
    written = configuration(*queues, **others)
    assert refusals(written) == []
    return [(problem.line, problem.text) for problem in pitfalls(written, "1.8.0", capacity)]


@pytest.mark.parametrize(
    ("queue", "says"),
    [
        ("{name: a, resources: {max: {cpu: 2}}}", "`cpu` in the max of root.a limits nothing"),
        ("{name: a, limits: [{users: [ann], maxresources: {gpu: 2}}]}", "`gpu` in the maxresources"),
        ("{name: a, resources: {max: {memory: 4096}}}", "4096 bytes"),
        ("{name: a, resources: {max: {nvidia.com/gpu: 0}}}", "no maximum at all"),
        ("{name: a, properties: {application.sort.policy: Fair}}", "cannot read that value"),
        ("{name: a, properties: {application.sort.policy: stateaware}}", "was removed"),
        ("{name: a, properties: {preemption.delay: 10}}", "cannot read that value"),
        ("{name: a, properties: {preemption.polcy: fence}}", "no such property"),
        ("{name: a, properties: {quota.preemption.delay: 1m}}", "another name"),
        ("{name: a, properties: {preemption.quota.delay: 1m}}", "quota preemption is off"),
        ("{name: a, childtemplate: {maxapplications: 1}}", "the queue is a leaf"),
        ("{name: a, submitacl: ann}", "keeps nobody out"),
        (
            "{name: a, parent: true, resources: {max: {vcore: 1}}, "
            "childtemplate: {resources: {guaranteed: {vcore: 2}}}}",
            "can have only 1 CPU",
        ),
        (
            "{name: a, resources: {guaranteed: {vcore: 1}}, queues: [{name: b, resources: {guaranteed: {memory: 1G}}, "
            "queues: [{name: c, resources: {guaranteed: {vcore: 2}}}]}]}",
            "guaranteed 2 CPU in all, but it is guaranteed 1 CPU",
        ),
    ],
)
def test_a_queue_that_bites(queue, says):
    [(line, text)] = warned(queue)
    assert (line, says in text) == (8, True)


@pytest.mark.parametrize(
    ("rules", "queue", "says"),
    [
        (BY_NAMESPACE, "{name: a, queues: [{name: b}]}", "can put an application in root.a.b"),
        (BY_NAMESPACE, "{name: big_data}", "can put an application in root.big_data"),
        (f"{BY_NAMESPACE}, {{name: provided}}", "{name: a}", "the provided rule is never tried"),
        ("{name: provided, filter: {type: Deny, users: [ann]}}", "{name: a}", "allows those whom it names"),
        (
            "{name: user, create: true, parent: {name: fixed, value: a}}",
            "{name: a, parent: true, properties: {application.sort.policy: fair}}",
            "inherit no properties",
        ),
    ],
)
def test_rules_that_bite(rules, queue, says):
    [(_, text)] = warned(queue, partition=f"placementrules: [{rules}]")
    assert says in text


@pytest.mark.parametrize(
    ("queues", "says"),
    [
        (["{name: a}"], "every application is rejected"),
        (["{name: a, submitacl: ann}", "{name: b}"], "nobody may submit to root.b"),
        (["{name: a, submitacl: 'ann, bob'}"], "count as groups"),
        (["{name: a, submitacl: 'system:serviceaccount:x:y'}"], "is ignored"),
    ],
)
def test_acls_that_bite(queues, says):
    [(_, text)] = warned(*queues, root="")
    assert says in text


def test_guarantees_beyond_the_cluster():
    queues = [f"{{name: {name}, resources: {{guaranteed: {{vcore: 3}}}}}}" for name in "ab"]
    assert warned(*queues, capacity={"vcore": 6000}) == []
    assert "the nodes have 5 CPU" in warned(*queues, capacity={"vcore": 5000})[0][1]


@pytest.mark.parametrize("rules", ["", BY_NAMESPACE, f"{{name: provided}}, {BY_NAMESPACE}", "{name: User}"])
def test_an_ordinary_configuration_is_left_alone(rules):
    assert not warned(
        "{name: default}",
        "{name: etl, resources: {guaranteed: {vcore: 4, memory: 8Gi}, max: {vcore: 8, nvidia.com/gpu: 0}}}",
        "{name: ml, adminacl: ' admins', properties: {preemption.delay: 1m30s, priority.offset: -5, owner: ann}}",
        partition=f"placementrules: [{rules}]",
    )


def test_placement():
    rules = "{name: provided}, {name: fixed, value: a, filter: {users: [ann]}}, {name: tag, value: namespace}"
    partition = configuration("{name: a}", "{name: b}", partition=f"placementrules: [{rules}]").partition
    assert place(partition, "B") == "root.b"
    assert place(partition, "root.gone", "b", "ann") == "root.a"
    assert place(partition, None, "b", "bob") == "root.b"
    assert place(partition, None, "b") is None
    assert place(partition, "root.gone", "c", "bob") == REJECTED
    assert place(configuration("{name: default}").partition, "root.gone") == "root.default"


@pytest.mark.parametrize(
    ("only", "queues"),
    [
        ("{type: deny, users: [ann], groups: [ops]}", "bba"),
        ("{type: allow, users: [ann], groups: [ops]}", "aab"),
        ("{type: deny}", "bbb"),
        ("{type: allow}", "aaa"),
    ],
)
def test_a_filter_decides_whom_its_rule_places(only, queues):
    rules = f"placementrules: [{{name: fixed, value: a, filter: {only}}}, {{name: fixed, value: b}}]"
    partition = configuration("{name: a}", "{name: b}", partition=rules).partition
    placed = [
        place(partition, user=user, groups=groups) for user, groups in (("ann", []), ("bob", ["ops"]), ("cy", []))
    ]
    assert placed == [f"root.{name}" for name in queues]


@pytest.mark.parametrize(("only", "queue"), [("{groups: [ops]}", "root.b"), ("{users: ['a.*']}", None)])
def test_a_filter_of_groups_alone_is_applied_and_a_regular_expression_is_not(only, queue):
    rules = f"placementrules: [{{name: fixed, value: a, filter: {only}}}, {{name: fixed, value: b}}]"
    assert place(configuration("{name: a}", "{name: b}", partition=rules).partition, user="ann") == queue


@pytest.mark.parametrize(
    ("entries", "says"),
    [
        (
            "groups: [cooks, 'pan-.*']",
            "drops `pan-.*` from its groups, as a pattern counts only as a list's sole entry",
        ),
        ("users: ['a+', 'b+']", "so that list matches nobody"),
        ("groups: [cooks, 7up]", "finds valid, so that list matches only cooks"),
        ("groups: ['pan-.*']", None),
        ("users: [ann, host$]", None),
    ],
)
def test_the_entries_that_a_filter_drops_are_named(entries, says):
    texts = [
        text
        for _, text in warned("{name: a}", partition=f"placementrules: [{{name: provided, filter: {{{entries}}}}}]")
    ]
    assert [says in text for text in texts] == ([True] if says else [])
