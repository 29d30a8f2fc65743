"""The reasons that `stats` gives for stretches of time are those that `why` gives for a moment."""

import numpy as np

import replay
from support.evidence import ROOT
from support.simulating import job, scenario
from ykreplay.cli.report import timeline
from ykreplay.eventstore.model.times import SECOND
from ykreplay.eventstore.store.json_lines import lines_of_events
from ykreplay.replay.questions.stats.pools import PoolTotals
from ykreplay.replay.questions.stats.reasons import REASONS
from ykreplay.replay.scheduling.admission import Applicant, Progress
from ykreplay.replay.scheduling.over_time import KINDS, Ask, obstacles
from ykreplay.replay.scheduling.survey import Survey

QUEUES = """[{name: a}, {name: b}, {name: full, resources: {max: {vcore: 1}}}, {name: single, maxapplications: 1},
  {name: shared, limits: [{limit: each, users: [ann], maxresources: {vcore: 1}}]}]""".replace("\n", "")
JOBS = [
    job("over", "full", pods=2),
    job("huge", "full", cpu=2, at=55),
    job("first", "single"),
    job("second", "single", at=1),
    job("anns", "shared", pods=2, more="user: ann"),
    job("long", at=40, runs=30),
    job("wide", cpu=3, at=41, runs=30),
    job("large", cpu=4, at=43),  # which reserves the emptier node
    job("small", "b", cpu=2, at=50),
]


def test_each_kind_of_obstacle_is_found_at_the_same_moments_by_both(tmp_path):
    events = replay.simulate(scenario("".join(JOBS), QUEUES, nodes=(4, 4)))
    (tmp_path / "run.jsonl").write_text("".join(lines_of_events(events)))
    with replay.load(tmp_path / "run.jsonl") as incident:
        statistics, cursor, seen = incident.stats(), incident.cursor(), set()
        totals = PoolTotals(statistics.tables)
        for time in range(incident.conclusions.start + SECOND // 4, incident.conclusions.end, SECOND):
            state = cursor.seek(incident.position_at(time))
            for pod in (pod for pod in state.pods.values() if pod.phase == "pending"):
                application = state.application_of(pod)
                progress = Progress.WAITING if application.state == "Accepted" else Progress.PLACED
                ask = Ask(Applicant(application.queue, application.user), pod.resource, progress)
                [index] = obstacles(totals, ask, np.array([time]))
                assert (KINDS[index] if index >= 0 else "nothing") == Survey(state).obstacle(pod).kind, pod.name
                seen.add(KINDS[index])
        assert seen == set(KINDS)
        assert list(statistics.groups["root.b"]["wait_seconds"]) == ["shim", "nodes", "reservation"]


def test_the_page_has_words_and_a_colour_for_each_reason():
    styles = (ROOT / "cli/report/templates/incident.css").read_text()
    assert tuple(timeline.REASON_WORDS) == REASONS
    assert [reason for reason in REASONS if f".for-{reason} " not in styles] == []
