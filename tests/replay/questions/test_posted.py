"""The same message in the forms that people post, and answers that claim no more than the paste shows."""

import json
import textwrap

import pytest

import ykreplay.replay as replay
from ykreplay.cli.render.pending import pending_lines
from ykreplay.eventstore.ingest.stacks import read_goroutines
from ykreplay.replay.questions import shown


@pytest.fixture
def pasted(tmp_path):
    def load(text):
        (tmp_path / "paste.txt").write_text(text)
        return replay.load(tmp_path / "paste.txt")

    return load


def shows(incident):
    return [one.text for one in shown.shown(incident)]


def record(level, message, **fields):
    return f"2027-01-01T00:00:00.000Z\t{level}\tshim.context\tcache/context.go:1\t{message}\t{json.dumps(fields)}\n"


TOO_LARGE = (
    "queue root.a cannot fit application fig: task group request map[vcore:6000] "
    "larger than max queue allocation map[vcore:4000]"
)


@pytest.mark.parametrize(
    "text",
    [
        TOO_LARGE,
        textwrap.fill(TOO_LARGE, 40, initial_indent="> ", subsequent_indent="> "),
        f"status:\n  message: '{TOO_LARGE}'\n  phase: Failed\n",
        f'It ends in\n"status": {{\n  "message": "{TOO_LARGE}",\n  "phase": "Failed"\n}}\n',
    ],
)
def test_a_rejection_gives_one_answer_in_every_form(pasted, text):
    incident = pasted(text)
    assert shows(incident) == ["fig was rejected: its gang asks for 6 CPU, and root.a allows 4 CPU"]
    assert shown.next_source(incident, shown.shown(incident)) == "configuration"


def test_a_listed_pod_keeps_the_reason_for_which_the_shim_failed_it(pasted):
    status = {"phase": "Failed", "reason": "ApplicationRejected", "message": " failed to place application fig"}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "fig-0", "uid": "u1"}, "status": status}
    incident = pasted(json.dumps(pod | {"spec": {"schedulerName": "yunikorn"}}))
    assert "failed to place application fig" in incident.why("fig-0").text


def test_a_message_cut_out_of_an_event_record_keeps_its_size(pasted):
    text = 'Application fig does not fit into root.a queue\\"\ntimestampNano:1 resource:{resources:{key:\\"vcore\\"\n'
    [said] = shows(pasted(text + "value:{value:3000}}}"))
    assert said.endswith("root.a queue, asking for [3 CPU]")


QUEUE = ['"queuename": "root.a",', '"pendingResource": {"pods": 4},', '"maxResource": {"vcore": 2000},']
QUEUE += ['"allocatedResource": {"vcore": 2000},']


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("".join(f"dump.json-{n}-    {line}\n" for n, line in enumerate(QUEUE)), "root.a has 2 of 2 CPU"),
        ("\n".join([*QUEUE, '"queuename": "root.b",']), "root.a has 2 of 2 CPU allocated; pending: 4 pods"),
        ("\n".join(QUEUE[1:]), "not in the paste has 2 of 2 CPU"),
        ("Warning  FailedScheduling  1s (x9 over 12m)  yunikorn  volume is missing\n", "a pod has waited 12 min"),
    ],
)
def test_pending_tells_of_waits_that_have_no_pods_name(pasted, text, says):
    pending = pasted(text).pending()
    assert [says in sentence for sentence in pending.unnamed] == [True]
    assert next(pending_lines(pending))[0][0] == "At least one pod waits"


def test_placeholders_in_a_table_belong_to_the_pods_that_their_names_begin_with(pasted):
    names = {"fig-1-x": "Pending", "fig-2-x": "Pending", "tg-fig-1-all-abc": "Pending", "tg-fig-1-all-def": "Running"}
    incident = pasted("".join(f"{name}  0/1  {status}  0  20s\n" for name, status in names.items()))
    member, other = incident.why("fig-1-x"), incident.why("fig-2-x")
    assert "1 of 2 placeholders" in member.text and member.needs == ["events"]
    assert other.reason == "unknown" and "expire" not in other.text


def test_any_pod_that_a_line_names_can_be_asked_about(pasted):
    log = record("WARN", "something odd", podName="fig-0", error="a reason")
    log += record("INFO", "task added", appID="fig", taskID="u1")
    log += record("INFO", "bind pod to node", podName="fig-1", podUID="u1", nodeID="n1")
    incident = pasted(log)
    assert incident.why("fig-0").text.endswith("something odd: a reason")
    assert incident.why("fig-1").uid == "u1"


def test_what_every_healthy_start_prints_is_no_complaint(pasted):
    log = record("WARN", "App manager is not registered") + record("WARN", "something odd")
    log += "W0101 00:00:00.000000 1 feature_gate.go:1] Setting GA feature gate Some=false.\n"
    assert [found.message for found in pasted(log).conclusions.complaints] == ["something odd"]


def test_a_goroutine_outside_yunikorn_is_named_by_what_waits():
    trace = (
        "goroutine 1 [sync.Cond.Wait]:\nruntime.gopark(0x0)\nsync.(*Cond).Wait(0x0)\nk8s.io/x/cache.(*FIFO).Pop(0x1)\n"
    )
    assert [group.function for group in read_goroutines(trace).groups] == ["cache.(*FIFO).Pop"]
