import pytest

from ykreplay.eventstore.ingest.objects.dumps import read_fragments
from ykreplay.eventstore.ingest.records import read_records
from ykreplay.eventstore.store.pieces import Tally

UNKNOWN = "predicates were not run because {} was not found in cache"


def from_record(message):
    record = {"type": 1, "objectID": "k", "referenceID": "a", "timestampNano": 1, "message": message}
    return read_records([(1, record)], Tally(), opens=False)


@pytest.mark.parametrize(
    ("message", "cause", "clears"),
    [
        ("Application a does not fit into root.q queue", "queue", None),
        ("Request 'k' does not fit in queue 'root.q' (requested map[], available map[])", "queue", None),
        ("Request 'k' has become schedulable in queue 'root.q'", "cleared", "queue"),
        ("Request 'k' exceeds the available user quota (requested map[], available map[])", "user", None),
        ("Request 'k' fits in the available user quota", "cleared", "user"),
        ("Predicate failed for request 'k' with message: 'taint {user quota}'", "predicate", None),
        ("Unschedulable request 'k': failed plugin: 'NodePorts'\nno free ports (2x); ", "predicate", None),
        (f"Unschedulable request 'k': {UNKNOWN.format('pod')} (1x); ", "pod-unknown", None),
        ("Unschedulable request 'k' with required node 'n', no preemption victim found", "no-victims", None),
    ],
)
def test_a_request_record(message, cause, clears):
    [event] = from_record(message)
    assert (event.pod, event.application, event.cause, event.clears) == ("k", "a", cause, clears)


def test_records_of_preemption_and_of_a_mismatch_are_no_refusals():
    [for_pod] = from_record("Preempted by big from application b in root.b")
    [for_quota] = from_record("Preempted by Quota change enforcement process in root.q")
    assert [(one.peer, one.quota) for one in (for_pod, for_quota)] == [("big", False), (None, True)]
    assert from_record("Task group 'g' in application 'a': allocation resources 'x' are not matching") == []


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("Not enough queue quota", "queue"),
        ("Not enough user quota", "user"),
        ("node(s) had untolerated taint {preemptible: quota}", "predicate"),
        ("predicates were not running because pod or node was not found in cache", "pod-unknown"),
        (UNKNOWN.format("pod"), "pod-unknown"),
        (UNKNOWN.format("node"), "unclassified"),
        ("No fit on required node, preemption does not help", "no-victims"),
        ("Preemption does not help", "unclassified"),
        ("Victims picked earlier were released at the final stage", "unclassified"),
    ],
)
def test_an_entry_of_the_allocation_log(message, cause):
    ask = {"allocationKey": "k", "allocationLog": [{"message": message}]}
    [application] = read_fragments({"applicationID": "a", "requests": [ask]}, Tally()).applications
    assert application.asks[0].refusals[0].cause == cause
