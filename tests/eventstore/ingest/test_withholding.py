"""Each input has SECRET wherever a field is not listed."""

import base64
import gzip
import json
import random
import re
import sqlite3
import textwrap
from contextlib import closing
from io import BytesIO
from itertools import product

import pytest
import yaml

from support.evidence import EXAMPLE
from ykreplay.eventstore.ingest import reading
from ykreplay.eventstore.ingest.configuration import read_configuration
from ykreplay.eventstore.ingest.files import InputFile
from ykreplay.eventstore.ingest.withholding import keep_listed, keep_listed_in_log
from ykreplay.eventstore.store.pieces import decompress
from ykreplay.eventstore.store.rows import unpack

SECRET = "zebrine4711"
RECORD = '2026-01-01T00:00:00.000Z\tWARN\tcore.scheduler\tscheduler/x.go:1\tsomething odd\t{"appID": "etl"}\n'
QUEUES = "# ours\npartitions:\n- name: default\n  queues:\n  - name: root\n    queues:\n    - name: etl\n"
GANG = '[{"name": "workers", "minMember": 2, "minResource": {"cpu": "1"}}]'
CONTAINER = {
    "name": "main",
    "image": f"example.com/{SECRET}",
    "command": ["sh", "-c", f"login\n{SECRET}: now\n\necho 'done' \"{SECRET}\" }}]"],
    "args": [f"--token={SECRET}", f"{'a long sentence ' * 8}{SECRET}"],
    "env": [{"name": "PASSWORD", "value": SECRET}],
    "livenessProbe": {"httpGet": {"httpHeaders": [{"name": SECRET, "value": SECRET}]}},
    "resources": {"requests": {"cpu": "2"}},
    "aFutureField": SECRET,
}
METADATA = {
    "name": "etl-0",
    "namespace": "batch",
    "labels": {"applicationId": "etl", "queue": "root.etl"},
    "ownerReferences": [{"kind": "Job", "name": "nightly"}],
    "annotations": {
        "example.com/original": SECRET,
        "kubectl.kubernetes.io/last-applied-configuration": json.dumps({"spec": {"containers": [CONTAINER]}}) + "\n",
        "yunikorn.apache.org/task-group-name": "workers",
        "yunikorn.apache.org/task-groups": GANG,
    },
}
SPEC = {
    "schedulerName": "yunikorn",
    "containers": [CONTAINER],
    "initContainers": [CONTAINER | {"resources": {"requests": {"cpu": "3"}}}],
    "ephemeralContainers": [CONTAINER],
    "imagePullSecrets": [{"name": SECRET}],
    "tolerations": [{"key": "gpu", "operator": "Exists"}],
    "volumes": [
        {"name": "data", "persistentVolumeClaim": {"claimName": "scratch"}},
        {"name": "share", "flexVolume": {"options": {"name": SECRET, "type": SECRET}}},
    ],
}
ENDED = {"terminated": {"reason": "OOMKilled", "exitCode": 137, "message": f"bad\n{SECRET}"}}
POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": METADATA | {"uid": "u-1", "creationTimestamp": "2026-01-01T00:00:00Z"},
    "spec": SPEC,
    "status": {"phase": "Failed", "reason": "Evicted", "containerStatuses": [{"name": "main", "state": ENDED}]},
}
A_SECRET = {
    "apiVersion": "v1",
    "kind": "Secret",
    "metadata": {"name": "keys", "uid": "u-2"},
    "data": {"password": SECRET, "memory": SECRET, "service.token": SECRET, "app.yaml": f"user: {SECRET}\n"},
    "stringData": {"name": SECRET},
}
TEMPLATE = {"metadata": METADATA, "spec": SPEC}
ROLE = {"cores": 2, "memory": "4g", "env": CONTAINER["env"], "envVars": {"A": SECRET}, "javaOptions": SECRET}
SETTINGS = {"log.core.level": "WARN", "ldap.password": SECRET, "kafka.yaml": f"topic:\n  partitions: {SECRET}\n"}
OBJECTS = {
    "pod": POD,
    "list": {"apiVersion": "v1", "kind": "List", "items": [POD, A_SECRET]},
    "node": {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": "n1", "uid": "u-3", "annotations": {"join": SECRET}},
        "spec": {"providerID": SECRET, "taints": [{"key": "gpu", "effect": "NoSchedule"}]},
        "status": {"allocatable": {"cpu": "4"}, "images": [{"names": [SECRET]}]},
    },
    "event": {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": "e", "annotations": {"trace": SECRET}},
        "involvedObject": {"kind": "Pod", "namespace": "batch", "name": "etl-0"},
        "message": "batch/etl-0 is queued and waiting for allocation",
        "reason": "Scheduling",
        "type": "Normal",
    },
    "cron job": {
        "apiVersion": "batch/v1",
        "kind": "CronJob",
        "metadata": {"name": "nightly"},
        "spec": {"jobTemplate": {"spec": {"template": TEMPLATE}}},
    },
    "spark": {
        "apiVersion": "sparkoperator.k8s.io/v1beta2",
        "kind": "SparkApplication",
        "metadata": {"name": "pi"},
        "spec": {
            "type": "Python",
            "batchScheduler": "yunikorn",
            "batchSchedulerOptions": {"queue": "root.etl"},
            "arguments": [SECRET],
            "hadoopConf": {"fs.s3a.secret.key": SECRET},
            "sparkConf": {"spark.executor.memoryOverhead": "2g", "spark.kubernetes.driverEnv.KEY": SECRET},
            "driver": ROLE,
            "executor": ROLE | {"instances": 3, "sidecars": [CONTAINER]},
        },
    },
    "ray": {
        "apiVersion": "ray.io/v1",
        "kind": "RayJob",
        "metadata": {"name": "train", "labels": {"ray.io/gang-scheduling-enabled": "true"}},
        "spec": {
            "entrypoint": f"python train.py {SECRET}",
            "runtimeEnvYAML": f"env_vars:\n  KEY: {SECRET}\n",
            "rayClusterSpec": {
                "headGroupSpec": {"rayStartParams": {"redis-password": SECRET}, "template": TEMPLATE},
                "workerGroupSpecs": [{"groupName": "small", "minReplicas": 2, "numOfHosts": 2, "template": TEMPLATE}],
            },
        },
    },
    "config map": {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "yunikorn-configs"},
        "data": SETTINGS | {"queues.yaml": QUEUES},
    },
    "helm values": {"ldap": {"password": SECRET}, "yunikornDefaults": SETTINGS | {"queues.yaml": QUEUES}},
}


