"""`why`, `stats`, the model and preflight admit the same asks, and those are the ones that the core admits."""

import json
from random import Random
from typing import NamedTuple

import numpy as np
import pytest

import replay
from support.simulating import job, scenario
from support.written import manifest, workloads
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.observations import QueueSettings, UserLimit
from ykreplay.eventstore.store.json_lines import lines_of_events
from ykreplay.replay.questions.stats.pools import PoolTotals
from ykreplay.replay.scheduling import admission, over_time
from ykreplay.replay.scheduling.admission import Applicant, Pool, Progress, Quota
from ykreplay.replay.scheduling.preflight.gangs import applications
from ykreplay.replay.scheduling.preflight.queue_fit import unadmitted
from ykreplay.replay.scheduling.survey import Survey

GROUPS = {"ann": ["dev", "ops"], "bob": ["ops"], "cy": ["guests"], "dev": []}
LEAVES = ("a", "p.b", "p.c")


class Ask(NamedTuple):
    """An application of one pod that never ends."""

    user: str
    cpu: int = 1
    queue: str = "a"


def workload(queues, asks, release="1.8.0"):
    """The asks come ten seconds apart, to a node with room for all."""
    jobs = [
        job(f"j{n}", ask.queue, ask.cpu, 10 * n, None, more=f"user: {ask.user}, user_groups: {GROUPS[ask.user]}")
        for n, ask in enumerate(asks)
    ]
    return scenario("".join(jobs), queues, nodes=(1000,), more=f"duration: {10 * len(asks) + 10}s", release=release)


def obstacles(queues, asks, tmp_path, release="1.8.0", logs_groups=True):
    """For each ask the kinds of its obstacles, once the model, `why` and `stats` are seen to agree on it."""
    events = list(replay.simulate(workload(queues, asks, release)))
    placed = {event.pod for event in events if isinstance(event, e.Allocated)}
    kept = [event for event in events if logs_groups or not isinstance(event, e.GroupCharged)]
    (tmp_path / "run.jsonl").write_text("".join(lines_of_events(kept)))
    found = []
    with replay.load(tmp_path / "run.jsonl") as incident:
        cursor, statistics = incident.cursor(), incident.stats()
        end = incident.position_at(incident.conclusions.end)  # a dump, which has the groups
        for asked in incident.ordered.of_kind(e.AskAdded):
            state = cursor.seek(asked.seq if logs_groups or asked.pod in placed else end)
            kinds = [obstacle.kind for obstacle in Survey(state).obstacles(state.pods[asked.pod])]
            assert (kinds == ["nothing"]) == (asked.pod in placed), asked.application
            if asked.pod in placed:
                assert reason_in_stats(statistics, state, asked.pod, asked.time - 1) is None
                found.append([])
            else:
                reason = "too-large" if "too-large" in kinds else kinds[0]
                assert reason_in_stats(statistics, state, asked.pod, state.clock) == reason, asked.application
                found.append(kinds)
    return found


def reason_in_stats(statistics, state, uid, time):
    pod, totals = state.pods[uid], PoolTotals(statistics.tables)
    pods = statistics.tables.pods
    [row] = np.flatnonzero(pods.having("application", [pod.application]))
    ask = over_time.Ask(totals.applicants[totals.applicant_of_pod[row]], pod.resource, Progress.WAITING)
    [index] = over_time.obstacles(totals, ask, np.array([time]))
    return over_time.KINDS[index] if index >= 0 else None


def never_placed(queues, ask, release="1.8.0"):
    """What preflight says of an ask, once the model is seen to agree when that ask is alone."""
    alone = workload(queues, [ask], release)
    user = json.dumps({"user": ask.user, "groups": GROUPS[ask.user]})
    spec = {"containers": [{"resources": {"requests": {"cpu": ask.cpu}}}]}
    text = manifest(
        "Pod", spec, labels={"queue": f"root.{ask.queue}"}, annotations={"yunikorn.apache.org/user.info": user}
    )
    [application] = applications(workloads(text))
    problems = [problem.text for _, problem in unadmitted(application, alone.configuration.partition, release)]
    assert bool(problems) != any(isinstance(event, e.Allocated) for event in replay.simulate(alone))
    return problems


def random_queue(chance, name, *children):
    limits = []
    for key, names in (("users", ["ann", "bob"]), ("groups", ["dev", "ops"])):
        for owner in [*chance.sample(names, 2), "*"]:
            if chance.random() < 0.2:
                bounds = [{"maxresources": {"vcore": chance.randint(1, 5)}}, {"maxapplications": chance.randint(1, 2)}]
                limits.append({key: [owner]} | chance.choice([*bounds, bounds[0] | bounds[1]]))
    queue = {"name": name, "queues": children, "limits": limits}
    if chance.random() < 0.3:
        queue["resources"] = {"max": {"vcore": chance.randint(2, 8)}}
    if chance.random() < 0.3:
        queue["maxapplications"] = chance.randint(1, 4)
    return queue


