"""Each event as a step in a life. Lives that take the same step get the same words, and so share a trait."""

import re
from functools import lru_cache

from ykreplay.eventstore.model import events as e
from ykreplay.fsm.tables import Core, Task
from ykreplay.replay.diagnosis.causes.life import Rank, Trait

# They tell of a wait or of the evidence, and are no step towards anything.
NO_STEPS = (
    e.AskWaiting,
    e.Heartbeat,
    e.LogPaused,
    e.Gap,
    e.KubernetesEvent,
    e.PodDescribed,
    e.GroupCharged,
    e.OccupiedReported,
)

NODE_LOST = Trait("the node of {} is removed")
RESERVED_NODE_LOST = Trait("the node that {} has reserved is removed")
TAKES_PLACE = Trait("{} takes the place of its placeholder")
SMALLER_THAN_PLACEHOLDER = Trait("{} replaces a placeholder that is larger than itself")
AWAY_FROM_PLACEHOLDER = Trait("{} replaces a placeholder that is on another node")
AWAY_FROM_RESERVATION = Trait("{} is allocated on another node than the one it reserved")
PREEMPTED_FOR_NODE = Trait("{} is preempted for a pod that requires its node")
PREEMPTS = Trait("{} preempts another pod")
REUSES_ID = Trait("{} takes the id of an application that has ended")
UNCOUNTED = Trait("{} runs on its node, and no line counts it", "usual")
RELOAD = Trait("the queue configuration is reloaded while {} is there", is_borrowed=True)
CORDONED, UNCORDONED = Trait("{} is cordoned and enters draining"), Trait("{} is uncordoned")
GROWS, SHRINKS = Trait("{} grows"), Trait("{} shrinks")

_OF_KIND: dict[type[e.Event], Trait] = {
    e.PodAdded: Trait("the shim takes on {}", "usual"),
    e.AskAdded: Trait("the core gets an ask for {}", "usual"),
    e.AskRemoved: Trait("the core drops the ask of {}", "usual"),
    e.NodeCharged: Trait("a node is charged for {}", "usual"),
    e.NodeCredited: Trait("a node is credited for {}", "usual"),
    e.Allocated: Trait("{} is allocated", "usual"),
    e.BindStarted: Trait("the shim binds {}", "usual"),
    e.TaskRemoved: Trait("the shim forgets {}", "usual"),
    e.AskRejected: Trait("the core refuses the ask of {}"),
    e.BindFailed: Trait("the binding of {} fails"),
    e.TaskFailed: Trait("the task of {} fails"),
    e.AllocationRolledBack: Trait("the shim gives back the allocation of {}"),
    e.PodResized: Trait("{} is resized"),
    e.RunningPodFound: Trait("recovery finds {} running"),
    e.AllocationRecovered: Trait("{} is recovered after a restart"),
    e.ReplacementStarted: Trait("the swap of a placeholder begins for {}"),
    e.ReplacementConfirmed: Trait("the shim confirms that the placeholder {} is gone"),
    e.PlaceholderReplaced: Trait("the placeholder {} is replaced"),
    e.ReplacementReversed: Trait("the swap of a placeholder is undone for {}"),
    e.PlaceholderTooSmall: Trait("the placeholder {} is dropped as too small"),
    e.Reserved: Trait("{} reserves a node"),
    e.Unreserved: Trait("the reservation of {} ends"),
    e.Preempted: Trait("{} is preempted"),
    e.ApplicationAdded: Trait("the shim creates {}", "usual"),
    e.ApplicationSubmitted: Trait("the shim submits {}", "usual"),
    e.ApplicationPlaced: Trait("the core places {} in its queue", "usual"),
    e.ApplicationLeftQueue: Trait("{} leaves its queue", "usual"),
    e.ApplicationRemoved: Trait("the core removes {}", "usual"),
    e.ApplicationRejected: Trait("the core rejects {}"),
    e.PlaceholderCreated: Trait("{} gets a placeholder", "incidental"),
    e.PlaceholderBound: Trait("a placeholder of {} is bound", "incidental"),
    e.PlaceholdersTimedOut: Trait("the placeholders of {} time out"),
    e.NodeAdded: Trait("{} is added", "usual"),
    e.NodeRemoved: Trait("{} is removed"),
    e.ForeignPodAdded: Trait("{} is counted on its node", "usual"),
    e.ForeignPodRemoved: Trait("{} is subtracted from its node", "usual"),
    e.ForeignPodResized: Trait("{} is resized"),
    e.ForeignPodSkipped: Trait("{} is seen before its node"),
    e.OrphanAdopted: Trait("{} is adopted by its node"),
}