def as_yaml(value, **options):
    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, data):
            return True

    def text(dumper, data):
        return dumper.represent_scalar("tag:yaml.org,2002:str", data, "|" if "\n" in data else None)

    Dumper.add_representer(str, text)
    return yaml.dump(value, Dumper=Dumper, **options)


def pretty(value):
    return json.dumps(value, indent=2) + "\n"


def in_ticket(text):
    return f"Hello, our pods wait.\n\n{RECORD}\n```\n{text}```\n\nThanks\n"


SHAPES = {
    "json": pretty,
    "one line": json.dumps,
    "yaml": as_yaml,
    "yaml in its own order": lambda value: as_yaml(value, sort_keys=False, indent=4),
    "yaml with brackets": lambda value: as_yaml(value, default_flow_style=None),
    "yaml with quoted strings": lambda value: yaml.safe_dump(json.loads(json.dumps(value))),
    "crlf": lambda value: as_yaml(value).replace("\n", "\r\n"),
    "before a secret": lambda value: f"{as_yaml(value)}---\n# password: {SECRET}\n{as_yaml(A_SECRET)}",
    "json in a ticket": lambda value: in_ticket(pretty(value)),
    "yaml in a ticket": lambda value: in_ticket(as_yaml(value)),
    "json in a mail": lambda value: textwrap.indent(in_ticket(pretty(value)), "> ", bool),
    "yaml in a mail": lambda value: textwrap.indent(in_ticket(as_yaml(value)), "> > ", bool),
    "indented": lambda value: in_ticket(textwrap.indent(as_yaml(value), "    ")),
}


def pieces(text):
    return [job() for job in reading.jobs(InputFile("file", BytesIO(text.encode())))]


