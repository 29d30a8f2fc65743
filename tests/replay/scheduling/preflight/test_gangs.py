import json
import shlex
import textwrap

import pytest
import yaml

from support.written import configuration, job, manifest, workloads
from ykreplay.eventstore.ingest.manifests import find_workloads
from ykreplay.eventstore.ingest.withholding import keep_listed
from ykreplay.eventstore.store.pieces import Tally
from ykreplay.replay.scheduling.preflight.gangs import applications, mismatches, oversized, unused
from ykreplay.replay.scheduling.preflight.queue_fit import deadlocks, unadmitted

NAME, GROUPS = "yunikorn.apache.org/task-group-name", "yunikorn.apache.org/task-groups"


def found(*texts, release="1.9.0"):
    problems = []
    for each in applications(workloads(*texts)):
        problems += unused(each)
        for template in each.templates:
            problems += [*oversized(each, template, release), *mismatches(each, template)]
    return [(problem.line, problem.text) for problem in problems]


def test_a_gang_that_fits_is_left_alone():
    toleration = {"key": "gpu", "operator": "Exists"}
    spec = "nodeSelector: {pool: a}\n              tolerations: [{key: gpu, value: x, effect: NoSchedule}]"
    assert found(job("{cpu: 500m}", spec, nodeSelector={"pool": "a"}, tolerations=[toleration])) == []
    assert found(job(groups='[{"Name": "pickers", "MinMember": 1, "MinResource": {"cpu": 1}}]')) == []


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        (job("{cpu: 2}"), 13, "asks for 2 CPU, but task group pickers reserves 1 CPU"),
        (job("{cpu: 1, memory: 1G}"), 13, "reserves no memory"),
        (job("{}, limits: {cpu: 2}"), 13, "limits as requests"),
        (job(spec="- resources: {requests: {cpu: 100m}}"), 13, "1100m CPU (counting sidecars)"),
        (job(spec="initContainers: [{resources: {requests: {cpu: 3}}}]"), 13, "3 CPU (counting init containers)"),
        (job(member_of="packers"), 9, "`packers`, which is not defined"),
        (job(member_of=""), 10, "names a task group"),
        (job(groups='[{"name": "pickers",}]'), 10, "not a JSON list"),
        (job(minMember="3"), 10, "wrong type"),
        (job(minMember=0), 10, "no minMember"),
        (job(minResource={"memory": "1GB"}), 10, "cannot read"),
        (job(minResource={"vcore": "1"}), 10, "Kubernetes does not know"),
        (job(spec="nodeSelector: {pool: a}"), 14, "`pool=a` is on plum and not on the placeholders"),
        (job(spec="tolerations: [{key: gpu}]"), 14, "the gang may wait"),
        (job(tolerations=[{"key": "gpu"}]), 6, "where the pod cannot run"),
    ],
)
def test_a_job_that_does_not_match_its_gang(text, line, says):
    [problem] = found(text)
    assert (problem[0], says in problem[1]) == (line, True)


def test_some_releases_count_a_sidecar_twice():
    text = job("{cpu: 100m}", "initContainers: [{restartPolicy: Always, resources: {requests: {cpu: 600m}}}]")
    assert found(text, release="1.9.0") == []
    assert "1200m CPU" in found(text, release="1.8.0")[0][1]


def test_a_manifest_in_a_mail_keeps_its_lines():
    mail = "Hi,\nthis one hangs:\n" + textwrap.indent(job("{cpu: 2}"), "> ") + "\nAny idea?\n"
    assert found(mail) == [(15, found(job("{cpu: 2}"))[0][1])]


def test_pods_of_one_application_share_the_first_ones_gang():
    def pod(cpu, **annotations):
        spec = {"containers": [{"resources": {"requests": {"cpu": cpu}}}]}
        return manifest("Pod", spec, labels={"applicationId": "x"}, annotations=annotations)

    leader = pod(1, **{GROUPS: json.dumps([{"name": "g", "minMember": 1, "minResource": {"cpu": 1}}])})
    assert found(leader) == found(pod(2, **{NAME: "g"})) == []
    assert "asks for 2 CPU" in found(leader, pod(2, **{NAME: "g"}))[0][1]


