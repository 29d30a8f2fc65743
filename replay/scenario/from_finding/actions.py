"""What was done to the cast's pods and to the scheduler, and how far each pod had come by then."""

from collections import Counter
from typing import NamedTuple, get_args

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.times import SECOND
from ykreplay.fsm.history import PodHistory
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
    return next((start.seq for start in starts if start.seq <= seq <= start.loaded), seq) - 0.5


def add_comings_and_goings(script: Script, cast: Cast, specs: dict[str, PodSpec], starts: list[SchedulerStart]) -> None:
    """Adds each pod's creation and end. `specs` has the pods as the workload gives them."""
    for uid, pod in cast.pods.items():
        first = next(iter(cast.of(uid)), None)
        if pod.node is None:
            place = just_before(first.seq, starts) if first else 0
            script.actions.append(Action(place, first.time if first else 0, s.CreatePod(pod.name)))
        if end := _end_from_outside(cast, uid, starts):
            ending = specs[pod.name].ending if cast.histories[uid].bound or pod.node else "deleted"
            deletion = s.DeletePod(pod.name, cascade=not _leaves_placeholders(cast, uid, *end))
            step = deletion if ending == "deleted" else s.FinishPod(pod.name, ending)
            script.actions.append(Action(*end, step))
    for uid, subject in cast.placeholders.items():
        if (end := _end_from_outside(cast, uid, starts)) and not _follows_its_application(cast, subject.name, *end):
            script.actions.append(Action(*end, s.DeletePod(str(subject._replace(number=1)))))


def _leaves_placeholders(cast: Cast, uid: str, place: float, time: int) -> bool:
    """Whether placeholders outlived this pod, which may own them, so that no garbage collector took them."""
    home = cast.histories[uid].application
    for other in (other for other, subject in cast.placeholders.items() if subject.name == home):
        ends = [event for event in cast.of(other) if _is_end(event) or isinstance(event, e.ReleaseRequested)]
        if not ends or (ends[0].seq > place and ends[0].time - time > _AT_ONCE):
            return True
    return False


def _is_end(event: e.Event) -> bool:
    finished = isinstance(event, e.PodAdded) and event.state == Task.COMPLETED
    return (
        finished
        or isinstance(event, e.PodEnded)
        or (isinstance(event, e.TaskMoved) and event.to_state == Task.COMPLETED)
    )


def _is_about(event: e.Event, pod: PodHistory) -> bool:
    name = pod.name or ""
    return event.pod == pod.uid or event.alias in (name, name.rpartition("/")[2])


def _end_from_outside(cast: Cast, uid: str, starts: list[SchedulerStart]) -> tuple[float, int] | None:
    """The place and time of the pod's end. None if it lives on, or if the scheduler itself ended it."""
    history, events = cast.histories[uid], cast.of(uid)
    failures = [event for event in cast.events if isinstance(event, e.PodFailed) and _is_about(event, history)]
    if failures or cast.of(uid, e.ReleaseRequested):
        return None
    if end := next(filter(_is_end, events), None):
        return just_before(end.seq, starts) if isinstance(end, e.PodAdded) else end.seq - 0.5, end.time
    # Event records tell of the release, and of nothing before it. A restart just does not find the pod.
    gone = history.released if history.ending == "restart" or not history.added else None
    return (gone.seq - 0.5, gone.time) if gone and gone.seq <= cast.horizon else None


def _follows_its_application(cast: Cast, name: str, place: float, time: int) -> bool:
    """Whether a placeholder went by itself: because its gang ended, or because its owner did."""
    earlier = [event for event in cast.events if event.application == name and event.seq < place]
    return any(
        isinstance(event, e.PlaceholdersTimedOut | e.ApplicationRejected)
        or (_is_end(event) and event.pod in cast.pods and time - event.time < _AT_ONCE)
        for event in earlier
    )


def add_restarts(script: Script, starts: list[SchedulerStart]) -> None:
    """Adds a stop and a start for each restart. `Script.steps` joins those with nothing between them."""
    script.actions = [
        action for action in script.actions if not isinstance(action.step, s.StopScheduler | s.StartScheduler)
    ]
    first = min((action.place for action in script.actions), default=0)
    for start in starts:
        if first < start.seq - 1 and (start is not starts[0] or first > 0):
            script.actions.append(Action(start.seq - 0.9, start.time, s.StopScheduler()))
        if first < start.seq:
            script.actions.append(Action(start.seq, start.time, s.StartScheduler()))


def add_refused_bindings(script: Script, cast: Cast, starts: list[SchedulerStart]) -> None:
    for failure in _failed_bindings(cast):
        uid = failure.pod or ""
        if any(_is_end(event) and event.time - failure.time < SECOND for event in cast.of(uid)):
            continue  # the pod had gone, which is answer enough
        subject = cast.subject(uid)
        home = cast.applications[cast.histories[uid].application or ""]
        names = {pod.name for pod in home.pods} if subject.kind == "placeholders" else {subject.name}
        created = [one.place for one in script.actions if isinstance(one.step, s.CreatePod) and one.step.pod in names]
        place = max([min(created, default=0), *(start.seq - 0.5 for start in starts if start.seq < failure.seq)])
        script.actions.append(Action(place - 0.01, failure.time, s.FailCall("bind", str(subject))))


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
    for asked in [event for event in cast.events if isinstance(event, e.ReleaseRequested) and event.pod]:
        uid = asked.pod or ""
        over = (e.PodEnded, e.TaskMoved, e.ReplacementConfirmed, e.ReleaseReceived)
        end = next((event for event in cast.of(uid, *over) if event.seq > asked.seq), None)
        meanwhile = script.between(asked.seq, end.seq - 0.5 if end else cast.horizon)
        subject = cast.subject(uid)
        if uid not in cast.named or not meanwhile or any(one.step == s.Hold(str(subject)) for one in script.actions):
            continue
        before = script.between(-1, asked.seq)[-1:]
        held = before[0].place - 0.01 if before else 0
        script.actions.append(Action(held, before[0].time if before else asked.time, s.Hold(str(subject))))
        freed = end.seq - 0.5 if end else cast.horizon + 0.5
        script.actions.append(Action(freed, (end or meanwhile[-1]).time, s.LetGo(str(subject))))
        # Other placeholders of the group are held too, so the pods that replace them cannot be waited for.
        blocked = {pod.name for pod in cast.applications[subject.name].pods} if subject.kind != "pod" else set()
        script.milestones = [
            one
            for one in script.milestones
            if not (held < one.place < freed and one.happening == "runs" and one.subject.name in blocked)
        ]


def add_milestones(script: Script, cast: Cast) -> None:
    come: set[tuple[s.Happening, str]] = set()
    counts: Counter[tuple[s.Happening, s.Subject]] = Counter()
    answered = {
        event.pod for event in cast.events if isinstance(event, e.TaskMoved) and event.from_state == Task.ALLOCATED
    }
    for event in cast.events:
        if isinstance(event, e.ProcessStarted):
            come = {(happening, key) for happening, key in come if happening in get_args(s.InCluster)}
            counts = Counter({key: n for key, n in counts.items() if key[0] in get_args(s.InCluster)})
        found = _happening(event, answered)
        if found and found[0] == "is seen" and found[1] in cast.placeholders and ("arrives", found[1]) not in come:
            found = "arrives", found[1]
        if found is None or found in come:
            continue
        come.add(found)
        happening, key = found
        subject = s.Subject("application", key) if key in cast.applications else cast.subject(key)
        if subject.kind == "placeholders":
            counts[happening, subject] += 1
            subject = subject._replace(number=counts[happening, subject])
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
