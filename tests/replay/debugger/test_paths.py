import json

import pytest
from prompt_toolkit.document import Document

import replay
from support.evidence import CRASH_EXAMPLE, evidence_of
from ykreplay.cli.debugger.completion import Words
from ykreplay.fsm import view
from ykreplay.replay.debugger import stops
from ykreplay.replay.debugger.paths import parse_path
from ykreplay.replay.debugger.records import STATE_FIELDS, fields_of
from ykreplay.replay.debugger.session import Session

COUNTERS = "applications/spark-pi/placeholderData/spark-driver"


@pytest.fixture(scope="module")
def crash():
    with replay.load(CRASH_EXAMPLE) as incident:
        yield incident


def value(incident, text, at="end"):
    return parse_path(incident, text).read(incident.cursor().seek(incident.position(at)))


def hits(incident, stop):
    session = Session(incident)
    session.go(0)
    session.add_stop(stop)
    return [session.seq for _ in iter(lambda: session.run(backwards=False), None)]


def test_a_counter_is_there_then_unknown_after_the_restart_then_absent(debug):
    commands = [line for _ in range(3) for line in ("continue", f"print {COUNTERS}")]
    replies = debug([CRASH_EXAMPLE], "goto start", f"watch {COUNTERS}", *commands)[3::2]
    assert [(reply["source"], reply["known"], bool(reply["value"]), reply["dump"] is None) for reply in replies] == [
        ("dump-1.json:1", True, True, False),
        ("scheduler-2.log:1", False, False, True),
        ("dump-2.json:1", True, False, False),
    ]


def test_a_task_group_has_its_placeholders_from_the_log_and_no_counters_before_a_dump(crash):
    groups = value(crash, "applications/spark-pi/task_groups", "scheduler-2.log:117")
    assert groups == {"spark-driver": {"placeholders": 1, "pending": 0, "counters": None}}
    assert value(crash, "applications/spark-pi/task_groups/spark-executor/counters/replaced") == 0


def test_any_field_of_a_dump_is_a_path_even_one_that_no_reader_knows(tmp_path):
    dump = json.loads((CRASH_EXAMPLE / "dump-2.json").read_text())
    dump["nodes"][0]["nodesInfo"][0]["novel"] = {"example.com/rack": [7, 8]}
    (tmp_path / "dump.json").write_text(json.dumps(dump, sort_keys=True, indent=1))
    with replay.load(tmp_path / "dump.json") as incident:
        assert value(incident, "dump/applications") == dump["applications"]
        for start in ("nodes/n1", "nodes/n1/dump", "dump/nodes/default/nodesInfo/n1"):
            assert value(incident, f"{start}/novel/example.com/rack/1") == 8
        assert value(incident, "queues/root.a/runningApps") == 1


def test_an_export_still_has_the_fields_that_were_read(cli, tmp_path):
    cli("export", CRASH_EXAMPLE, "-o", "all.jsonl")
    with replay.load(tmp_path / "all.jsonl") as incident:
        assert value(incident, "applications/spark-pi/dump/counters/spark-executor/count") == 1


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("queues/root.a/running_applications", ["spark-pi"]),
        ("users/nobody/allocated/cpu", 2500),
        ("nodes/n1/schedulable", True),
        ("nodes/n1/available/vcore", 1500),
        ("pods/spark/pi-driver/shim/state", "Scheduling"),
        ("pods/pi-driver/core/state", "replacing"),
        ("pods/pi-driver/kubernetes/state", "Pending"),
        ("tasks/pi-driver/info/phase", "Pending"),
        ("applications/spark-pi/task_groups/*/placeholders", {"spark-driver": 1, "spark-executor": 1}),
        ("scheduler/run", 2),
    ],
)
def test_what_the_fold_knows(crash, text, expected):
    assert value(crash, text, "dump-2.json:1") == expected


