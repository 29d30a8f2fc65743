"""What was done to the cast's pods and to the scheduler, and how far each pod had come by then."""

from bisect import bisect_left, bisect_right
from collections import Counter
from math import inf
from typing import NamedTuple, get_args

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.times import SECOND
from ykreplay.fsm.tables import Task
from ykreplay.replay.incident import Incident
from ykreplay.replay.scenario.format import steps as s
from ykreplay.replay.scenario.format.happenings import logged_happening
from ykreplay.replay.scenario.format.workload import PodSpec
from ykreplay.replay.scenario.from_finding.cast import Cast
from ykreplay.replay.scenario.from_finding.script import Action, Milestone, Script

_SHORT_TIMEOUT, _RESTART = 20 * SECOND, 5 * SECOND
_DEFAULT_TIMEOUT = 900 * SECOND
_AT_ONCE = 2 * SECOND


class SchedulerStart(NamedTuple):
    seq: int
    time: int
    loaded: int  # the event with which the scheduler has taken in what it found


def starts_of(incident: Incident, horizon: int) -> list[SchedulerStart]:
    starts: list[SchedulerStart] = []
    for event in incident.ordered.of_kind(e.ProcessStarted, e.RecoveryFinished):
        if isinstance(event, e.ProcessStarted):
            starts.append(SchedulerStart(event.seq, event.time, event.seq))
        elif starts:
            starts[-1] = starts[-1]._replace(loaded=event.seq)
    return [start for start in starts if start.seq <= horizon]


def just_before(seq: float, starts: list[SchedulerStart]) -> float:
    """The place for an action before that event. What a starting scheduler finds was done while it was down."""
    index = bisect_right(starts, seq, key=lambda start: start.seq) - 1
    if index >= 0 and seq <= starts[index].loaded:
        return starts[index].seq - 0.5
    return seq - 0.5


def add_comings_and_goings(script: Script, cast: Cast, specs: dict[str, PodSpec], starts: list[SchedulerStart]) -> None:
    """Adds each pod's creation and end. `specs` has the pods as the workload gives them."""
    ends = _Ends(cast, starts)
    for uid, pod in cast.pods.items():
        first = next(iter(cast.of(uid)), None)
        if pod.node is None:
            place = just_before(first.seq, starts) if first else 0
            script.add(Action(place, first.time if first else 0, s.CreatePod(pod.name)))
        if end := ends.from_outside(uid):
            ending = specs[pod.name].ending if cast.histories[uid].bound or pod.node else "deleted"
            deletion = s.DeletePod(pod.name, cascade=not ends.leaves_placeholders(uid, *end))
            step = deletion if ending == "deleted" else s.FinishPod(pod.name, ending)
            script.add(Action(*end, step))
    for uid, subject in cast.placeholders.items():
        if (end := ends.from_outside(uid)) and not ends.follows_its_application(subject.name, *end):
            script.add(Action(*end, s.DeletePod(str(subject._replace(number=1)))))


def _is_end(event: e.Event) -> bool:
    finished = isinstance(event, e.PodAdded) and event.state == Task.COMPLETED
    return (
        finished
        or isinstance(event, e.PodEnded)
        or (isinstance(event, e.TaskMoved) and event.to_state == Task.COMPLETED)
    )


