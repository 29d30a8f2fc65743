"""Each kind of value, masked by itself. test_redaction.py has whole incidents."""

import csv
import json

import msgspec
import pytest

from support.evidence import DATA
from ykreplay.eventstore.ingest.configuration import read_configuration
from ykreplay.eventstore.ingest.logs import messages
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model import observations as o
from ykreplay.eventstore.model.configuration import Configuration, Flaw
from ykreplay.eventstore.model.workloads import GangFlaw, PodTemplate, Workload
from ykreplay.eventstore.redaction.events import EventNamer, EventRedactor
from ykreplay.eventstore.redaction.lines import redact_line
from ykreplay.eventstore.redaction.pseudonyms import Pseudonyms

HEAD = "2026-01-01T00:00:00.000Z\tINFO\tcore\tx.go:1"
UID = "0b6f3c1e-7a52-4d0e-9c11-5e2f8a7d4b90"


def masked(value):
    return EventRedactor(Pseudonyms())(value)


def filled(kind, text):
    """A value of a type with the text in every place that takes any."""
    match kind:
        case msgspec.inspect.StrType():
            return text
        case msgspec.inspect.LiteralType():
            return kind.values[-1]
        case msgspec.inspect.UnionType():
            return filled(next(one for one in kind.types if not isinstance(one, msgspec.inspect.NoneType)), text)
        case msgspec.inspect.ListType():
            return [filled(kind.item_type, text)]
        case msgspec.inspect.DictType():
            return {text: filled(kind.value_type, text)}
        case msgspec.inspect.StructType() if kind.cls is Configuration:
            return Configuration()
        case msgspec.inspect.StructType():
            return kind.cls(**{field.name: filled(field.type, text) for field in kind.fields})
    return 1


def test_no_field_of_any_event_is_trusted():
    for kind in msgspec.inspect.multi_type_info(list(e.KINDS.values())):
        assert "Acme" not in repr(masked(filled(kind, "AcmePayroll")))


def test_a_wrong_constant_stays_wrong_and_a_right_one_stays():
    wrong, right = o.Taint("", "", "Acme", "Acme"), o.Taint("", "", "NoExecute", "Exists")
    assert (masked(wrong), masked(right)) == (o.Taint("", "", "word1", "word1"), right)