def test_a_user_s_usage_is_unknown_while_some_application_s_user_is(crash):
    with replay.load(CRASH_EXAMPLE / "scheduler-2.log") as after_restart:
        assert value(after_restart, "users/nobody/allocated", "scheduler-2.log:117") is None
    # The run before says whose the recovered applications are.
    assert value(crash, "users/nobody/allocated", "scheduler-2.log:117")["vcore"] == 1500


def test_a_namespace_and_a_pod_both_take_a_star(crash):
    assert len(value(crash, "tasks/default/*")) == 1
    assert value(crash, "tasks/web-0/*")["phase"] == "allocated"


def test_every_field_can_be_printed_and_state_json_has_no_other(crash):
    state = crash.cursor().seek(crash.position("dump-2.json:1"))
    for start in ("pods/pi-driver", "applications/web", "nodes/n1", "queues/root.a", "users/nobody", "scheduler"):
        everything = parse_path(crash, f"{start}/*").read(state)
        assert everything.keys() >= fields_of(start.partition("/")[0]).keys()
        assert {name: parse_path(crash, f"{start}/{name}").read(state) for name in everything} == everything
    assert list(STATE_FIELDS) == list(view.SECTIONS)
    for section, fields in STATE_FIELDS.items():
        assert all(list(entry) == list(fields) for entry in view.section(state, section).values())


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("healthy-preemption-1.8.0", "queues/root/preempting"),
        ("healthy-preemption-1.8.0", "queues/*/victims"),
        ("healthy-preemption-1.8.0", "nodes/*/reservations"),
        ("healthy-preemption-1.8.0", "applications/*/reservations"),
        ("healthy-preemption-1.8.0", "users/*/allocated"),
        ("2562-replace-panic-1.4.0", "applications/spark-pi/task_groups"),
        ("2562-replace-panic-1.4.0", "queues/root.a/running_applications"),
        ("2562-replace-panic-1.4.0", "pods/*/kubernetes"),
    ],
)
def test_a_watch_misses_no_change(recordings, name, text):
    with replay.load(*evidence_of(recordings / name)) as incident:
        watch, cursor, changes = stops.watch(incident, text), incident.cursor(), []
        keys = {
            key for _ in cursor.each(len(incident)) for key in watch.paths[0].keys or watch.paths[0].look(cursor.state)
        }
        before = {key: watch.read(cursor.seek(0), key) for key in keys}
        for event in cursor.each(len(incident)):
            after = {key: watch.read(cursor.state, key) for key in keys}
            if any(after[key] != before[key] and watch.counts(before[key], after[key]) for key in keys):
                changes.append(event.seq)
            before = after
        assert hits(incident, watch) == changes
        assert len(changes) > 1


def test_a_list_compares_by_its_members_and_its_length(crash):
    path = "queues/root/running_applications"
    for condition, holds in (("== web", lambda names: "web" in names), ("> 1", lambda names: len(names) > 1)):
        seq = hits(crash, stops.breakpoint_on(crash, f"{path} {condition}"))[0]
        assert [holds(value(crash, path, at) or []) for at in (seq - 1, seq)] == [False, True]


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("applications/spark-pi/placeholderdata", "did you mean placeholderData"),
        ("applications/spark-pi/task_groups/spark-driver/counters/replace", "did you mean replaced"),
        ("pods/pi-driver/phase/x", "has no parts"),
        ("users/nobdy", "did you mean nobody"),
    ],
)
def test_a_misspelt_path_is_refused(crash, text, hint):
    with pytest.raises(replay.UsageError, match=hint):
        parse_path(crash, text)


@pytest.mark.parametrize(
    "text",
    [
        "applications/spark-pi/placeholderData",
        "applications/spark-pi/placeholderData/spark-executor",
        "applications/spark-pi/task_groups/spark-driver/counters",
        "pods/pi-driver/kubernetes",
        "users/nobody",
        "dump/partitions",
    ],
)
def test_completion_finds(crash, text):
    session = Session(crash)
    session.go(len(crash))
    assert text in [found.text for found in Words(session).get_completions(Document(f"watch {text[:-2]}"), None)]
