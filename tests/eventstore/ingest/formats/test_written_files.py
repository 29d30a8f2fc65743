"""Configurations and manifests, as evidence."""

import json
import re

import pytest
import yaml

import replay
from support.written import job, queues_yaml
from ykreplay.eventstore.model import codec
from ykreplay.replay.export import redacting

QUEUES = queues_yaml("&small {name: a, maxapplications: 2}", "{<<: *small, name: b}")
CONFIG_MAP = yaml.dump({"apiVersion": "v1", "kind": "ConfigMap", "data": {"queues.yaml": QUEUES}})
POD = """apiVersion: v1
kind: Pod
metadata: {name: p}
spec: {schedulerName: yunikorn, containers: [&c {name: a}, *c]}
"""
SERVED = {"Partitions": [{"Name": "default", "Queues": [{"Name": "root"}]}], "Checksum": "AB"}


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        (QUEUES, ["ConfigurationGiven"]),
        (CONFIG_MAP, ["ConfigurationGiven"]),
        (json.dumps(yaml.safe_load(CONFIG_MAP)), ["ConfigurationGiven"]),
        (json.dumps(SERVED, indent=2), ["ConfigurationGiven"]),
        (POD, ["WorkloadsGiven"]),
        (json.dumps(yaml.safe_load(job())), ["WorkloadsGiven"]),
        (f"{CONFIG_MAP}---\n{job()}", ["ConfigurationGiven", "WorkloadsGiven"]),
        (f"Our queues:\n\n{QUEUES}\nAnd the job:\n\n{job()}\nThanks!\n", ["ConfigurationGiven", "WorkloadsGiven"]),
    ],
    ids=range(8),
)
def test_they_are_recognised(tmp_path, text, kinds):
    (tmp_path / "given").write_text(text)
    with replay.load(tmp_path / "given") as incident:
        assert sorted(event.kind for event in incident.events()) == kinds


def test_redaction_leaves_no_word_of_the_writers(tmp_path):
    queue = (
        "{name: acmeq, submitacl: 'acmeu acmeg', acmekey: 1, properties: {acmep: acmev, preemption.delay: acmed},"
        " resources: {max: {acme.com/chip: 1, memory: acmem, acmel: [1]}}, childtemplate: {properties: {acmet: acme}},"
        " limits: [{limit: acme team, users: [acmeu, acme u], groups: [acmeg], maxresources: {acmer: 1}}]}"
    )
    partition = (
        "placementrules: [{name: acmerule, value: acmetag, filter: {type: acmef, users: ['^acme.*'], groups: [acme]},"
        " parent: {name: fixed, value: root.acmeq}}]\n  nodesortpolicy: {type: acmes, resourceweights: {acmew: 1}}"
    )
    manifest = job("{acme.com/chip: 1}", "nodeSelector: {acmek: acmen}", "acmejob", "acmetg", "root.acmeq")
    text = queues_yaml(queue, partition=partition) + "---\n" + manifest + "---\n" + job(minMember=0)
    (tmp_path / "given").write_text(text.replace("pickers", "acmegroup").replace("orchard", "acmens"))
    with replay.load(tmp_path / "given") as incident:
        masked, _ = redacting.redacted(incident)
        events = [codec.encode(event).decode() + masked.ordered.line_of(event) for event in masked.events()]
        assert len(events) == 2
        assert re.findall(r"\S*(?:acme|plum)\S*", " ".join(events)) == []


def test_a_configuration_that_lost_its_indentation_is_named_as_that(cli, tmp_path):
    flat = "partitions:\n- name: default\nqueues:\n- name: root\nqueues:\n- name: plums\nresources:\nmax: {vcore: 2}\n"
    (tmp_path / "mail.txt").write_text(f"Hello,\n\nour queues are:\n\n{flat}\nThanks\n")
    answer = cli("diagnose", "mail.txt")
    assert (answer.status, "lost its indentation at line 5" in answer.err) == (2, True)