def stored(text):
    return b"".join(decompress(piece.text) for piece in pieces(text)).decode()


def events(text):
    return [event for piece in pieces(text) for batch in piece.batches for event in unpack(batch.rows)]


def without_last_lines(found):
    """An object whose last value is withheld ends on an earlier line."""
    return re.sub(r"'end': \d+", "", repr(found)).split(", ")


@pytest.fixture
def check(monkeypatch):
    """No secret is stored, every line keeps its number, and the events are those of the whole text."""

    def checked(text):
        kept, found = stored(text), events(text)
        assert SECRET not in kept
        assert kept.count("\n") == text.count("\n")
        assert (stored(kept), events(kept)) == (kept, found)
        assert keep_listed_in_log(text.encode()) == keep_listed(text.encode())
        with monkeypatch.context() as patch:
            patch.setattr(reading, "keep_listed", bytes)
            patch.setattr(reading, "keep_listed_in_log", bytes)
            assert without_last_lines(found) == without_last_lines(events(text))
        return kept

    return checked


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", OBJECTS)
def test_only_listed_fields_are_stored(check, name, shape):
    check(SHAPES[shape](OBJECTS[name]))


@pytest.mark.parametrize("write", [pretty, as_yaml])
def test_what_tells_a_pods_story_stays_on_its_own_line(write):
    text = write(POD)
    pairs = list(zip(text.split("\n"), stored(text).split("\n"), strict=True))
    for word in ("root.etl", "nightly", "Failed", "Evicted", "OOMKilled", "137", "scratch", "minMember", "Exists"):
        assert {line == kept for line, kept in pairs if word in line} == {True}
    assert yaml.safe_load(stored(text))["spec"]["initContainers"][0]["resources"] == {"requests": {"cpu": "3"}}


def fields(names, value="x"):
    return dict.fromkeys(names.split(), value)


def object_with(unlisted):
    """Every listed field, and at each level one that is not."""

    def level(names="", **inner):
        return fields(names) | inner | {"other": unlisted}

    container = level("name resources restartPolicy resizePolicy", ports=[level("hostPort protocol")])
    states = level(**fields("waiting running terminated", level("reason exitCode startedAt finishedAt")))
    reported = level("name restartCount resources allocatedResources", state=states, lastState=states)
    annotations = level("yunikorn.apache.org/queue internal.yunikorn.apache.org/placeholder")
    spark_conf = level(
        "spark.driver.cores spark.executor.pyspark.memory spark.memory.offHeap.size spark.dynamicAllocation.enabled "
        "spark.kubernetes.memoryOverheadFactor spark.kubernetes.driver.request.cores "
        "spark.kubernetes.executor.node.selector.zone spark.kubernetes.driver.annotation.yunikorn.apache.org/queue"
    )
    spec = level(
        "schedulerName nodeName nodeSelector affinity tolerations topologySpreadConstraints schedulingGates priority "
        "priorityClassName preemptionPolicy overhead resourceClaims restartPolicy taints unschedulable replicas "
        "parallelism completions type mode batchScheduler cores coreRequest coreLimit memory memoryOverhead "
        "memoryOverheadFactor instances groupName minReplicas maxReplicas numOfHosts submissionMode labels",
        **fields("containers initContainers sidecars", [container]),
        # A paste may have lost what they belong to.
        **fields("containerStatuses initContainerStatuses", [reported]),
        terminated=states["terminated"],
        annotations=annotations,
        resources=level("requests limits"),
        volumes=[level("name", persistentVolumeClaim=level("claimName"), ephemeral=level())],
        sparkConf=spark_conf,
        gpu=level("name quantity"),
        batchSchedulerOptions=level("queue priorityClassName"),
        dynamicAllocation=level("enabled initialExecutors minExecutors maxExecutors"),
    )
    settings = level(
        "queues.yaml log.level log.shim.cache.level kubernetes.qps kubernetes.burst health.checkInterval "
        "service.policyGroup service.disableGangScheduling event.trackingEnabled "
        "admissionController.filtering.bypassNamespaces"
    )
    return level(
        "apiVersion kind involvedObject regarding reason message note count series eventTime firstTimestamp "
        "lastTimestamp deprecatedFirstTimestamp deprecatedLastTimestamp reportingComponent reportingController "
        "partitions Partitions queues checksum Checksum deadlockdetectionenabled deadlocktimeoutseconds",
        source=level("component"),
        metadata=level(
            "name generateName namespace uid labels ownerReferences creationTimestamp deletionTimestamp "
            "deletionGracePeriodSeconds continue",
            annotations=annotations,
        ),
        spec=spec,
        status=level(
            "phase reason message conditions startTime qosClass resize nominatedNodeName capacity allocatable",
            **fields("containerStatuses initContainerStatuses", [reported]),
        ),
        **fields("data binaryData yunikornDefaults extra Extra", settings),
    )


