"""The applications whose critical paths the report draws."""

from contextlib import suppress

import numpy as np

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.model.times import SECOND
from ykreplay.replay.incident import Incident
from ykreplay.replay.questions.stats.statistics import Statistics
from ykreplay.replay.questions.why.answer import Answer
from ykreplay.replay.questions.why.explaining import explain
from ykreplay.replay.questions.why.story import CriticalPath
from ykreplay.replay.scheduling.survey import Survey

_MAX_JOBS = 6
_LEAST_WAIT = 5 * SECOND  # a pod takes a second or two to start on an idle cluster


def slow_jobs(incident: Incident, statistics: Statistics, at_end: Survey) -> list[tuple[CriticalPath, Answer]]:
    """What `why` says of the applications whose pods waited longest. The path with most waiting comes first."""
    pods = statistics.tables.pods
    names = pods.labels("application")
    longest = np.zeros(len(names), np.int64)
    np.maximum.at(longest, pods["application"], statistics.waits.total * (pods["placeholder"] == 0))
    ranked = [names[code] for code in np.argsort(-longest).tolist() if names[code] and longest[code] >= _LEAST_WAIT]
    jobs = []
    for name in ranked[:_MAX_JOBS]:
        with suppress(UsageError):  # the name is also that of several pods
            answer = explain(incident, name, len(incident), survey=at_end)
            if answer.path and waited(answer.path) >= _LEAST_WAIT:
                jobs.append((answer.path, answer))
    return sorted(jobs, key=lambda job: -waited(job[0]))


def waited(path: CriticalPath) -> int:
    return sum(part.duration for part in path.parts if part.is_wait)
