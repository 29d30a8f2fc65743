"""On an unmodified 1.4.0 one victim is preempted three times. Its cause must reach every form of the finding."""

import pytest

from support.evidence import DATA
from ykreplay.replay.scenario.format.reading import parse_scenario

RUN = DATA / "preempted-again"
CAUSE = "job-88bbb-5 is preempted again, 3 times in all"


def test_the_second_preemption_is_the_first_wrong_step(cli):
    [finding] = cli("diagnose", RUN, "--json").json["findings"]
    assert finding["first"]["source"] == "scheduler-1.log.gz:321"
    assert finding["explanation"]["text"].startswith(f"{CAUSE}. The extra times make 4 CPU")
    assert finding["remedy"]["action"] == "look"


@pytest.mark.parametrize("command", [("diagnose",), ("report", "-o", "-"), ("export", "--finding", 1, "-o", "-")])
def test_the_cause_is_told(cli, command):
    assert CAUSE in cli(command[0], RUN, *command[1:]).out


def test_a_redacted_ticket_keeps_the_cause_and_none_of_its_names(cli):
    ticket = cli("export", RUN, "--finding", 1, "--format", "markdown", "--redact", "-o", "-").out
    assert "is preempted again, 3 times in all" in ticket
    assert ticket.count("Preempting task") == 3
    assert not any(name in ticket for name in ("88bbb", "41927", "ip-4423f"))


def test_the_scenario_fills_the_nodes_before_the_preemptors_come(cli):
    scenario = parse_scenario(cli("scenario", RUN, "--finding", 1, "-o", "-").out)
    created = [step.pod.removeprefix("team/") for step in scenario.steps if hasattr(step, "pod")]
    assert created[-3:] == ["job-41927-3", "job-41927-4", "job-41927-7"]
    assert sum(pod.size["vcore"] for pod in scenario.pods()) == sum(n.capacity["vcore"] for n in scenario.nodes) + 6000
    assert scenario.configuration is not None
    assert all(pod.grace for pod in scenario.pods())


def test_the_prompt_shows_any_life_beside_its_twin(cli):
    _, of_finding, of_pod = cli(
        "debug", RUN, "-c", "when", "-c", "twin finding 1", "-c", "twin job-41927-3", "--json"
    ).json_lines
    [parting] = [row for row in of_finding["twin"]["rows"] if row["parts"]]
    assert parting["subject"]["source"] == "scheduler-1.log.gz:321"
    assert of_pod["twin"]["subject"] == "job-41927-3" != of_pod["twin"]["twin"]