class _Ends:
    """How the cast's pods, placeholders and gangs ended."""

    def __init__(self, cast: Cast, starts: list[SchedulerStart]) -> None:
        self._cast, self._starts = cast, starts
        self._failed: set[str | None] = set()  # the UIDs and names of the pods that the scheduler failed
        # These are by application.
        self._first_of_gang: dict[str | None, int] = {}
        self._of_pods: dict[str | None, list[e.Event]] = {}
        self._last_of_placeholders: dict[str | None, tuple[float, float]] = {}  # its position and time
        for event in cast.events:
            if isinstance(event, e.PodFailed):
                self._failed.update(filter(None, (event.pod, event.alias)))
            elif isinstance(event, e.PlaceholdersTimedOut | e.ApplicationRejected):
                self._first_of_gang.setdefault(event.application, event.seq)
            elif _is_end(event) and event.pod in cast.pods:
                self._of_pods.setdefault(event.application, []).append(event)
        for uid, subject in cast.placeholders.items():
            ends = (event for event in cast.of(uid) if _is_end(event) or isinstance(event, e.ReleaseRequested))
            end = next(((event.seq, event.time) for event in ends), (inf, inf))
            self._last_of_placeholders[subject.name] = max(end, self._last_of_placeholders.get(subject.name, end))

    def from_outside(self, uid: str) -> tuple[float, int] | None:
        """The place and time of the pod's end. None if it lives on, or if the scheduler itself ended it."""
        cast, history = self._cast, self._cast.histories[uid]
        name = history.name or ""
        if not self._failed.isdisjoint((uid, name, name.rpartition("/")[2])) or cast.of(uid, e.ReleaseRequested):
            return None
        if end := next(filter(_is_end, cast.of(uid)), None):
            return just_before(end.seq, self._starts) if isinstance(end, e.PodAdded) else end.seq - 0.5, end.time
        # Event records tell of the release, and of nothing before it. A restart just does not find the pod.
        gone = history.released if history.ending == "restart" or not history.added else None
        return (gone.seq - 0.5, gone.time) if gone and gone.seq <= cast.horizon else None

    def leaves_placeholders(self, uid: str, place: float, time: int) -> bool:
        """Whether placeholders outlived this pod, which may own them, so that no garbage collector took them."""
        last_seq, last_time = self._last_of_placeholders.get(self._cast.histories[uid].application, (0, 0))
        return last_seq > place and last_time - time > _AT_ONCE

    def follows_its_application(self, name: str, place: float, time: int) -> bool:
        """Whether a placeholder went by itself: because its gang ended, or because its owner did."""
        if self._first_of_gang.get(name, inf) < place:
            return True
        ends = self._of_pods.get(name, [])
        earlier = bisect_left(ends, place, key=lambda event: event.seq)
        return earlier > 0 and time - ends[earlier - 1].time < _AT_ONCE


def add_restarts(script: Script, starts: list[SchedulerStart]) -> None:
    """Adds a stop and a start for each restart. `Script.steps` joins those with nothing between them."""
    script.actions = [
        action for action in script.actions if not isinstance(action.step, s.StopScheduler | s.StartScheduler)
    ]
    first = min((action.place for action in script.actions), default=0)
    for start in starts:
        if first < start.seq - 1 and (start is not starts[0] or first > 0):
            script.add(Action(start.seq - 0.9, start.time, s.StopScheduler()))
        if first < start.seq:
            script.add(Action(start.seq, start.time, s.StartScheduler()))


def add_refused_bindings(script: Script, cast: Cast, starts: list[SchedulerStart]) -> None:
    for failure in _failed_bindings(cast):
        uid = failure.pod or ""
        if any(_is_end(event) and event.time - failure.time < SECOND for event in cast.of(uid)):
            continue  # the pod had gone, which is answer enough
        subject = cast.subject(uid)
        home = cast.applications[cast.histories[uid].application or ""]
        names = {pod.name for pod in home.pods} if subject.kind == "placeholders" else {subject.name}
        created = [place for place in map(script.creation_of, names) if place < inf]
        place = max([min(created, default=0), *(start.seq - 0.5 for start in starts if start.seq < failure.seq)])
        script.add(Action(place - 0.01, failure.time, s.FailCall("bind", str(subject))))


def _failed_bindings(cast: Cast) -> list[e.Event]:
    """The events that show a failed binding.

    Some releases tell of one only as a task that fails between its allocation and its binding.
    """
    failures = [event for event in cast.events if isinstance(event, e.BindFailed) and event.pod]
    told = {event.pod for event in failures}
    moves = (event for event in cast.events if isinstance(event, e.TaskMoved) and event.pod not in told)
    return failures + [move for move in moves if (move.from_state, move.to_state) == (Task.ALLOCATED, Task.FAILED)]


