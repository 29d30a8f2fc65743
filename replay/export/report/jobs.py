"""The applications whose critical paths the report draws."""

import numpy as np

from ykreplay.eventstore.model.times import SECOND
from ykreplay.replay.history.navigator import Navigator
from ykreplay.replay.questions.stats.statistics import Statistics
from ykreplay.replay.questions.why import blame, past, waits
from ykreplay.replay.questions.why.answer import Answer
from ykreplay.replay.questions.why.critical_path import critical_path
from ykreplay.replay.questions.why.story import CriticalPath
from ykreplay.replay.scheduling.survey import Survey

_MAX_JOBS = 6
_LEAST_WAIT = 5 * SECOND  # a pod takes a second or two to start on an idle cluster


def slow_jobs(statistics: Statistics, at_end: Survey) -> list[tuple[CriticalPath, Answer]]:
    """The paths of the applications whose pods waited longest. The path with most waiting comes first."""
    incident, pods = statistics.incident, statistics.tables.pods
    names = pods.labels("application")
    longest = np.zeros(len(names), np.int64)
    np.maximum.at(longest, pods["application"], statistics.waits.total * (pods["placeholder"] == 0))
    ranked = [names[code] for code in np.argsort(-longest).tolist() if names[code] and longest[code] >= _LEAST_WAIT]
    slowest = ranked[:_MAX_JOBS]
    members = statistics.tables.histories_of(pods["identity"][pods.having("application", slowest)])
    jobs = []
    for name in slowest:
        path = critical_path(incident, name, [pod for pod in members if pod.application == name], at_end.state.time)
        if path and waited(path) >= _LEAST_WAIT:
            jobs.append((path, _answer_for(incident, path, at_end)))
    return sorted(jobs, key=lambda job: -waited(job[0]))


def _answer_for(incident: Navigator, path: CriticalPath, at_end: Survey) -> Answer:
    """The causes and findings that `why` gives. Its sentence is not drawn, and would take as long again."""
    state = at_end.state
    application = state.applications.get(path.application)
    pod = waits.most_telling(state.pods_of(application)) if application else None
    if pod and waits.is_waiting(pod):
        answer = waits.cause(at_end, pod)
        answer.uid = pod.uid
    else:
        answer = Answer("running" if application and application.alive else "ended", "", subject=path.application)
        past.add_path(incident, answer, path)
    answer.path, answer.seq = path, state.seq
    blame.add_findings(incident, answer, state.time)
    return answer


def waited(path: CriticalPath) -> int:
    return sum(part.duration for part in path.parts if part.is_wait)
