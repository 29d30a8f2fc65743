"""What came of a run, real or simulated, for each queue. Both are read from the same histories by the same code."""

from collections import Counter
from collections.abc import Iterable, Iterator
from statistics import fmean

from msgspec.structs import replace

from ykreplay.eventstore.model.events import KINDS, ApplicationRejected, Event
from ykreplay.eventstore.model.times import SECOND
from ykreplay.fsm import history
from ykreplay.fsm.history import ApplicationHistory, History, PodHistory
from ykreplay.replay.diagnosis.checker import Checker
from ykreplay.replay.diagnosis.conclude import conclude
from ykreplay.replay.diagnosis.findings import Finding
from ykreplay.replay.diagnosis.rules.gang_deadlock import GangDeadlock
from ykreplay.replay.questions.stats.figures import figures_by_queue
from ykreplay.replay.scenario.format.workload import Scenario, kubernetes_name
from ykreplay.replay.scenario.from_incident.background import rounded
from ykreplay.replay.scenario.model.run import simulate, start_of

Figures = dict[str, float | None]
Outcome = dict[str, Figures]  # by leaf queue

TIMES = ("mean_wait", "p95_wait", "mean_application_seconds")
POD_COUNTS = ("never_started", "preempted")
COUNTS = (*POD_COUNTS, "gang_timeouts", "deadlocked_gangs")

DEADLOCK = GangDeadlock.name

_MOST_RUNS = 20
_PODS_FOR_ALL_RUNS = 10_000  # in a larger workload chance evens out by itself
_EVEN_STEPS = (0.754877666, 0.569840291)  # of the R2 sequence, which covers a square evenly with any number of points


def outcome_of(
    scenario: Scenario, pods: list[PodHistory], applications: list[ApplicationHistory], findings: list[Finding]
) -> Outcome:
    meant = {application.name: application.queue_path for application in scenario.applications}
    real = [pod for pod in pods if not pod.placeholder]
    more: dict[str, Counter[str | None]] = {
        # The pods of a rejected application are in no queue, and must not drop out of the count unnoticed.
        "never_started": Counter(meant.get(pod.application or "") for pod in real if not (pod.queue or pod.placed)),
        "preempted": Counter(pod.queue for pod in real if pod.ending == "preempted"),
        "gang_timeouts": Counter(application.queue for application in applications if application.gave_up),
        "deadlocked_gangs": Counter(map(meant.get, {key for f in findings if f.rule == DEADLOCK for key in f.keys})),
    }
    outcome = figures_by_queue(pods, applications)
    for queue in filter(None, more["never_started"]):
        outcome.setdefault(queue, {"pods": 0, **dict.fromkeys(TIMES)})
    return {
        queue: figures | {name: figures.get(name, 0) + counts[queue] for name, counts in more.items()}
        for queue, figures in sorted(outcome.items())
    }


def _with_clocks_moved(scenario: Scenario, seed: int) -> Scenario:
    """Shifts where seconds and the shim's ticks begin, which decides what pods are equals. Seed 0 moves nothing."""
    second, tick = (seed * step % 1 for step in _EVEN_STEPS)
    timing = scenario.timing
    first_tick = timing.first_tick + rounded(int(tick * timing.tick))
    start = start_of(scenario) + rounded(int(second * SECOND))
    return replace(scenario, start=start, timing=replace(timing, first_tick=first_tick))


def run_once(scenario: Scenario, seed: int, rejections: Counter[str] | None = None) -> Outcome:
    scenario = _with_clocks_moved(scenario, seed)
    checker = Checker(rules=[GangDeadlock])  # the model breaks no other rule
    parts = checker.fold.histories = list[History]()
    checker.apply_all(_numbered(simulate(scenario, seed), rejections))
    findings = conclude(checker, set(KINDS), lambda *_: "").findings
    parts += history.living(checker.fold.state)
    pods = history.joined_pods(part for part in parts if isinstance(part, PodHistory))
    applications = history.joined_applications(part for part in parts if isinstance(part, ApplicationHistory))
    if scenario.duration is not None:
        _stop_watching(scenario, pods, start_of(scenario) + scenario.duration)
    return outcome_of(scenario, pods, applications, findings)


def _stop_watching(scenario: Scenario, pods: list[PodHistory], end: int) -> None:
    """Cuts a pod's history where the evidence stopped seeing it, so that the figures compare."""
    assumed = {"/".join(kubernetes_name(pod.name)) for pod in scenario.pods() if pod.assumed}
    for pod in pods:
        if pod.name in assumed:
            if pod.bound and pod.bound.time > end:
                pod.placed = pod.bound = None
            if pod.ended and pod.ended.time > end:
                pod.ended = pod.released = pod.ending = None


def _numbered(events: Iterable[Event], rejections: Counter[str] | None) -> Iterable[Event]:
    for seq, event in enumerate(events, 1):
        event.seq = seq
        if rejections is not None and type(event) is ApplicationRejected:
            rejections[event.reason] += 1
        yield event


class Runs:
    """A scenario's runs, which differ as a real scheduler's do: in how chance decided between equals."""

    def __init__(self, scenario: Scenario, number: int | None = None) -> None:
        pods = sum(len(application.pods) for application in scenario.applications)
        number = number or max(1, min(_MOST_RUNS, _PODS_FOR_ALL_RUNS // max(pods, 1)))
        self.scenario = scenario
        self.rejections: Counter[str] = Counter()  # in the first run, by reason
        self.outcomes = [run_once(scenario, seed, None if seed else self.rejections) for seed in range(number)]
        names = {queue: list(figures) for outcome in self.outcomes for queue, figures in outcome.items()}
        self.mean: Outcome = {
            queue: {name: _mean(self.values(queue, name)) for name in names[queue]} for queue in sorted(names)
        }

    def values(self, queue: str, name: str) -> list[float]:
        values = (outcome.get(queue, {}).get(name) for outcome in self.outcomes)
        return [value for value in values if value is not None]

    def spread(self, queue: str) -> dict[str, tuple[float, float]]:
        """The least and the greatest of each figure."""
        known = {name: self.values(queue, name) for name in self.mean.get(queue, ())}
        return {name: (min(values), max(values)) for name, values in known.items() if values}

    def typical_events(self) -> Iterator[Event]:
        """Those of the run whose waits are nearest to the mean."""

        def distance(outcome: Outcome) -> float:
            return sum(
                abs((f["mean_wait"] or 0) - (self.mean[queue]["mean_wait"] or 0)) for queue, f in outcome.items()
            )

        seed = self.outcomes.index(min(self.outcomes, key=distance))
        return simulate(_with_clocks_moved(self.scenario, seed), seed)


def _mean(values: list[float]) -> float | None:
    if not values:
        return None
    return values[0] if len(set(values)) == 1 and isinstance(values[0], int) else round(fmean(values), 3)