def test_all_four_agree_on_random_configurations(tmp_path):
    seen = set()
    for seed in range(25):
        chance = Random(seed)
        below = random_queue(chance, "b"), random_queue(chance, "c")
        queues = json.dumps([random_queue(chance, "a"), random_queue(chance, "p", *below)])
        asks = [Ask(chance.choice(list(GROUPS)), chance.randint(1, 3), chance.choice(LEAVES)) for _ in range(8)]
        found = obstacles(queues, asks, tmp_path, logs_groups=seed % 3 > 0)
        seen.update(kind for kinds in found for kind in kinds)
        for ask, kinds in zip(asks, found, strict=True):
            if never_placed(queues, ask):
                assert kinds, (seed, ask)
                seen.add("never")
    assert seen == {"queue", "too-large", "applications", "user-limit", "never"}


def limited(*limits):
    return f"[{{name: a, limits: [{', '.join(limits)}]}}]"


def cpus(key, name, most):
    return f"{{{key}: ['{name}'], maxresources: {{vcore: {most}}}}}"


@pytest.mark.parametrize(
    ("queues", "users", "admitted"),
    [
        pytest.param(limited(cpus("groups", "ops", 1)), "ann bob cy", "ann cy", id="a group shares its limit"),
        pytest.param(limited(cpus("users", "*", 1)), "ann bob ann", "ann bob", id="each user has the wildcard's"),
        pytest.param(
            limited(cpus("users", "ann", 2), cpus("users", "*", 1)), "ann ann ann bob bob", "ann ann bob",
            id="a user's own limit replaces the wildcard's",
        ),
        pytest.param(
            limited(cpus("groups", "dev", 9), cpus("groups", "*", 1)), "bob cy ann", "bob ann",
            id="all other groups share the wildcard's",
        ),
        pytest.param(
            limited(cpus("groups", "ops", 1), cpus("groups", "dev", 9)), "bob ann", "bob",
            id="the configuration's order picks the group",
        ),
        pytest.param(limited(cpus("groups", "dev", 1)), "ann dev", "ann", id="a user with no groups is its own"),
        pytest.param(
            limited(cpus("users", "bob", 9), cpus("groups", "ops", 1)), "bob bob", "bob",
            id="a user's limit does not lift the group's",
        ),
        pytest.param(limited("{groups: [ops], maxapplications: 2}"), "ann bob bob", "ann bob", id="applications"),
    ],
)  # fmt: skip
def test_the_cores_rules_for_users_and_groups(queues, users, admitted, tmp_path):
    found = obstacles(queues, [Ask(user) for user in users.split()], tmp_path)
    assert [user for user, kinds in zip(users.split(), found, strict=True) if not kinds] == admitted.split()


def test_the_nearest_queue_picks_the_one_group_that_is_charged(tmp_path):
    leaves = f"[{{name: b, limits: [{cpus('groups', 'dev', 9)}]}}, {{name: c}}]"
    queues = f"[{{name: p, limits: [{cpus('groups', 'ops', 1)}], queues: {leaves}}}]"
    asks = [Ask("ann", queue="p.b"), Ask("bob", queue="p.b"), Ask("ann", queue="p.b"), Ask("ann", queue="p.c")]
    assert obstacles(queues, asks, tmp_path) == [[], [], [], ["user-limit"]]


def test_every_obstacle_is_given(tmp_path):
    limits = f"[{cpus('users', 'ann', 1)}, {cpus('groups', 'dev', 1)}]"
    queues = f"[{{name: a, maxapplications: 1, resources: {{max: {{vcore: 1}}}}, limits: {limits}}}]"
    assert obstacles(queues, [Ask("ann")] * 2, tmp_path)[1] == ["queue", "applications", "user-limit", "user-limit"]


def test_preflight_names_the_group_whose_limit_is_too_small():
    [text] = never_placed(limited(cpus("groups", "ops", 1)), Ask("bob", cpu=2))
    assert text.endswith("asks for 2 CPU, but group ops may have 1 CPU in root.a, so it is never placed")


def reasons_waited_for(written, tmp_path):
    (tmp_path / "run.jsonl").write_text("".join(lines_of_events(replay.simulate(written))))
    with replay.load(tmp_path / "run.jsonl") as incident:
        return list(incident.stats().groups["root.a"]["wait_seconds"])