def test_every_state_and_trigger_is_a_constant():
    with (DATA / "state-machines.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    words = {word for row in rows for column in ("source", "event", "destination") for word in row[column].split(",")}
    assert len(words) > 40 and {word for word in words if Pseudonyms().constant(word) != word} == set()


def test_only_frames_of_open_source_are_kept():
    crash = e.ProcessCrashed(frames=["objects.(*Queue).Add", "acme.(*Payroll).Run", "runtime.gopanic"])
    assert masked(crash).frames == ["objects.(*Queue).Add", "_", "runtime.gopanic"]
    assert masked(o.StackGroup("select", "acme.Wait")) == o.StackGroup("select", "_")
    assert masked(o.StackGroup("chan send", "cache.Add")) == o.StackGroup("chan send", "cache.Add")


def test_each_field_is_masked_as_what_it_is():
    def pod(name, application, node, queue, selector, controller, resource):
        named = {"application": application, "node": node, "queue": queue, "controller": controller}
        return o.PodInfo(UID, name, resource=resource, selector=selector, cause="queue", priority=5, **named)

    real = pod("a/b", "c", "d", "root.e", {"f": "g"}, "H", {"vcore": 1, "i.com/j": 2})
    resource = {"vcore": 1, "example.com/resource1": 2}
    assert masked(real) == pod("ns1/pod1", "app1", "node1", "root.queue1", {"label1": "label2"}, "kind1", resource)
    assert masked(o.NodeInfo("a")).name == masked(o.DumpedNode("a")).name == "node1"
    assert masked(o.Taint("node.kubernetes.io/not-ready")).key == "node.kubernetes.io/not-ready"
    assert masked(e.ProcessStarted(release="1.5.2-acme")).release == "1.5.2"
    assert masked(e.ProcessStarted(release="acme")).release == ""
    assert masked(e.DumpTaken(unread=["usedResource", "acme"])).unread == ["usedResource", "_"]
    assert masked(o.NodeInfo("a", labels={"b": "c"})).labels == {"label1": "label2"}
    assert masked(e.TaskFailed(pod="tg-a", reason="acme failed")) == e.TaskFailed(pod="tg-pod1", reason="_ failed")
    assert EventNamer(Pseudonyms())(e.TaskFailed(reason="acme")).reason == "acme"
    assert EventRedactor(Pseudonyms()).of_field("node")("acme") == "node1"


def test_what_a_manifest_cites_stays():
    template = PodTemplate(o.PodInfo("", ""), ["sidecars"], [4], [GangFlaw("quantity", 4)], lines={"gang": 3})
    workload = Workload("Job", "", templates=[template], line=1, lines={"start": 1, "end": 9})
    assert masked(workload) == workload


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("  ", ""),
        ("acme's own words", "(withheld)"),
        ("panic: acme is nil", "panic: _ is nil"),
        ("goroutine 77 [acme]:", "goroutine 1 [running]:"),
        ("github.com/apache/yunikorn-core/pkg/x.(*Y).Z(0xc0)", "github.com/apache/yunikorn-core/pkg/x.(*Y).Z(...)"),
        ("acme.com/payroll.Run(0xc0)", "(withheld)"),
        ("\t/home/acme/yunikorn-core@v1.5.2-acme/pkg/x.go:12 +0x1f", "\tyunikorn-core@v1.5.2/x.go:12"),
        ("\t/home/acme/payroll.go:12", "\t_/_.go:0"),
        ("\tacme.com/runtime/payroll.go:12 +0x1f", "\t_/_.go:0"),
        ("\t/usr/local/go/src/runtime/panic.go:12 +0x1f", "\t_/panic.go:12"),
        ("\tgithub.com/apache/yunikorn-k8shim/pkg/cache/task.go:12", "\t_/task.go:12"),
        ("\t/root/go/pkg/mod/k8s.io/apimachinery@v0.27.3/pkg/util/wait/backoff.go:12", "\t_/backoff.go:12"),
        (f"{HEAD}\tfailed".replace("x.go", "cache/x.go"), f"{HEAD}\tfailed"),
        (f"{HEAD}\tacme failed".replace("x.go", "acme/x.go"), f"{HEAD}\t_ failed".replace("x.go:1", "_.go:0")),
        pytest.param(f"{HEAD}\t{'a' * 100_000}", "(withheld)", id="too long"),
        (f"{HEAD}\tfailed\t[1]", f"{HEAD}\tfailed"),
        (f'{HEAD}\tfailed\t{{"acme', f"{HEAD}\tfailed"),
        (f"{HEAD}\tBuild info: version=1.5.2-acme date=x", f"{HEAD}\tBuild info: version=1.5.2"),
        (f"{HEAD}\tBuild info: version=x isPluginVersion=true", f"{HEAD}\tBuild info: version= isPluginVersion=true"),
        (f"{HEAD}\tBuild info: version=x isPluginVersion=false", f"{HEAD}\tBuild info: version= isPluginVersion=false"),
    ],
)
def test_a_line(line, expected):
    assert redact_line(line, Pseudonyms()) == expected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"source": "AcmePayroll", "event": "acmePayroll"}, {"source": "_", "event": "_"}),
        ({"source": "Reserving", "askAge": "1m2.5s"}, {"source": "Reserving", "askAge": "1m2.5s"}),
        ({"user": "Reserving", "groups": ["acme"], "acme": 1, "user1": 1}, {"user": "_", "groups": ["_"]}),
        ({"count": 7, "user": 7, "ready": True, "pod": None}, {"count": 7, "user": "_", "ready": True, "pod": None}),
        ({"node": {"nodeID": "acme", "acme": 1}}, {"node": {"nodeID": "_"}}),
        ({"resources": {"a.com/b": {"value": 3}}}, {"resources": {"example.com/resource1": {"value": 3}}}),
    ],
)
def test_the_fields_of_a_line(fields, expected):
    line = redact_line(f"{HEAD}\tfailed\t{json.dumps(fields)}", Pseudonyms())
    assert json.loads(line.rpartition("\t")[2]) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("queue: root.etl has queue", "queue: root.queue2 has queue1"),
        ("etl.acme etl/acme acme acme failed", "_ failed"),
        (f"{UID} failed", "_ failed"),
        (
            "vcore:5 a.com/b:6 port:7 {value:8} value:9 memory:x1",
            "vcore:5 example.com/resource1:6 _:_ {value:8} value:_ memory:_",
        ),
        ("etl:5 {count:6} default", "queue2:_ {count:_} default"),
    ],
)
def test_free_text(text, expected):
    names = Pseudonyms()
    names.queue("queue.etl")
    names.resource("a.com/b")
    assert names.text(text) == expected


