"""What the subjects of a finding share, and their twins."""

import pytest

from support.scenario import uid
from support.traffic import Traffic
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.times import SECOND
from ykreplay.replay.diagnosis import wording
from ykreplay.replay.diagnosis.causes import explaining, reading


@pytest.fixture
def t():
    traffic = Traffic()
    traffic.lives(30)
    return traffic


def leak(t, phase="Succeeded"):
    name = t.begin()
    t.end(name, phase, released=False)
    t.wait(20)
    return name


def test_a_step_that_only_the_leaked_pods_took_is_named_with_its_counts(t):
    leak(t, "Failed"), leak(t, "Failed")
    [finding] = t.findings()
    [shared] = finding.explanation.shared
    assert (shared.trait, shared.subjects, shared.others_with_it, shared.others) == ("it ends as Failed", 2, 0, 30)
    assert wording.cause(finding).startswith("Cause (inferred): each of pod-30 and pod-31 ends as Failed: 2 of 2")


def test_a_step_that_many_healthy_pods_took_too_is_no_cause(t):
    for _ in range(5):
        t.end(t.begin(), "Failed")
    leak(t, "Failed"), leak(t, "Failed")
    assert t.findings()[0].explanation.status == "unknown"


def test_a_few_healthy_pods_are_too_few_to_name_a_cause():
    t = Traffic()
    t.lives(3)
    leak(t, "Failed")
    explanation = t.findings()[0].explanation
    assert explanation.status == "unknown"
    assert "A hint: pod-3 ends as Failed (1 of 1, against 0 of 3 other pods)" in explanation.text


def test_a_message_that_changes_no_state_can_be_the_trait(t):
    for _ in range(3):
        name = t.begin()
        t.add(e.Notice, message=f"volume {len(t.events)} is stuck", fields=f'{{"claimedBy": "{uid(name)}"}}')
        t.end(name, released=False)
    t.wait(20)
    assert t.findings()[0].explanation.trigger == 'the log says of a pod: "volume is stuck"'


def test_a_pod_that_ended_as_failed_with_no_line_is_not_said_to_be_gone(t):
    names = [t.begin(), t.begin()]
    t.wait(20)
    t.dump().cached_pods = []
    t.list_pods(**{name: {"phase": "Failed"} for name in names})
    [finding] = t.findings()
    assert finding.summary.startswith("2 pods that have ended as Failed still hold")
    assert finding.explanation.trigger == "a pod ends as Failed"
    assert (t.events[finding.first.seq - 1].to_state, finding.first.inferred) == ("Bound", True)
    assert finding.remedy.pods == [f"ns/{name}" for name in names]


def test_the_twin_parts_where_the_subject_stops(t):
    leak(t)
    twin = t.findings()[0].explanation.twin
    [parting] = [row for row in twin.rows if row.parts]
    assert (twin.subject, parting.subject) == ("pod-30", None)
    assert parting.twin.text == f"the core takes {twin.twin} from its application"


def starve_behind_flood(t):
    t.application("hog")
    t.ask("hog-0", "hog", {"vcore": 10**7, "pods": 1})
    flood = t.add(e.Notice, pod=uid("hog-0"), level="INFO", message="tried", meaning="flood", count=900)
    flood.until = flood.time + 120 * SECOND
    t.application("late")
    t.ask("waiter", "late")
    return flood


def test_a_flood_during_which_nothing_is_placed_is_the_cause_of_a_wait(t):
    flood = starve_behind_flood(t)
    t.wait(120)
    t.dump()
    starved, too_large = t.findings()
    assert (starved.first.seq, starved.remedy.pods, too_large.cause) == (flood.seq, ["ns/hog-0"], starved.number)
    assert "a restart would not help" in starved.advice


def test_a_flood_beside_which_pods_are_placed_is_not_blamed(t):
    starve_behind_flood(t)
    t.lives(5)
    t.wait(100)
    t.dump()
    starved = t.findings()[0]
    assert (starved.explanation.status, starved.remedy.action) == ("unknown", "look")


def test_a_long_incident_gives_the_same_cause_from_a_sample(t, monkeypatch):
    old = t.begin()
    t.lives(40)
    t.end(old, "Failed", released=False)
    t.lives(10)
    t.wait(20)
    whole = t.findings()[0].explanation
    monkeypatch.setattr(reading, "SHORT", 100)
    monkeypatch.setattr(reading, "SAMPLE", 900)
    monkeypatch.setattr(reading, "_LEAD_IN", 300)
    sampled = t.findings()[0].explanation
    assert (
        (sampled.trigger, sampled.culprits) == (whole.trigger, whole.culprits) == ("a pod ends as Failed", [uid(old)])
    )
    assert sampled.shared[0].others < whole.shared[0].others


def test_nothing_is_read_again_when_there_is_no_finding(t, monkeypatch):
    monkeypatch.setattr(explaining, "Reading", None)
    assert t.findings() == []