@pytest.mark.parametrize(
    ("spec", "executor", "size"),
    [
        ({}, {}, "1.38 Gi"),
        ({}, {"memory": "10g"}, "11 Gi"),
        ({"type": "Python"}, {"memory": "10g"}, "14 Gi"),
        ({"memoryOverheadFactor": "0.5"}, {"memory": "2g"}, "3 Gi"),
        ({}, {"memory": "2048m", "memoryOverhead": "1024"}, "3 Gi"),
        ({"sparkConf": {"spark.memory.offHeap.enabled": "true", "spark.memory.offHeap.size": "640m"}}, {}, "2 Gi"),
    ],
)
def test_spark_adds_its_overhead(spec, executor, size):
    groups = json.dumps([{"name": "e", "minMember": 2, "minResource": {"cpu": 1, "memory": "1Gi"}}])
    roles = {"driver": {"annotations": {GROUPS: groups}}, "executor": {"annotations": {NAME: "e"}, **executor}}
    [(_, text)] = found(manifest("SparkApplication", spec | roles))
    assert f"pear-executor asks for {size} of memory (counting Spark's memory overhead)" in text


def test_the_spark_operators_own_groups_leave_out_sidecars():
    spec = {"batchScheduler": "yunikorn", "driver": {"memory": "2g"}, "executor": {"instances": 2}}
    assert found(manifest("SparkApplication", spec)) == []
    spec["executor"]["sidecars"] = [{"resources": {"requests": {"cpu": "100m"}}}]
    assert "spark-executor reserves 1 CPU" in found(manifest("SparkApplication", spec))[0][1]


def test_kuberays_own_groups_leave_out_init_containers():
    pod = {"containers": [{"resources": {"limits": {"cpu": 2}}}], "nodeSelector": {"pool": "a"}}
    workers = {"groupName": "w", "minReplicas": 3, "template": {"spec": dict(pod)}}
    spec = {"headGroupSpec": {"template": {"spec": pod}}, "workerGroupSpecs": [workers]}
    labels = {"ray.io/gang-scheduling-enabled": "true"}
    assert found(manifest("RayCluster", spec, labels=labels)) == []
    assert applications(workloads(manifest("RayCluster", spec, labels=labels)))[0].reserved["vcore"] == 8000
    workers["template"]["spec"]["initContainers"] = [{"resources": {"requests": {"cpu": 4}}}]
    assert "pear-w asks for 4 CPU" in found(manifest("RayCluster", spec, labels=labels))[0][1]


def in_queue(queue, *texts):
    partition, given = configuration(queue).partition, applications(workloads(*texts))
    problems = [p for each in given for p in unadmitted(each, partition, "1.8.0")]
    return [problem.text for _, problem in (*problems, *deadlocks(given, partition, "1.8.0"))]


@pytest.mark.parametrize(
    ("queue", "says"),
    [
        ("{name: a, resources: {max: {vcore: 2}}}", "needs 3 CPU, but root.a may have 2 CPU, so it is rejected"),
        ("{name: a, limits: [{users: ['*'], maxresources: {vcore: 2}}]}", "its user may have 2 CPU"),
        ("{name: a, properties: {application.sort.policy: fair}}", "root.a rejects"),
        ("{name: b}", "no placement rule finds plum a leaf queue"),
        ("{name: default}", "put it in root.default"),
        ("{name: a, resources: {max: {vcore: 4}}}", "two runs of plum need 6 CPU"),
    ],
)
def test_a_gang_in_its_queue(queue, says):
    [text] = in_queue(queue, job())
    assert says in text


def test_gangs_deadlock_only_if_none_is_sure_to_finish():
    three = [job(name=name) for name in ("x", "y", "z")]
    assert "the gangs x, y, z need 9 CPU" in in_queue("{name: a, resources: {max: {vcore: 6}}}", *three)[0]
    assert in_queue("{name: a, resources: {max: {vcore: 7}}}", *three) == []
    assert in_queue("{name: a, maxapplications: 2, resources: {max: {vcore: 6}}}", *three) == []


