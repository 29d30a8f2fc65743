"""Runs only where YKREPLAY_TEST_YUNIKORN_1_4 or _1_8 names the program of that release. Each takes minutes."""

import os

import pytest

import replay
from support.evidence import DATA

FIXED = ["panic", "stuck-daemonset", "queue-mismatch"]
UNFIXED = ["capacity-leak", "abandoned-pod", "gang-deadlock"]


def program(release):
    variable = f"YKREPLAY_TEST_YUNIKORN_{release}"
    return os.environ.get(variable) or pytest.skip(f"{variable} is not set")


@pytest.mark.parametrize(
    ("name", "release"), [*((name, "1_4") for name in FIXED), *((name, "1_8") for name in UNFIXED)]
)
def test_the_fault_comes_and_its_remedy_cures_it(name, release):
    outcome = replay.reproduce(DATA / f"scenarios/{name}.yaml", program(release), then="remedy", attempts=2)
    assert outcome.reproduced and outcome.cure and not outcome.remains


@pytest.mark.parametrize("name", FIXED)
def test_a_release_with_the_fix_does_not_have_it(name):
    assert not replay.reproduce(DATA / f"scenarios/{name}.yaml", program("1_8")).reproduced


def test_a_short_hunt_finds_a_bug_that_reproduces(cli):
    result = cli("hunt", "--scheduler", program("1_4"), "--for", "10m", "-o", "hunted", "--json")
    best = max(result.json["bugs"], key=lambda bug: (bug["reproduced"], -bug["steps"]))
    assert (result.status, best["tries"]) == (1, 5) and best["steps"] <= 15
    assert replay.reproduce(best["scenario"], program("1_4"), attempts=3).reproduced
