import json

import pytest

from support.evidence import LEAK, MIXED, PANIC, logs_of


def test_why_names_the_dead_holders_and_the_finding(cli, recordings):
    answer = cli("why", "report-0", recordings / LEAK, "--json").json
    assert [(holder["pod"], holder["alive"]) for holder in answer["holders"]] == [
        (f"spark/etl-{n}-exec", False) for n in range(3)
    ]
    assert (answer["findings"], len(answer["blockers"])) == (["allocation-without-pod"], 3)


def test_why_names_live_holders_and_no_finding(cli, recordings):
    folder = recordings / "healthy-full-queue-1.8.0"
    at = next(
        line.split()[0] for line in (folder / "actions.txt").read_text().splitlines() if line.endswith("snapshot 1")
    )
    for position in (at, "2026-12-25T16:51:00Z"):
        answer = cli("why", "sim-2", folder, "--at", position, "--json").json
        assert [(holder["pod"], holder["alive"]) for holder in answer["holders"]] == [
            ("default/sim-0", True),
            ("default/sim-1", True),
        ]
        assert (answer["reason"], answer["findings"]) == ("queue", [])
    assert "has waited 24 s" in answer["answer"]
    unknown = cli("why", "sim-2", *logs_of(folder), "--at", "16:52:00", "--json").json
    assert (unknown["reason"], unknown["unknown"][0]) == ("unknown", "the limits of root.a")
    afterwards = cli("why", "sim-2", folder, "--json").json
    assert "2.5 s in the shim, 130 s behind the maximum of root.a" in afterwards["answer"]
    assert "root.a is full (2 of 2 CPU), held by sim-0 and sim-1" in afterwards["answer"]
    assert (afterwards["reason"], afterwards["waited_for"]) == ("running", "queue")


def test_why_names_the_preemptor(cli, recordings):
    folder = recordings / "healthy-preemption-1.8.0"
    victim = next(event["pod"] for event in cli("events", folder, "--json").json_lines if event["kind"] == "Preempted")
    assert "was preempted by default/urgent-0" in cli("why", victim, folder, "--json").json["answer"]


@pytest.mark.parametrize(
    ("name", "pod", "at", "reason", "findings"),
    [
        ("2860-gang-deadlock-1.5.2", "gang-a-0", "end", "gang", ["gang-deadlock"]),
        ("2895-abandoned-pod-1.5.2", "batch-1", "end", "failed", ["pod-without-ask"]),
        ("2784-daemonset-stuck-1.5.2", "ipmi-n2", "end", "not-attempted", ["starved-ask"]),
        ("2784-daemonset-stuck-1.5.2", "csi-node-n1", "end", "nodes", []),
        ("2895-queue-node-mismatch-1.5.2", "infer-0", "end", "queue", ["ledger-mismatch"]),
        (
            "2526-restart-drift-1.5.2",
            "fresh",
            "17:11:00",
            "core-not-told",
            ["allocation-without-pod", "request-backlog"],
        ),
        (PANIC, "pi-driver", "scheduler-2.log:150", "replacing", ["crash"]),
        (MIXED, "too-big", "dump-2.json:1", "too-large", []),
    ],
)
def test_why_gives_the_reason(cli, recordings, name, pod, at, reason, findings):
    answer = cli("why", pod, recordings / name, "--at", at, "--json").json
    assert (answer["reason"], answer["findings"]) == (reason, findings), json.dumps(answer["answer"])
    assert answer["chain"]


@pytest.mark.parametrize(
    ("recording", "name", "says", "never"),
    [
        ("healthy-soft-gang-timeout-1.8.0", "ray-0", ["for its gang", "timed out"], "20 s in the shim"),
        ("healthy-full-queue-1.8.0", "sim-3", ["root.a"], "for room"),
        (MIXED, "train-0", ["while the scheduler was down"], "runs on"),
        ("healthy-preemption-1.8.0", "hog", ["preempted", "urgent-0"], "is unknown"),
        ("healthy-node-lost-1.8.0", "n2", ["removed", "map-"], "is unknown"),
    ],
)
def test_why_is_as_right_afterwards(cli, recordings, recording, name, says, never):
    answer = cli("why", name, recordings / recording, "--json").json["answer"]
    assert ([part for part in says if part not in answer], never in answer) == ([], False), answer
