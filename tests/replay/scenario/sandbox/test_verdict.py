import pytest
from msgspec.structs import replace

import replay
from support.evidence import PANIC
from ykreplay.replay.scenario.sandbox.verdict import left_or_new, matching


@pytest.fixture(scope="module")
def panic(recordings):
    with replay.load(recordings / PANIC) as incident:
        return incident.findings, replay.scenario_for(incident, 1).expects


@pytest.mark.parametrize(
    "other", [{"rule": "starved-ask"}, {"pattern": "another"}, {"about": ["web"]}, {"function": "main.main"}]
)
def test_only_the_same_rule_by_the_same_mechanism_on_the_same_subject_counts(panic, other):
    findings, expected = panic
    assert matching(findings, expected, {}) == findings[:1]
    assert matching(findings, replace(expected, **other), {}) == []


def test_a_warning_is_not_the_fault_and_a_pod_is_known_by_its_counterpart(panic):
    (crash, *_), expected = panic
    assert matching([replace(crash, severity="warning")], expected, {}) == []
    assert matching([replace(crash, subjects=["uid"])], replace(expected, about=["a/b"]), {"a/b": "uid"})


def test_afterwards_has_what_goes_on_came_again_or_is_new(panic):
    healed = replace(panic[0][0], ongoing=False)
    left = [replace(healed, ongoing=True), replace(healed, count=healed.count + 1), replace(healed, pattern="new")]
    assert left_or_new([healed], [healed, *left]) == left