PREEMPTION = "PREEMPTED_BY_SCHEDULER"
_REASONS: dict[str | None, str] = {
    PREEMPTION: "as it is preempted",
    "PLACEHOLDER_REPLACED": "to replace it",
    "TIMEOUT": "as it has timed out",
    "NODE_REMOVED": "as its node is removed",
}
_USUAL_MOVES = {
    (Core.NEW, Core.ACCEPTED),
    (Core.ACCEPTED, Core.STARTING),
    (Core.ACCEPTED, Core.RUNNING),
    (Core.STARTING, Core.RUNNING),
    (Core.RUNNING, Core.COMPLETING),
    (Core.COMPLETING, Core.COMPLETED),
}
_USUAL_TRIGGERS = ("AcceptApplication", "RunApplication", "SubmitApplication")
_DETAILS = re.compile(r"\S*\d\S*|[{(].*")
_UNSCHEDULED = re.compile(r"Type:PodScheduled,Status:False,[^}]*?Reason:([A-Za-z]{1,40}),")
_MAX_MESSAGE = 100


def trait_of(event: e.Event) -> Trait:
    if trait := _OF_KIND.get(type(event)):
        return trait
    match event:
        case e.TaskMoved():
            return _task_becomes(event.to_state)
        case e.PodEnded():
            return ends_as(event.phase)
        case e.ReleaseRequested():
            return _with_reason("the core has the shim delete {}", event.termination)
        case e.ReleaseReceived():
            return _with_reason("the core takes {} from its application", event.termination)
        case e.AllocationReleased():
            return _with_reason("the core releases {}", event.termination)
        case e.ApplicationMoved():
            return _application_goes(event.from_state, event.to_state)
        case e.ShimApplicationMoved():
            rank: Rank = "usual" if event.trigger in _USUAL_TRIGGERS else "incidental"
            return Trait(f"the shim applies {event.trigger} to {{}}", rank)
        case e.ApplicationHeld(held=True):
            return Trait("a limit on applications holds {} back")
        case e.ApplicationHeld():
            return Trait("a limit on applications lets {} run", "incidental")
        case e.Notice() if condition := _UNSCHEDULED.search(event.fields):
            return Trait(f"the shim marks {{}} as {condition[1]}")
        case e.Notice():
            return _logged(event.level, event.message[:_MAX_MESSAGE])
    return Trait(f"{{}} has an event of the kind {event.kind}")


@lru_cache
def ends_as(phase: str) -> Trait:
    """The same trait, whether a line or a pod list shows it."""
    if phase == "Deleted":
        return Trait("{} is deleted")
    return Trait(f"{{}} ends as {phase}", "usual" if phase == "Succeeded" else "notable")


@lru_cache
def ends_while(circumstance: str) -> Trait:
    return Trait(f"{{}} ends while {circumstance}")


@lru_cache
def _task_becomes(state: str) -> Trait:
    return Trait(f"the task of {{}} becomes {state}", "notable" if state in Task.failed else "usual")


@lru_cache
def _with_reason(words: str, termination: str | None) -> Trait:
    if termination in _REASONS:
        return Trait(f"{words}, {_REASONS[termination]}")
    return Trait(words, "usual")


@lru_cache
def _application_goes(source: str | None, destination: str) -> Trait:
    if source is None:
        return Trait(f"{{}} becomes {destination}", "notable" if destination in Core.unsuccessful else "usual")
    rank: Rank = "usual" if (source, destination) in _USUAL_MOVES else "notable"
    return Trait(f"{{}} goes from {source} to {destination}", rank)


@lru_cache(maxsize=2000)
def _logged(level: str, message: str) -> Trait:
    wording = " ".join(_DETAILS.sub("", message).split()).rstrip(":")
    rank: Rank = "incidental" if level in ("INFO", "DEBUG") else "notable"
    return Trait(f'the log says of {{}}: "{wording}"', rank)