@pytest.mark.parametrize(("write", "load"), [(json.dumps, json.loads), (as_yaml, yaml.safe_load)])
def test_the_whole_list(write, load):
    assert load(keep_listed(write(object_with(SECRET)).encode())) == object_with("(withheld)")


@pytest.mark.parametrize("write", [pretty, json.dumps, as_yaml])
def test_an_object_may_be_cut_anywhere(write):
    text, choose = write(OBJECTS["list"]), random.Random(1)
    for end in choose.sample(range(len(text)), 60):
        assert SECRET not in stored(text[:end])
        assert stored(f"{text[:end]}\n{RECORD}").endswith(RECORD)


@pytest.mark.parametrize("write", [pretty, as_yaml])
def test_a_paste_may_begin_inside_an_object(write):
    lines = write(OBJECTS["list"]).split("\n")
    starts = [index for index, line in enumerate(lines[:100]) if "value" in line or "--token" in line]
    assert starts
    for start in starts:
        assert "--token" not in (kept := stored(in_ticket("\n".join(lines[start:]))))
        assert f'value": "{SECRET}' not in kept and f"value: {SECRET}" not in kept


def test_damaged_text_keeps_its_lines_and_loses_no_more_when_it_is_read_again():
    choose, texts = random.Random(2), [as_yaml(OBJECTS["list"]), in_ticket(pretty(POD)), DESCRIPTION]
    for text in texts * 40:
        at = choose.randrange(len(text))
        slip = choose.choice(["", "\n", '"', "{", "]", " &a ", "\r", "- ", "\t"])
        damaged = (text[:at] + slip + text[at + choose.choice([0, 5, 40]) :]).encode()
        kept = keep_listed(damaged)
        assert (kept.count(b"\n"), keep_listed(kept)) == (damaged.count(b"\n"), kept)


def test_yaml_that_a_mail_has_wrapped_or_flattened():
    text = f"kind: Pod\nspec:\n  containers:\n  - args:\n    - one\n{SECRET} two\n    env:\n    - value: {SECRET}\n"
    assert SECRET not in stored(in_ticket(text))
    flattened = f"kind: Pod\nspec:\ncontainers:\n- args:\n- {SECRET}\nenv:\n- name: A\nvalue: {SECRET}\n"
    assert SECRET not in stored(in_ticket(flattened))


def test_an_anchored_value_is_kept_if_a_listed_field_uses_it(check):
    text = f"""
kind: Job
x-common: &common
  env: &env
  - name: A
    value: &word {SECRET}
  resources:
    requests: &size
      cpu: 2
x-zone: &zone
  zone: east
spec:
  template:
    spec:
      schedulerName: yunikorn
      nodeSelector: *zone
      containers:
      - <<: *common
        args: [*word]
      - env: *env
        resources: {{requests: *size}}
"""
    pod = events(check(text))[0].workloads[0].templates[0].pod
    assert (pod.resource["vcore"], pod.selector) == (4000, {"zone": "east"})