def test_gangs_can_deadlock_under_the_limit_of_their_group():
    def submitted_by(user):
        owner = json.dumps({"user": user, "groups": ["ops"]})
        return job(name=user).replace("annotations:", f"annotations:\n        yunikorn.apache.org/user.info: '{owner}'")

    gangs, queue = (submitted_by("ann"), submitted_by("bob")), "{name: a, limits: [{groups: [ops], %s}]}"
    [text] = in_queue(queue % "maxresources: {vcore: 4}", *gangs)
    assert "the gangs ann, bob need 6 CPU together, but group ops may have 4 CPU in root.a" in text
    assert in_queue(queue % "maxresources: {vcore: 4}, maxapplications: 1", *gangs) == []


def spark(conf=None, **executor):
    spec = {"type": "Scala", "batchScheduler": "yunikorn", "sparkConf": conf or {}, "driver": {}, "executor": executor}
    return manifest("SparkApplication", spec)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (spark({"spark.executor.memoryOverhead": "1g"}, memory="2g"), "asks for 3 Gi"),
        (spark({"spark.executor.memoryOverheadFactor": "0.5"}, memory="2g"), "asks for 3 Gi"),
        (spark({"spark.executor.memory": "2g"}), "reserves 384 Mi"),
        (spark({"spark.executor.cores": "3"}), "3 CPU"),
        (spark({"spark.kubernetes.executor.node.selector.pool": "a"}), "`pool=a` is on pear-executor"),
        (spark(memory="4Gi"), "cannot read the size `4Gi`"),
        (spark({"spark.executor.memory": "9g"}, memory="2g"), None),
        (spark({"spark.memory.offHeap.enabled": "true", "spark.memory.offHeap.size": "1g"}), None),
        (spark({"spark.executor.cores": "3"}, instances=0), None),
    ],
)
def test_the_spark_operator_sizes_its_groups_from_its_own_fields(text, says):
    assert [says in text for _, text in found(text)] == ([True] if says else [])


@pytest.mark.parametrize(("text", "pods"), [(spark(), 2), (spark({"spark.executor.instances": "9"}), 3)])
def test_the_spark_operator_has_defaults_for_the_executors(text, pods):
    assert applications(workloads(text))[0].reserved["pods"] == pods


def ray(kind="RayCluster", least=1, annotations=None, mode=None, **cluster):
    pod = {"spec": {"containers": [{"resources": {"requests": {"cpu": 1, "memory": "1Gi"}}}]}}
    workers = [{"groupName": "w", "minReplicas": least, "template": pod}]
    spec = {"headGroupSpec": {"template": pod}, "workerGroupSpecs": workers} | cluster
    if kind == "RayJob":
        spec = {"rayClusterSpec": spec, "submissionMode": mode}
    return manifest(kind, spec, labels={"ray.io/gang-scheduling-enabled": "true"}, annotations=annotations)


@pytest.mark.parametrize(("mode", "pods", "cpu"), [(None, 3, 2500), ("SidecarMode", 2, 2500), ("HTTPMode", 2, 2000)])
def test_kuberay_reserves_room_for_a_jobs_submitter(mode, pods, cpu):
    text = ray("RayJob", mode=mode)
    reserved = applications(workloads(text))[0].reserved
    assert (reserved["pods"], reserved["vcore"], found(text)) == (pods, cpu, [])


def test_a_ray_group_with_no_members_costs_the_whole_gang():
    [(_, text)] = found(ray(least=0))
    assert "task group w of pear-headgroup a minMember of 0" in text
    assert applications(workloads(ray(least=0)))[0].gang is None


