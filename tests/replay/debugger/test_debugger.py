import sys

import pexpect
import pytest

import replay
from support.evidence import EXAMPLE, MIXED, PANIC, evidence_of, logs_of
from ykreplay.replay.debugger import stops
from ykreplay.replay.debugger.session import Session


def test_it_opens_at_the_first_finding_else_at_the_start(debug, recordings):
    assert debug([EXAMPLE], "when")[0]["source"] == "scheduler.log:100"
    assert debug(logs_of(recordings / MIXED), "when")[0]["seq"] == 0


def test_moving(debug):
    commands = [
        "goto 10",
        "step 3",
        "",
        "rev step",
        "mark m",
        "goto +5",
        "back",
        "goto end",
        "step",
        "goto m",
        "rewind",
        "rev next",
    ]
    assert [line["seq"] for line in debug([EXAMPLE], *commands)] == [10, 13, 16, 15, 15, 20, 15, 133, 133, 15, 0, 0]


@pytest.mark.parametrize("place", ["scheduler.log:111", "2026-12-25T18:37:23.714+02:00", "16:37:23.714", "+3130ms"])
def test_goto_takes_every_kind_of_place(debug, place):
    assert debug([EXAMPLE], f"goto {place}")[0]["time"][:22] == "2026-12-25T16:37:23.71"


@pytest.mark.parametrize(
    ("stop", "source"),
    [
        ("break PlaceholderReplaced", "scheduler.log:111"),
        ("break ReplacementStarted etl-1-exec", "scheduler.log:146"),
        ("break task Scheduling->Completed", "scheduler.log:100"),
        ("break finding", "scheduler.log:100"),
        ("break queues/root.a/allocated/cpu >= 3000m and nodes/n1/allocated/memory > 1Gi", "scheduler.log:182"),
        ("break tasks/report-0/state == Scheduling or applications/etl-0/state == Failed", "scheduler.log:221"),
        ("watch allocations/spark/etl-0-exec", "scheduler.log:111"),
    ],
)
def test_continue_stops_at(debug, stop, source):
    *_, hit, _, end = debug([EXAMPLE], "goto start", stop, "continue", "disable", "continue")
    assert (hit["source"], end["seq"]) == (source, 133)


@pytest.mark.parametrize(
    "path",
    [
        "queues/root/allocated",
        "tasks/job-rr4wq7-0/state",
        "allocations/job-rr4wq7-0",
        "applications/spark-fr9xg7/state",
    ],
)
def test_a_watch_stops_at_every_change_in_both_directions(recordings, path):
    with replay.load(*evidence_of(recordings / MIXED)) as incident:
        session = Session(incident)
        watch = session.add_stop(stops.watch(incident, path))
        values = [watch.read(session.cursor.seek(seq)) for seq in range(len(incident) + 1)]
        changes = [
            seq
            for seq in range(1, len(values))
            if values[seq] != values[seq - 1] and watch.counts(*values[seq - 1 : seq + 1])
        ]
        forwards = [session.seq for _ in iter(lambda: session.run(False), None)]
        backwards = [session.seq for _ in iter(lambda: session.run(True), None)]
    assert forwards == changes == backwards[::-1] != []


def test_a_negative_total_stops_at_the_subtraction_and_nothing_was_ever_added(debug, recordings):
    paths = evidence_of(recordings / "2895-negative-occupied-1.5.2")
    _, stop, history = debug(paths, "break nodes/n2/occupied/vcore < 0", "continue", "history log-agent")
    assert stop["kind"] == "ForeignPodRemoved"
    assert [event["kind"] for event in history["events"]][1:] == [
        "ForeignPodSkipped",
        "OrphanAdopted",
        "ForeignPodRemoved",
    ]


def test_diff_across_a_restart_shows_what_was_lost(debug, recordings):
    [reply] = debug(logs_of(recordings / "2498-restart-fails-pods-1.5.2"), "diff scheduler-1.log:90 end")
    assert any(change["path"].startswith("allocations/") and change["after"] is None for change in reply["differences"])


@pytest.mark.parametrize(
    ("command", "hint"),
    [
        ("contnue", "did you mean continue"),
        ("why reprot-0", "did you mean report-0"),
        ("print queus/root", "did you mean queues"),
        ("watch nodes/n1/ocupied", "did you mean occupied"),
        ("break Alocated", "did you mean Allocated"),
        ("break Runing->Failed", "did you mean Running"),
        ("break __import__('os') == 1", "the state has no"),
        ("step -1", "not a positive number"),
        ("goto", "write goto PLACE"),
        ("goto scheduler.log:99999", "has only 226 lines"),
    ],
)
def test_a_mistake_gets_a_hint_and_the_script_goes_on(cli, command, hint):
    result = cli("debug", EXAMPLE, "--json", "-c", command, "-c", "step")
    mistake, step = result.json_lines
    assert (result.status, hint in mistake["error"], step["seq"]) == (2, True, mistake["seq"] + 1)


def test_the_real_prompt(tmp_path):
    child = pexpect.spawn(
        sys.executable, ["-m", "ykreplay", "debug", str(EXAMPLE)], encoding="utf-8", timeout=60, dimensions=(50, 200)
    )

    def enter(keys, expected):
        child.expect_exact("\x1b[?2004h")  # prompt_toolkit is ready for keys
        child.send(keys)
        child.expect_exact(expected)

    enter("goto end\r", "This is the end.")
    enter("wat\t", "ch")
    child.send(" queues/root.a/allocated\r")
    child.expect_exact("1: watch queues/root.a/allocated")
    enter("rewind\r", "scheduler.log:182")
    enter("\r", "scheduler.log:135")
    enter("half a line\x03", "\x1b[?2004l")
    enter("when\r", "of 133")
    child.expect_exact("\x1b[?2004h")
    child.sendeof()
    child.expect(pexpect.EOF)
    assert child.wait() == 0


def test_completion_offers_commands_names_and_paths():
    from prompt_toolkit.document import Document

    from ykreplay.cli.debugger.completion import Words

    with replay.load(EXAMPLE) as incident:
        words = Words(Session(incident))
        offers = {
            text: [c.text for c in words.get_completions(Document(text), None)]
            for text in ("rew", "why repo", "p queues/root.a/al")
        }
    assert offers == {
        "rew": ["rewind"],
        "why repo": ["report", "report-0"],
        "p queues/root.a/al": ["queues/root.a/allocated", "queues/root.a/allocatedResource"],
    }


def test_about_follows_every_name_of_a_pod_and_keeps_starts_and_crashes(recordings):
    with replay.load(*logs_of(recordings / PANIC)) as incident:
        story = [event.kind for event in incident.events("spark-pi")]
        wanted = iter(story)
        assert all(
            kind in wanted
            for kind in ("Allocated", "ProcessStarted", "AllocationRecovered", "ReplacementStarted", "ProcessCrashed")
        )
        [allocated] = [event for event in incident.events("web-0") if event.kind == "Allocated"]
        names = (allocated.pod, allocated.pod[:6], allocated.alias, "web-0", "default/web-0")
        assert len({tuple(event.seq for event in incident.events(name)) for name in names}) == 1


def test_a_uid_does_not_lead_to_a_later_pod_of_the_same_name(tmp_path):
    moves = [replay.events.TaskMoved(10**18, pod=uid, alias="ns/db-0", to_state="Bound") for uid in ("old", "new")]
    with replay.append(moves, tmp_path / "a.db") as incident:
        assert [event.pod for event in incident.events("old")] == ["old"]
        assert [event.pod for event in incident.events("db-0")] == ["old", "new"]
