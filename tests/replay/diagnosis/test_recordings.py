"""The fold and the rules against real schedulers."""

import json
import random
import re
from pathlib import Path

import pytest

import replay
from support.evidence import LEAK, MIXED, PANIC, RECORDINGS, evidence_of, logs_of
from ykreplay.eventstore.model.events import DumpTaken
from ykreplay.eventstore.model.times import format_time
from ykreplay.replay.history.verify import dumped_sections


def expected_of(folder):
    return json.loads((folder / "expected.json").read_text())


def false_alarms(incident, expected):
    return [
        fault.summary
        for fault in incident.conclusions.faults
        if set(fault.subjects).isdisjoint(expected["involved"]) or set(fault.subjects) & set(expected["bystanders"])
    ]


@pytest.mark.parametrize("name", RECORDINGS)
def test_the_logs_alone_fold_to_each_dump(recordings, name):
    with replay.load(*logs_of(recordings / name)) as incident:
        for file, excused in expected_of(recordings / name)["dumps"].items():
            with replay.load(recordings / name / file) as alone:
                [dump] = alone.ordered.of_kind(DumpTaken)
            state = incident.state(format_time(dump.time))
            for section, entries in dumped_sections(dump).items():
                for key, facts in entries.items():
                    facts = {fact: value for fact, value in facts.items() if f"{section}/{key}/{fact}" not in excused}
                    assert {fact: state[section][key][fact] for fact in facts} == facts, (file, section, key)
                assert section in ("applications", "queues") or state[section].keys() == entries.keys()


@pytest.mark.parametrize("name", RECORDINGS)
@pytest.mark.parametrize("given", ["logs", "all"])
def test_every_fault_is_found_with_its_cause_and_no_other(recordings, name, given):
    expected = expected_of(recordings / name)
    with replay.load(*(logs_of if given == "logs" else evidence_of)(recordings / name)) as incident:
        assert false_alarms(incident, expected) == []
        for fault in (fault for fault in expected["faults"] if given in ("all", fault["needs"])):
            hits = [
                f for f in incident.conclusions.faults if f.rule in fault["rules"] and fault["subject"] in f.subjects
            ]
            cited = {Path(link.source).name for hit in hits for link in hit.chain}
            assert hits and (not fault["cause"] or cited & set(fault["cause"])), fault["about"]
        assert not any(comparison.differences for comparison in incident.verify())


@pytest.mark.parametrize("name", [MIXED, "healthy-mixed-1.5.2", "healthy-replacements-1.8.0"])
def test_event_records_alone_give_the_dumps_applications_allocations_and_capacities(recordings, name):
    with replay.load(*(recordings / name).glob("stream-*")) as incident:
        for file in (recordings / name).glob("dump-*"):
            with replay.load(file) as alone:
                [dump] = alone.ordered.of_kind(DumpTaken)
            state, dumped = incident.state(format_time(dump.time)), dumped_sections(dump)
            for section, fact in (("applications", "state"), ("allocations", "node"), ("nodes", "capacity")):
                assert {key: state[section][key][fact] for key in dumped[section]} == {
                    key: entry[fact] for key, entry in dumped[section].items()
                }


def test_a_dump_warns_of_the_crash_before_it_happens(recordings, tmp_path):
    folder = recordings / PANIC
    (cut := tmp_path / "scheduler-2.log").write_text((folder / "scheduler-2.log").read_text().partition("panic: ")[0])
    with replay.load(folder / "scheduler-1.log", cut, *folder.glob("dump-*")) as incident:
        [finding] = incident.findings
    assert (finding.rule, finding.severity) == ("placeholder-count", "fault")
    assert "a crash is coming" in finding.summary


def test_a_dump_seeds_a_log_that_starts_in_mid_run(recordings, tmp_path):
    folder = recordings / LEAK
    (late := tmp_path / "late.log").write_text("".join((folder / "scheduler-1.log").read_text().splitlines(True)[112:]))
    with replay.load(late) as unseeded, replay.load(late, folder / "dump-1.json") as seeded:
        assert unseeded.state()["queues"]["root.a"]["allocated"] is None
        assert seeded.state()["queues"]["root.a"]["allocated"]["vcore"] == 3000


def test_a_lone_dump_is_checked_against_its_pod_cache(recordings):
    with replay.load(recordings / LEAK / "dump-4.json") as incident:
        assert [(f.rule, f.severity, f.count) for f in incident.findings] == [("allocation-without-pod", "fault", 3)]


# What is taken out of the log, by the message that shows it and the messages that go with it.
REMOVALS = {
    "release": (
        "removing allocation from node",
        "removing allocation from application|removing allocation from node|node allocation removed|ask removed",
        {"allocation-without-pod"},
    ),
    "answer": (
        "scheduler allocation processed",
        r'\tcore\.|"destination": "(Allocated|Bound)"|bind pod',
        {"request-backlog"},
    ),
}


@pytest.mark.parametrize("name", [MIXED, "healthy-mixed-1.5.2", "healthy-full-queue-1.8.0"])
@pytest.mark.parametrize("removed", REMOVALS)
def test_taking_one_thing_from_a_healthy_log_gives_the_right_rule_and_pod(recordings, tmp_path, name, removed):
    sign, belonging, rules = REMOVALS[removed]
    lines = logs_of(recordings / name)[0].read_text().splitlines(keepends=True)
    places = [index for index, line in enumerate(lines) if f"\t{sign}\t" in line and '"placeholder": true' not in line]
    for index in random.Random(name + removed).sample(places, min(3, len(places))):
        pod = re.search(r'"allocation(?:Key|ID|Id)": "([0-9a-f-]{36})', lines[index])[1]
        # The pod's later life is taken out too, and the log goes on for long enough to tell.
        later = (
            []
            if removed == "release"
            else [at for at in range(index, len(lines)) if pod in lines[at] and "Complete" in lines[at]]
        )
        end = later[0] - 1 if later else len(lines)
        kept = [line for line in lines[:end] if not (pod in line and re.search(belonging, line))]
        kept = [line for line in kept if "Shutdown signal" not in line and "Application removed" not in line]
        (log := tmp_path / "changed.log").write_text(
            "".join(kept) + "2027-01-01T00:00:00.000Z\tINFO\tcore\tx.go:1\tstill here\n"
        )
        with replay.load(log) as incident:
            assert rules & {fault.rule for fault in incident.conclusions.faults if pod in fault.subjects}, pod


def test_a_pod_whose_binding_failed_is_pending_although_the_cache_gives_it_a_node(recordings):
    with replay.load(max((recordings / "2895-abandoned-pod-1.5.2").glob("dump-*"))) as incident:
        assert [found.summary for found in incident.findings] == [
            "default/batch-1 is Pending, and the core does not know it"
        ]