def test_rays_autoscaler_is_not_reserved_unless_the_groups_are_written_by_hand():
    [(_, text)] = found(ray(enableInTreeAutoscaling=True))
    assert "1500m CPU and 1.5 Gi of memory (counting Ray's autoscaler)" in text
    groups = [{"name": name, "minMember": 1, "minResource": {"cpu": 2, "memory": "2Gi"}} for name in ("headgroup", "w")]
    assert found(ray(least=0, annotations={GROUPS: json.dumps(groups)}, enableInTreeAutoscaling=True)) == []


@pytest.mark.parametrize(("release", "queue"), [("1.5.2", "root.label"), ("1.6.0", "root.annotation")])
def test_the_release_decides_between_the_queue_label_and_the_annotation(release, queue):
    tags = {"labels": {"queue": "root.label"}, "annotations": {"yunikorn.apache.org/queue": "root.annotation"}}
    [workload] = find_workloads(manifest("Pod", {"containers": [{}]}, **tags), "pod.yaml", Tally(), release)
    assert workload.templates[0].pod.queue == queue


def as_stored(text):
    stored = keep_listed(text.encode())
    assert b"hunter2" not in stored and stored.count(b"\n") == text.count("\n") and keep_listed(stored) == stored
    return stored.decode()


@pytest.mark.parametrize(
    "wrap",
    [
        lambda text: "|\n" + textwrap.indent(text, "    "),
        json.dumps,
        lambda text: f"'{json.dumps(yaml.safe_load(text))}'",
    ],
)
def test_a_manifest_in_a_string_gets_the_same_checks(wrap):
    inner = job("{cpu: 2}", spec="  env: [{name: KEY, value: hunter2}]")
    outer = f"apiVersion: x/v1\nkind: Workflow\nspec:\n  token: hunter2\n  manifest: {wrap(inner)}\n"
    [(line, text)] = found(as_stored(outer))
    assert text == found(inner)[0][1] and line in (5, 5 + 13)


def test_task_groups_with_a_workflows_variable_are_not_judged():
    inner = job(groups='[{"name": "pickers", "minMember": {{inputs.count}}}]')
    assert found("kind: Workflow\nspec:\n  manifest: |\n" + textwrap.indent(inner, "    ")) == []


EXECUTORS = {"name": "e", "minMember": 2, "minResource": {"cpu": 1, "memory": "2Gi"}}
SETTINGS = {
    "spark.hadoop.fs.s3a.secret.key": "hunter2 hunter2",
    "spark.executor.memory": "2g",
    f"spark.kubernetes.executor.annotation.{NAME}": "e",
    f"spark.kubernetes.driver.annotation.{GROUPS}": json.dumps([EXECUTORS]),
}
OPTIONS = [f"--conf {shlex.quote(f'{key}={value}')}" for key, value in SETTINGS.items()]


@pytest.mark.parametrize(
    "text",
    [
        "#!/bin/sh\nlogin -p hunter2\nKEY=hunter2 $SPARK_HOME/bin/spark-submit --master k8s://a:hunter2@b \\\n"
        + " \\\n".join(OPTIONS)
        + " a.jar --name hunter2\n",
        "> I ran spark-submit --proxy-user hunter2\n> " + "\n> ".join(OPTIONS),
        "".join(f"{key}  {value}\n" for key, value in SETTINGS.items()) + "# spark.old.key=hunter2\nother=hunter2\n",
        "kind: ConfigMap\ndata:\n  spark.conf: |\n    other hunter2\n"
        + "".join(f"    {key}={value}\n" for key, value in SETTINGS.items()),
    ],
)
def test_a_gang_in_sparks_own_settings_is_checked_and_its_secrets_are_not_kept(text):
    [(_, said)] = found(as_stored(text))
    assert "executor asks for 2.38 Gi of memory" in said


def test_a_python_file_raises_the_overhead_and_a_template_file_leaves_the_rest_unknown():
    command = f"spark-submit {' '.join(OPTIONS)} --executor-memory 10g job.py"
    assert "asks for 14 Gi" in found(as_stored(command))[0][1]
    template = "--conf spark.kubernetes.driver.podTemplateFile=driver.yaml"
    assert found(as_stored(f"spark-submit {OPTIONS[2]} {template}")) == []
