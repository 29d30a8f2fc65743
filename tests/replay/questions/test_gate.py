import pytest
from msgspec.structs import replace

import replay
from support.evidence import EXAMPLE
from ykreplay.replay.questions.gate import gate


@pytest.mark.parametrize("name", ["allocation-without-pod", "YUNIKORN-2562", "2562", "crash, yunikorn-2562"])
def test_an_ignored_finding_is_counted_and_does_not_fail(cli, name):
    result = cli("diagnose", EXAMPLE, "--ignore", name, "--json")
    assert (result.status, result.json["findings"], len(result.json["ignored"])) == (0, [], 1)
    assert cli("diagnose", EXAMPLE, "--ignore", name).out.startswith("1 finding ignored")


def test_a_wrong_or_idle_name(cli):
    assert cli("diagnose", EXAMPLE, "--ignore", "crashes").status == 2
    idle = cli("diagnose", EXAMPLE, "--ignore", "crash")
    assert idle.status == 1
    assert "--ignore crash matches no finding" in idle.err


def test_what_fails():
    with replay.load(EXAMPLE) as incident:
        warned = replace(incident.conclusions, findings=[replace(incident.findings[0], severity="warning")])
        assert [gate(warned, level).fails for level in ("warning", "fault", "never")] == [True, False, False]
        assert [incident.gate(level).fails for level in ("warning", "fault", "never")] == [True, True, False]