def test_a_message_that_is_read_stays_whatever_has_the_same_name():
    names = Pseudonyms()
    for message in ("task added", *messages.START_MESSAGES):
        names.of(message.split()[0], "app")
        assert redact_line(f"{HEAD}\t{message}", names) == f"{HEAD}\t{message}"


def test_a_pseudonym_avoids_the_names_that_are_taken():
    names = Pseudonyms()
    names.avoid({"app1"})
    assert [names.of(name, "app") for name in ("a", "b", "a")] == ["app2", "app3", "app2"]
    assert names.text(f"{names.pod(UID)} {UID}-1 {UID}-acme") == f"{UID} {UID}-1 _"


CONFIGURATION = """
partitions:
- name: {partition}
  nodesortpolicy: {{type: {policy}, resourceweights: {{{resource}: 2}}}}
  usergroupresolver: {{type: {policy}}}
  limits: [{{users: [{user}]}}]
  placementrules:
  - name: fixed
    value: root.{queue}
    filter: {{type: deny, users: ["{pattern}"], groups: [{group}]}}
    parent: {{name: tag, value: {tag}, filter: {{users: ["*"], groups: [{group}, "{bad_group}"]}}}}
  - {{name: {policy}, filter: {{type: {policy}, groups: ["{bad_group}", {group}]}}}}
  - name: provided
  queues:
  - name: Root
    submitacl: "{user} {group}"
    adminacl: "{user} *"
    queues:
    - name: "{bad_queue}"
      properties: {{preemption.delay: 5m, priority.offset: {offset}, {key}: fair}}
      resources: {{max: {{memory: 4Gi, {resource}: {amount}}}, guaranteed: {{{resource}: 1}}}}
      childtemplate: {{resources: {{max: {{{resource}: 2}}}}}}
      limits:
      - {{limit: {limit}, users: [{user}], groups: [{group}], maxresources: {{{resource}: 3}}}}
"""


def test_a_configuration_keeps_its_shape_and_its_mistakes():
    real = {"partition": "p", "policy": "n", "resource": "a.com/b", "queue": "q", "pattern": "u.*", "group": "g"}
    real |= {"tag": "t", "bad_group": "7h", "user": "u", "bad_queue": "r r", "offset": "o", "key": "k"}
    real |= {"amount": "lots", "limit": "l"}
    expected = {"partition": "partition1", "policy": "word3", "resource": "example.com/resource1", "queue": "queue2"}
    expected |= {"pattern": "pattern1.*", "group": "group1", "tag": "word2", "bad_group": "group2!", "user": "user1"}
    expected |= {"bad_queue": "queue1!", "offset": "word1", "key": "key1", "amount": "_", "limit": "limit1"}
    before, after = (read_configuration(CONFIGURATION.format(**names), "file") for names in (real, expected))
    found = masked(e.ConfigurationGiven(configuration=before)).configuration
    assert found.partition.root.name == before.partition.root.name
    assert (found.partitions, found.checksum) == (after.partitions, "checksum1")


@pytest.mark.parametrize(
    ("flaw", "expected"),
    [
        (Flaw("syntax", 1, expected="found acme"), Flaw("syntax", 1, expected="found _")),
        (Flaw("wrong-type", 1, "max.acme", "text"), Flaw("wrong-type", 1, "max", "text")),
        (Flaw("unknown-key", 1, "acme"), Flaw("unknown-key", 1, "key1")),
        (Flaw("unknown-key", 1, "submitACL", "submitacl"), Flaw("unknown-key", 1, "submitACL", "submitacl")),
    ],
)
def test_a_flaw_of_a_configuration(flaw, expected):
    assert masked(e.ConfigurationGiven(configuration=Configuration(flaws=[flaw]))).configuration.flaws == [expected]
