"""Findings and answers that come from a configuration or a manifest."""

import json

import pytest
import yaml

import replay
from support.evidence import logs_of
from support.scenario import Scenario, uid
from support.written import configuration, job, queues_yaml
from ykreplay.eventstore.ingest.configuration import write_configuration
from ykreplay.eventstore.model import events as e
from ykreplay.replay.export import redacting
from ykreplay.replay.scheduling.survey import Survey

SMALL = "{name: a, resources: {max: {vcore: 2}}}"
REFUSED = "{name: a, resources: {max: {vcore: 2}, guaranteed: {vcore: 3}}}"


@pytest.fixture
def diagnose(cli, tmp_path):
    def run(*options, **files):
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        result = cli("diagnose", *files, "--json", *options)
        return result.status, json.loads(result.out)["findings"]

    return run


def sources(finding):
    return [link["source"] for link in finding["chain"]]


def test_a_refused_configuration_is_a_fault_and_cites_both_lines(diagnose):
    child = (
        "name: b\n      resources: {max: {vcore: 1}}\n      queues:\n      - {name: c, resources: {max: {vcore: 2}}}"
    )
    status, [finding] = diagnose(queues=queues_yaml(child))
    assert (status, finding["rule"], finding["subjects"]) == (1, "refused-configuration", ["root.b.c"])
    assert (finding["first"]["source"], sources(finding)) == ("queues:11", ["queues:11", "queues:9"])


def test_what_only_some_releases_refuse_is_proven_only_with_the_release(diagnose):
    text = queues_yaml(SMALL, partition="statedumpfilepath: x")
    assert [finding["severity"] for finding in diagnose(queues=text)[1]] == ["warning"]
    assert diagnose("--release", "1.8.0", queues=text)[0] == 1
    assert diagnose("--release", "1.4.0", queues=text) == (0, [])


def test_broken_yaml_is_a_fault_in_a_file_and_a_notice_in_a_mail(diagnose, cli, tmp_path):
    text = queues_yaml(SMALL, root="submitacl: *")
    assert sources(diagnose(queues=text)[1][0]) == ["queues:6"]
    (tmp_path / "mail").write_text(f"Hi all, here it is\n\n{text}")
    result = cli("diagnose", "mail")
    assert (result.status, "configuration that is not valid YAML at line 8" in result.err) == (2, True)


def test_a_pod_larger_than_its_placeholder_has_the_ticket_where_it_applies(diagnose):
    status, [finding] = diagnose(job=job("{cpu: 2}"))
    assert (status, finding["known_issues"], sources(finding)) == (0, ["YUNIKORN-2926"], ["job:13", "job:10"])
    assert diagnose("--release", "1.8.0", job=job("{cpu: 2}"))[1][0]["known_issues"] == []


def test_a_live_pod_is_checked_like_its_manifest(diagnose):
    template = yaml.safe_load(job("{cpu: 2}"))["spec"]["template"]
    template["metadata"] |= {"name": "plum-0", "uid": uid("plum-0")}
    template["spec"]["schedulerName"] = "yunikorn"
    _, [finding] = diagnose(pod=yaml.dump({"apiVersion": "v1", "kind": "Pod"} | template))
    assert finding["summary"].startswith("plum-0 asks for 2 CPU, but task group pickers reserves 1 CPU")


def test_a_manifest_is_held_against_the_configuration_in_another_file(diagnose):
    _, [finding] = diagnose(job=job(), queues=queues_yaml(SMALL))
    assert (finding["pattern"], sources(finding)) == ("queue", ["job:10", "queues:8"])
    _, [finding] = diagnose(job=job(minMember=2), queues=queues_yaml(SMALL))
    assert (finding["pattern"], finding["known_issues"]) == ("deadlock", ["YUNIKORN-2860"])


def test_a_file_that_the_scheduler_does_not_serve(diagnose):
    served = queues_yaml(SMALL) + "checksum: AB\nextra: {a: b}\n"
    assert diagnose(served=served, queues=queues_yaml(SMALL)) == (0, [])
    _, [finding] = diagnose(served=served, queues=queues_yaml(SMALL.replace("2", "4")))
    assert (finding["pattern"], sources(finding)) == ("not-in-force", ["queues:8", "served:1"])


@pytest.mark.parametrize(
    "queue",
    [
        REFUSED,
        "{name: 'a b'}",
        "{name: a, maxApplications: 1}",
        "{name: a, submitacl: ann, resources: {max: {cpu: 1}}}",
    ],
)
def test_redaction_keeps_the_findings(tmp_path, queue):
    (tmp_path / "given").write_text(f"{queues_yaml(queue)}---\n{job('{example.com/chip: 1}')}")
    with replay.load(tmp_path / "given") as incident:
        masked, _ = redacting.redacted(incident)
        assert len(incident.findings) > 1
        assert [(f.rule, f.pattern, f.first.line) for f in masked.findings] == [
            (f.rule, f.pattern, f.first.line) for f in incident.findings
        ]


def third_pod_waits(queue):
    scenario = Scenario()
    scenario.add(e.ConfigurationGiven, origin="snapshot", configuration=configuration(queue))
    scenario.application()
    scenario.run("one")
    scenario.run("two")
    scenario.ask("three")
    scenario.wait(120)
    return scenario


def obstacle(scenario):
    state = scenario.state()
    return Survey(state).obstacle(state.pods[uid("three")])


def test_a_given_limit_explains_a_wait():
    scenario = third_pod_waits(SMALL)
    assert (obstacle(scenario).text, obstacle(scenario).assumed_line) == ("root.a is full (2 of 2 CPU)", 8)
    assert scenario.verdicts() == []


@pytest.mark.parametrize("queue", [REFUSED, SMALL.replace("name: a", "name: b")])
def test_a_configuration_that_cannot_have_been_in_force_is_not_used(queue):
    assert obstacle(third_pod_waits(queue)).unknowns[0] == "the limits of root.a"


def test_a_dump_or_a_reload_overrules_it():
    dumped, reloaded = third_pod_waits(SMALL), third_pod_waits(SMALL)
    dumped.dump()
    reloaded.add(e.ConfigurationReloaded)
    assert obstacle(dumped).kind == obstacle(reloaded).kind == "nothing"


def test_an_assumed_limit_proves_no_fault(recordings, tmp_path):
    assert third_pod_waits("{name: a}").verdicts() == ["warning starved-ask/fits three"]
    folder = recordings / "2860-gang-deadlock-1.5.2"
    with replay.load(folder) as whole:
        dump = whole.ordered.of_kind(e.DumpTaken)[-1]
    (tmp_path / "queues.yaml").write_text(write_configuration(dump.configuration))
    with replay.load(*logs_of(folder), tmp_path / "queues.yaml") as incident:
        [finding] = incident.findings
        assert (finding.rule, finding.severity) == ("gang-deadlock", "warning")
        assert "assumed" in finding.doubt and "none can finish" in finding.summary
