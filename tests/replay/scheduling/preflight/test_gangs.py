import json
import textwrap

import pytest

from support.written import configuration, job, manifest, workloads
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
