"""`why`, `pending`, `stats`, SQL, the report and the API tell the same life of a pod."""

from collections import Counter
from itertools import pairwise
from random import Random

import pytest

import replay
from support.database import rows
from support.evidence import RECORDINGS, evidence_of
from support.simulating import job, scenario
from ykreplay.eventstore.ingest import reading
from ykreplay.eventstore.model.times import SECOND
from ykreplay.eventstore.store.json_lines import lines_of_events
from ykreplay.replay.export.report.lanes import lanes
from ykreplay.replay.history.derived import snapshotting
from ykreplay.replay.history.derived.chunks import identity
from ykreplay.replay.questions.stats import reasons

QUEUES = """[{name: a, resources: {guaranteed: {vcore: 1}, max: {vcore: 5}}}, {name: single, maxapplications: 1},
  {name: b, resources: {guaranteed: {vcore: 4}}, properties: {preemption.delay: 3s}},
  {name: shared, limits: [{limit: each, users: ["*"], maxresources: {vcore: 2}}]}]""".replace("\n", "")


@pytest.fixture(autouse=True)
def many_chunks(monkeypatch):
    """So that `why` reads only some of what `stats` reads."""
    monkeypatch.setattr(snapshotting, "SNAPSHOT_EVERY", 50)
    monkeypatch.setattr(reading, "CHUNK_BYTES", 20_000)


def some(things, number, chance):
    return chance.sample(things, min(number, len(things)))


def check_pods(incident, db, chance):
    statistics = incident.stats()
    tables = statistics.tables
    spent, identities = reasons.split(tables).spent, tables.pods["identity"].tolist()
    in_sql = {uid: facts for uid, *facts in rows(db, "SELECT uid, wait_seconds, ending FROM pods")}
    drawn = {lane.pod.uid: lane.steps for lane in lanes(statistics, incident.findings)}
    pods, seen = incident.pods(), set()
    for pod in some([pod for pod in pods if pod.steps_across_runs], 2, chance) + some(pods, 4, chance):
        answer = incident.why(pod.uid)
        told, parts = answer.to_json(), answer.life.parts
        assert all(one.since + one.duration == other.since for one, other in pairwise(parts))
        waited = Counter()
        for part in parts:
            if part.is_wait:
                waited[part.reason] += part.duration
        row = identities.index(identity(pod.uid))
        assert waited == Counter({reason: int(times[row]) for reason, times in spent.items()}), pod.name
        assert pod.wait in (None, waited.total())
        assert [told["wait_seconds"], told["ending"]] == pytest.approx(in_sql[pod.uid], abs=0.001)
        assert (answer.life.history.wait, told["ending"]) == (pod.wait, pod.ending)
        assert bool(pod.started) == any(part.reason == "running" for part in parts)
        in_lane = Counter()
        for step in drawn.get(pod.uid, ()):
            for part in step.parts:
                in_lane[part.reason] += part.duration
        del in_lane["running"]
        assert in_lane == waited, pod.name
        seen |= waited.keys()
    return seen


def check_pending(incident, chance):
    seq = chance.randint(len(incident) // 2, len(incident))
    for group in some(incident.pending(seq).groups, 2, chance):
        answer = incident.why(group.pods[0].uid, seq)
        assert answer.reason == group.reason
        assert sum(part.duration for part in answer.life.parts) == (group.waits[0] or 0)


def check_applications(incident, chance):
    figures = incident.stats("application").figures
    for name in some([name for name, own in figures.items() if own["finished_applications"] == 1], 2, chance):
        path = incident.why(name).path
        assert all(one.since + one.duration == other.since for one, other in pairwise(path.parts))
        if path.is_finished:  # or else its id is in use again
            assert path.duration / SECOND == pytest.approx(figures[name]["mean_application_seconds"], abs=0.002)


def check(paths, db, seed):
    chance = Random(seed)
    with replay.import_files(*paths, db=db) as incident:
        check_pending(incident, chance)
        check_applications(incident, chance)
        return check_pods(incident, db, chance)


@pytest.mark.parametrize("name", RECORDINGS)
def test_on_every_recording(recordings, tmp_path, name):
    check(evidence_of(recordings / name), str(tmp_path / "a.db"), name)


def random_job(chance, name):
    pods, cpu = chance.randint(1, 3), chance.randint(1, 2)
    more, member = f"user: {chance.choice(['ann', 'bob'])},", ""
    if chance.random() < 0.2:
        more += f"gang: {{groups: [{{name: g, members: {pods}, size: {{cpu: {cpu}}}}}], timeout: 20s}}"
        member = "group: g"
    queue = chance.choice(["a", "a", "b", "single", "shared"])
    return job(name, queue, cpu, chance.randint(0, 150), chance.randint(10, 40), pods, member, more)


def test_on_simulated_runs(tmp_path):
    seen = set()
    for seed in range(4):
        chance = Random(seed)
        jobs = "".join(random_job(chance, f"j{number}") for number in range(25))
        run = tmp_path / f"{seed}.jsonl"
        run.write_text("".join(lines_of_events(replay.simulate(scenario(jobs, QUEUES, nodes=(4, 4)), seed))))
        seen |= check([run], str(tmp_path / f"{seed}.db"), seed)
    assert seen >= {"shim", "gang", "queue", "applications", "user-limit", "nodes"}