def add_holds(script: Script, cast: Cast) -> None:
    """Keeps a pod of the finding terminating until what was done meanwhile has been done again."""
    holding: set[s.Subject] = set()
    for asked in [event for event in cast.events if isinstance(event, e.ReleaseRequested) and event.pod]:
        uid = asked.pod or ""
        end = cast.next_of(uid, asked.seq, e.PodEnded, e.TaskMoved, e.ReplacementConfirmed, e.ReleaseReceived)
        meanwhile = script.between(asked.seq, end.seq - 0.5 if end else cast.horizon)
        subject = cast.subject(uid)
        if uid not in cast.named or not meanwhile or subject in holding:
            continue
        holding.add(subject)
        before = script.between(-1, asked.seq)[-1:]
        held = before[0].place - 0.01 if before else 0
        script.add(Action(held, before[0].time if before else asked.time, s.Hold(str(subject))))
        freed = end.seq - 0.5 if end else cast.horizon + 0.5
        script.add(Action(freed, (end or meanwhile[-1]).time, s.LetGo(str(subject))))
        # Other placeholders of the group are held too, so the pods that replace them cannot be waited for.
        blocked = {pod.name for pod in cast.applications[subject.name].pods} if subject.kind != "pod" else set()
        script.milestones = [
            one
            for one in script.milestones
            if not (held < one.place < freed and one.happening == "runs" and one.subject.name in blocked)
        ]


def add_milestones(script: Script, cast: Cast) -> None:
    come: set[tuple[s.Happening, str, int]] = set()
    counts: Counter[tuple[s.Happening, s.Subject, int]] = Counter()
    run = 0
    answered = {
        event.pod for event in cast.events if isinstance(event, e.TaskMoved) and event.from_state == Task.ALLOCATED
    }
    for event in cast.events:
        if isinstance(event, e.ProcessStarted):
            run += 1
        found = _happening(event, answered)
        if found is None:
            continue
        happening, key = found
        if happening == "is seen" and key in cast.placeholders and ("arrives", key, 0) not in come:
            happening = "arrives"
        # What happens in the cluster happens once. What the scheduler does, each of its runs does again.
        scope = 0 if happening in get_args(s.InCluster) else run
        if (happening, key, scope) in come:
            continue
        come.add((happening, key, scope))
        subject = s.Subject("application", key) if key in cast.applications else cast.subject(key)
        if subject.kind == "placeholders":
            counts[happening, subject, scope] += 1
            subject = subject._replace(number=counts[happening, subject, scope])
        if subject.kind != "placeholders" or happening not in ("is dropped", "is forgotten"):
            script.milestones.append(Milestone(event.seq, event.time, happening, subject))


def drop_premature_milestones(script: Script, cast: Cast) -> None:
    """Drops an application's milestones before its first kept pod: it may have begun with another."""
    begins = {
        name: min(0 if pod.node else script.creation_of(pod.name) for pod in home.pods)
        for name, home in cast.applications.items()
        if home.pods
    }
    script.milestones = [
        one
        for one in script.milestones
        if one.subject.kind != "application" or one.place > begins.get(one.subject.name, 0)
    ]


def _happening(event: e.Event, answered: set[str | None]) -> tuple[s.Happening, str] | None:
    """What the event shows, and of whom.

    A binding that was under way when the scheduler was killed is taken to have gone through.
    """
    last = Task.BOUND if event.pod in answered else Task.ALLOCATED
    if event.pod and isinstance(event, e.TaskMoved) and event.to_state in (Task.BOUND, last):
        return "runs", event.pod
    if event.pod and isinstance(event, e.ReleaseRequested):
        return "is terminating", event.pod
    return logged_happening(event)


def shorten_timeouts(script: Script, cast: Cast, starts: list[SchedulerStart]) -> None:
    """Shortens each gang's timeout that ran out, or whose time was up at a restart."""
    for home in cast.applications.values():
        story = [event for event in cast.events if event.application == home.name]
        if not (home.gang and story):
            continue
        timeout = home.gang.timeout or _DEFAULT_TIMEOUT
        restarts = [start for start in starts if start.seq > story[0].seq]
        ran_out = [event.time for event in story if isinstance(event, e.PlaceholdersTimedOut)]
        late = [
            start
            for start in restarts
            if start.time - story[0].time >= timeout or any(0 < time - start.time < _RESTART for time in ran_out)
        ]
        if not (late or ran_out):
            continue
        short = _SHORT_TIMEOUT + _RESTART * (len(restarts) - len(late))
        if short < timeout:
            home.gang.timeout = timeout = short
            cast.notes.append(f"The placeholder timeout of {home.name} is cut to {short // SECOND} s.")
        if late:
            first = s.Subject("pod", home.pods[0].name)
            script.milestones.append(Milestone(late[0].seq - 1, late[0].time, "arrives", first, timeout))