@pytest.mark.parametrize(
    ("queues", "node", "reason"),
    [
        (limited(cpus("groups", "ops", 1)), 4, "user-limit"),
        (limited("{groups: [ops], maxapplications: 1}"), 4, "user-limit"),
        ("[{name: a, maxapplications: 1}, {name: b, resources: {max: {vcore: 1}}}]", 4, "applications"),
        ("[{name: a, maxapplications: 1, resources: {max: {vcore: 1}}}]", 1, "queue"),
    ],
)
def test_stats_files_a_wait_under_its_first_obstacle(queues, node, reason, tmp_path):
    jobs = "".join(job(user, at=n, more=f"user: {user}, user_groups: [ops]") for n, user in enumerate(("ann", "bob")))
    assert reasons_waited_for(scenario(jobs, queues, nodes=(node,)), tmp_path) == ["shim", reason]


@pytest.mark.parametrize(("group", "reason"), [("ops", "user-limit"), ("dev", "unknown")])
def test_stats_does_not_guess_the_group_of_an_id_that_is_used_again(group, reason, tmp_path):
    earlier = job("twice", runs=1, more=f"user_groups: [{group}]").replace("twice-0", "earlier")
    later = job("hog", at=60, more="user_groups: [ops]") + job("twice", at=61, more="user_groups: [ops]")
    queues = limited(cpus("groups", "ops", 1), cpus("groups", "dev", 1))
    assert reasons_waited_for(scenario(earlier + later, queues), tmp_path) == ["shim", reason]


def test_a_release_that_does_not_enforce_limits(tmp_path):
    queues = limited(cpus("users", "ann", 1))
    assert obstacles(queues, [Ask("ann", cpu=2)], tmp_path, release="1.3.0") == [[]]
    assert never_placed(queues, Ask("ann", cpu=2), release="1.3.0") == []


def pools(applicant, *limits):
    settings = {"root": QueueSettings({"vcore": 9}), "root.a": QueueSettings(limits=list(limits))}
    quotas = admission.quotas(settings.get, applicant)
    return [quota.pool.label for quota in quotas], [pool.label for pool in admission.owners_pools(quotas)]


def test_what_is_unknown_of_an_owner_binds_it_to_no_limit_that_it_may_escape():
    anyone, ann = UserLimit(["*"], applications=1), UserLimit(["ann"], applications=2)
    groups = UserLimit([], ["ops"], applications=1), UserLimit([], ["*"], applications=1)
    assert pools(Applicant("root.a"), anyone) == (["its user"], [])
    assert pools(Applicant("root.a"), ann, anyone) == ([], [])
    assert pools(Applicant("root.a", "bob"), *groups) == ([], [])
    assert Pool("root.a").is_known


def test_the_schedulers_word_on_the_charged_group_comes_first():
    groups = UserLimit([], ["dev"], applications=1), UserLimit([], ["ops"], applications=1)
    assert pools(Applicant("root.a", "ann", ("dev", "ops"), "ops"), *groups) == (["group ops"], ["group ops"])
    assert admission.owners_pools([admission.of_cluster({"vcore": 1})]) == []


@pytest.mark.parametrize(
    ("pool", "held"), [(Pool("root.a"), [True, False, False]), (Pool("root.a", "user", "ann"), [True, True, False])]
)
def test_a_reservation_gives_an_application_its_place_in_a_queue_but_not_with_its_user(pool, held):
    assert [Quota(pool, "", applications=1).holds_back(progress, running=1) for progress in Progress] == held


def test_a_quota_that_is_exceeded_admits_an_ask_for_none_of_that_resource():
    quota, size = Quota(Pool("root.a"), "max", {"vcore": 1, "memory": 4}), {"vcore": 0, "memory": 1}
    assert quota.short_of(size, {"vcore": 2}) == []
    assert quota.most_used_beside(size) == {"memory": 3}


def test_only_a_queues_maximum_rejects_a_gang():
    maximum, limit = Quota(Pool("root.a"), "max", {"vcore": 2}), Quota(Pool("root.a", "user"), "limits", {"vcore": 2})
    assert [maximum.rejects_gang({"vcore": size}) for size in (2, 3)] == [False, True]
    assert not limit.rejects_gang({"vcore": 3})


def test_stats_blames_full_nodes_only_while_the_queue_has_room(tmp_path):
    queues = "[{name: a, resources: {max: {vcore: 1}}}, {name: b}]"
    jobs = job("first") + job("second", at=1) + job("urgent", "b", at=5, pod="priority: 9")
    assert reasons_waited_for(scenario(jobs, queues, nodes=(1,)), tmp_path) == ["shim", "queue", "nodes"]
