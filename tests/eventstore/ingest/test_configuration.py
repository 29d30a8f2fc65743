import base64
import gzip
import hashlib
import json
import textwrap

import pytest
import yaml

from ykreplay.eventstore.errors import LimitExceeded, UsageError
from ykreplay.eventstore.ingest.configuration import (
    decode_configuration,
    find_configuration,
    read_configuration,
    to_document,
    write_configuration,
)
from ykreplay.eventstore.whole_files import read_text

QUEUES = """\
partitions:
  - name: default
    nodesortpolicy: {type: binpacking, resourceweights: {vcore: 4}}
    preemption: {enabled: false}
    placementrules:
      - name: user
        create: true
        filter: {type: allow, groups: [staff]}
        parent: {name: fixed, value: people}
    queues:
      - name: root
        submitacl: '*'
        queues:
          - name: people
            parent: true
            childtemplate: {maxapplications: 2}
          - name: etl
            maxapplications: 3
            resources:
              max:
                vcore: 8
            limits:
              - {limit: each, users: ['*'], maxresources: {memory: 2Gi}}
"""


def config_map(**fields):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "yunikorn-configs"}, **fields}


SHAPES = {
    "bare": QUEUES,
    "config map": "apiVersion: v1\nkind: ConfigMap\ndata:\n  queues.yaml: |\n" + textwrap.indent(QUEUES, "    "),
    "helm": "image: {tag: x}\nyunikornDefaults:\n  queues.yaml: |\n" + textwrap.indent(QUEUES, "    "),
    "describe": f"Name:  yunikorn-configs\n\nData\n====\nqueues.yaml:\n----\n{QUEUES}\n\nBinaryData\n====\n",
    "mail": "Hi all,\nthis is ours: see below\n\n" + textwrap.indent(QUEUES, "> > ") + "\nThanks, and bye\n",
    "indented": "My config:\n\n" + textwrap.indent(QUEUES, "    ") + "\nWhat is wrong?\n",
    "after a sentence": f"Here is my config:\n{QUEUES}",
    "fenced": f"```yaml\n{QUEUES}```\n".replace("\n", "\r\n"),
    "json": json.dumps(config_map(data={"queues.yaml": QUEUES}), indent=4),
    "json with an emoji": json.dumps(config_map(data={"queues.yaml": QUEUES, "note": "\U0001f350"})),
    "json after a prompt": "$ kubectl get cm -o json\n" + json.dumps(config_map(data={"queues.yaml": QUEUES})) + "\n$",
    "gzip": json.dumps(
        config_map(binaryData={"queues.yaml.gz": base64.b64encode(gzip.compress(QUEUES.encode())).decode()})
    ),
    "served": QUEUES + "checksum: AB\nextra: {log.level: '0'}\ndeadlocktimeoutseconds: 60\n",
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_configuration_and_cites_its_own_lines(shape):
    text = SHAPES[shape]
    configuration = read_configuration(text, "f")
    assert to_document(configuration) == to_document(read_configuration(QUEUES, "f"))
    assert configuration.flaws == []
    line = dict(configuration.partition.walk())["root.etl"].line_of("max", "vcore")
    assert ("queues.yaml.gz" if shape == "gzip" else "vcore: 8") in text.split("\n")[line - 1]


def test_what_is_written_says_what_was_read():
    written = yaml.safe_load(write_configuration(read_configuration(QUEUES, "f")))
    expected = yaml.safe_load(QUEUES.replace("vcore: 8", "vcore: '8'"))
    expected["partitions"][0]["queues"][0]["parent"] = True
    assert written == expected


def test_the_checksum_is_of_the_text_in_the_config_map_or_the_one_that_was_served():
    expected = hashlib.sha256(QUEUES.encode()).hexdigest().upper()
    assert {read_configuration(SHAPES[shape], "f").checksum for shape in ("bare", "helm", "json", "gzip")} == {expected}
    assert read_configuration(SHAPES["served"], "f").checksum == "AB"


def test_a_dump_capitalises_its_keys():
    queue = {"Name": "a", "MaxApplications": 2, "Resources": {"Max": {"nvidia.com/GPU": "1"}}, "ChildTemplate": {}}
    partition = decode_configuration({"Partitions": [{"Name": "default", "Queues": [queue]}]}, True, 7).partition
    [child] = partition.root.queues
    assert (child.max_applications, child.maximum, child.template, child.line) == (2, {"nvidia.com/GPU": "1"}, None, 7)


def test_yunikorn_configs_overrides_the_defaults():
    defaults = config_map(metadata={"name": "yunikorn-defaults"}, data={"queues.yaml": QUEUES.replace("etl", "old")})
    text = yaml.dump({"kind": "List", "items": [config_map(data={"queues.yaml": QUEUES}), defaults]})
    assert "root.etl" in dict(read_configuration(text, "f").partition.walk())


def test_anchors_and_merge_keys():
    text = "partitions:\n- queues:\n  - &a {name: a, maxapplications: 2}\n  - {<<: *a, name: b}\n"
    queues = read_configuration(text, "f").partition.root.queues
    assert [(queue.name, queue.max_applications) for queue in queues] == [("a", 2), ("b", 2)]


@pytest.mark.parametrize("step", ["[" + "*a{0}, " * 9 + "]", "[[[[[[[[[[*a{0}]]]]]]]]]]"])
def test_aliases_cannot_stand_for_too_much(step):
    text = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} {step.format(n)}\n" for n in range(20)) + QUEUES
    with pytest.raises(LimitExceeded):
        read_configuration(text, "f")


@pytest.mark.parametrize(
    ("old", "new", "flaw"),
    [
        ("maxapplications: 3", "maxApplications: 3", ("unknown-key", 18, "maxapplications")),
        ("maxapplications: 3", "maxapplications: '3'", ("wrong-type", 18, "a whole number, without quotes")),
        ("maxapplications: 3", "maxapplications: -3", ("wrong-type", 18, "a whole number, without quotes")),
        ("maxapplications: 3", "name: again", ("repeated-key", 18, "")),
        ("parent: true", "parent: 'true'", ("wrong-type", 15, "true or false, without quotes")),
        ("groups: [staff]", "groups: staff", ("wrong-type", 8, "a list")),
        ("partitions:", "shared: &shared {vcore: 1}\npartitions:", ("unknown-key", 1, "")),
    ],
)
def test_what_a_strict_decoder_stops_at(old, new, flaw):
    flaws = read_configuration(QUEUES.replace(old, new), "f").flaws
    assert [(found.problem, found.line, found.expected) for found in flaws] == [flaw]


def test_broken_yaml_names_its_line():
    with pytest.raises(UsageError, match=r"^f:16: not valid YAML: a \* without quotes"):
        read_configuration(SHAPES["config map"].replace("submitacl: '*'", "submitacl: *"), "f")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "kind: KafkaTopic\nspec:\n  partitions: 3\n",
        "partitions:\n- size: 2G\n",
        "It begins\n\npartitions:\n- name: default\n",
    ],
)
def test_other_partitions_are_not_ours(text):
    assert find_configuration(text, "f") is None


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    (tmp_path / "queues.yaml").write_bytes(QUEUES.replace("\n", "\r\n").encode(encoding))
    assert read_text(tmp_path / "queues.yaml", most_bytes=10_000) == QUEUES
    with pytest.raises(LimitExceeded):
        read_text(tmp_path / "queues.yaml", most_bytes=100)