DESCRIPTION = f"""\
Name:             etl-0
Namespace:        batch
Service Account:  {SECRET}
Node:             n1/10.0.0.1
Labels:           applicationId=etl
                  queue=root.etl
Annotations:      example.com/original: {SECRET}
                  example.com/long:
                    {{"key": "{SECRET}"}}
                  yunikorn.apache.org/task-group-name: workers
                  yunikorn.apache.org/task-groups:
                    {GANG}
Status:           Running
Init Containers:
  fetch:
    Command:
      curl {SECRET}
    Requests:
      cpu:  3
Containers:
  main:
    Image:  {SECRET}
    Args:
      --token={SECRET}
    State:          Waiting
      Reason:       CrashLoopBackOff
    Last State:     Terminated
      Reason:       Error
      Message:      cannot log in
with {SECRET}
password: {SECRET}

      Exit Code:    1
    Requests:
      cpu:     2
    Liveness:  exec [check {SECRET}]
    Environment:
      PASSWORD:  {SECRET}
      Name:      {SECRET}
Volumes:
  share:
    Type:     FlexVolume
    Options:  map[password:{SECRET}]
QoS Class:       Burstable
Events:
  Type    Reason      Age   From      Message
  ----    ------      ----  ----      -------
  Normal  Scheduling  7m2s  yunikorn  batch/etl-0 is queued and waiting for allocation
"""


@pytest.mark.parametrize(
    "shape", [str, in_ticket, lambda text: textwrap.indent(text, "> ", bool), lambda text: f"{text}\n\n{text}"]
)
def test_what_kubectl_describes(check, shape):
    kept = check(shape(DESCRIPTION))
    assert "CrashLoopBackOff" in kept and "is queued and waiting" in kept


def test_a_described_pod_keeps_what_tells_its_story():
    kept = stored(DESCRIPTION)
    for word in ("etl-0", "root.etl", "workers", "minMember", "cpu:  3", "Exit Code:    1", "FlexVolume", "Burstable"):
        assert kept.count(word) == DESCRIPTION.count(word)


def test_a_described_config_map_keeps_its_queues_and_log_levels(check):
    entries = "".join(f"{key}:\n----\n{text}\n" for key, text in (SETTINGS | {"queues.yaml": QUEUES}).items())
    kept = check(f"Name:         yunikorn-configs\nNamespace:    yunikorn\n\nData\n====\n{entries}\nEvents:  <none>\n")
    assert QUEUES in kept and "WARN" in kept


def planted_dump():
    dump = json.loads((EXAMPLE / "dump.json").read_text())
    dump.setdefault("config", {})["Extra"] = SETTINGS
    for pod in dump["rmDiagnostics"]["cache"]["pods"].values():
        pod["annotations"] = METADATA["annotations"]
        pod["status"]["containerStatuses"] = [{"name": "main", "lastState": ENDED}]
    for node in dump["rmDiagnostics"]["cache"]["nodes"].values():
        node["annotations"] = {"join": SECRET}
    return dump


@pytest.mark.parametrize("shape", ["json", "one line", "json in a mail"])
def test_a_dump_keeps_its_log_levels(check, shape):
    assert '"log.core.level": "WARN"' in check(SHAPES[shape](planted_dump()))


def test_a_dumps_cache_keeps_its_listed_fields():
    def dump(unlisted):
        cached = {"a": fields("name uid nodeName allocatable capacity conditions value") | {"podCIDRs": unlisted}}
        cache = fields("nodes pods priorityClasses", cached) | fields("statistics schedulingState") | {"a": unlisted}
        return {"timestamp": 1, "rmDiagnostics": fields("cache Cache", cache) | fields("empty Empty")}

    assert json.loads(keep_listed(json.dumps(dump(SECRET)).encode())) == dump("(withheld)")


def test_a_served_configuration_keeps_its_log_levels(check):
    assert "log.core.level: WARN" in check(f"{QUEUES}checksum: ABC\n{as_yaml({'extra': SETTINGS})}")


PRINTED = f'&Pod{{ObjectMeta:{{etl-0  batch}},Spec:PodSpec{{Args:[{{"a":1,}}" {SECRET}],Value:{SECRET},}},}}'
LAST_WORDS = f"&PodStatus{{Phase:Failed,&ContainerStateTerminated{{ExitCode:1,Message:{SECRET},StartedAt:now,}},}}"


@pytest.mark.parametrize("value", [PRINTED, LAST_WORDS, POD])
@pytest.mark.parametrize("collector", [str, lambda line: json.dumps({"log": line, "stream": "stderr"}) + "\n"])
def test_a_log_record_that_prints_a_pod(value, collector):
    record = RECORD.replace('{"appID": "etl"}', json.dumps({"pod": value, "appID": "etl"})).replace("odd", "new")
    text = "".join(map(collector, [RECORD, record, RECORD]))
    notice = next(event for event in events(text) if getattr(event, "message", "") == "something new")
    assert SECRET not in stored(text) + notice.fields
    assert (notice.line, notice.application, notice.partial) == (2, "etl", False)
    assert stored(stored(text)) == stored(text)


def test_a_manifest_in_another_objects_string_keeps_its_listed_fields():
    for section, write in product(("spec", "data"), (as_yaml, pretty)):
        holder = {"apiVersion": "v1", "kind": "Any", section: {"manifest": as_yaml(OBJECTS["cron job"])}}
        kept = keep_listed(write(holder).encode()).decode()
        assert SECRET not in kept and "minMember" in kept


@pytest.mark.parametrize(
    "text",
    [
        f"Environment: production\nNote: it began at noon\n- first this\n{RECORD}panic: oh no\n",
        f"{QUEUES}typo: here\n",
        json.dumps({"apiVersion": "v1", "line": RECORD}),
        json.dumps({"log": RECORD, "env": "production", "metadata": {"container": "scheduler"}, "status": 200}),
    ],
)
def test_other_text_is_stored_as_it_is(text):
    assert keep_listed(text.encode()) == text.encode()


@pytest.mark.parametrize("write", [pretty, as_yaml])
@pytest.mark.parametrize("key", ["queues.yaml.gz", "queues.yaml.GZ", "other.yaml.gz"])
def test_compressed_queues_override_plain_ones_and_the_defaults(write, key):
    def packed(text):
        return base64.b64encode(gzip.compress(text.encode())).decode()

    plain = {"apiVersion": "v1", "kind": "ConfigMap", "data": {"queues.yaml": QUEUES.replace("etl", "old")}}
    configs = {"binaryData": {key: packed(QUEUES), "keys.yaml.gz": (hidden := packed(SECRET))}} | plain
    defaults = plain | {"metadata": {"name": "yunikorn-defaults"}}
    text = f"{write(configs)}---\n{write(defaults)}" if write is as_yaml else write(configs)
    assert hidden not in stored(text)
    for configuration in (events(text)[0].configuration, read_configuration(stored(text), "file")):
        assert configuration.partition.root.queues[0].name == "etl"


def test_no_database_export_or_report_has_a_secret(cli, tmp_path):
    (folder := tmp_path / "incident").mkdir()
    files = {f"{name}.yaml": as_yaml(value) for name, value in OBJECTS.items()}
    files |= {"pods.json": pretty(OBJECTS["list"]), "dump.json": pretty(planted_dump()), "describe.txt": DESCRIPTION}
    files |= {"secret.yaml": as_yaml(A_SECRET), "secret.json": pretty(A_SECRET), "notes.env": f"KEY={SECRET}\n"}
    for name, text in (files | {"scheduler.log": (EXAMPLE / "scheduler.log").read_text()}).items():
        (folder / name).write_text(text)
    assert cli("import", folder).status == 0
    with closing(sqlite3.connect(tmp_path / "ykreplay.db")) as connection:
        blocks = [decompress(text).decode() for (text,) in connection.execute("SELECT text FROM blocks")]
        rows = "".join(connection.iterdump())
    exported = cli("export", "-o", "-").out
    cli("report", "-o", "page.html")
    assert len(blocks) == len(OBJECTS) + 4 and "etl-0" in exported
    assert SECRET not in "".join([*blocks, rows, exported, (tmp_path / "page.html").read_text()])
    assert cli("reread").status == 0
    assert cli("export", "-o", "-").out == exported


@pytest.mark.parametrize("ending", ["", "\n"])
@pytest.mark.parametrize("place", range(4))
def test_one_line_among_records_of_one_day_is_searched_wherever_it_stands(place, ending):
    lines = [RECORD.strip()] * 3
    lines.insert(place, f"spark-submit --conf spark.hadoop.fs.s3a.secret.key={SECRET} job.py")
    assert SECRET.encode() not in keep_listed_in_log(("\n".join(lines) + ending).encode())
