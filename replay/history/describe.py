"""One line of plain words for each event."""

from typing import Any

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.releases import label
from ykreplay.eventstore.model.resources import format_resource
from ykreplay.replay.history.naming import Naming

# Each phrase is joined from its parts, and a part is left out if the event lacks a field that it names.
_PHRASES: dict[type[e.Event], tuple[str, ...]] = {
    e.ProcessStarted: ("the", " simulated{simulated}", " scheduler starts", ", release {release}"),
    e.ProcessStopped: ("the scheduler is told to stop",),
    e.ProcessCrashed: ("the scheduler crashes", " in {function}", ": {message}"),
    e.ReleaseIdentified: ("the release is {span} ({basis})",),
    e.RecoveryStarted: ("recovery begins",),
    e.RecoveryFinished: ("the shim has loaded the cluster",),
    e.SettingsReloaded: ("the shim reloads its settings",),
    e.Gap: ("evidence {certainly} missing before here",),
    e.Heartbeat: ("the log goes on, with nothing to report",),
    e.ClockStepped: ("the clock steps forward",),
    e.LogPaused: ("the log pauses in mid-step: a stall, or a step of the clock",),
    e.Notice: ("{level} {message}", " ({pod})", " ({count} times)"),
    e.ConfigurationReloaded: ("the queue configuration is reloaded",),
    e.QueueAdded: ("queue {queue} is added", " by a placement rule{dynamic}"),
    e.QueueRemoved: ("queue {queue} is removed",),
    e.QueueMoved: ("{queue} becomes {to_state}",),
    e.QueueLimited: ("{queue} is limited", " to {maximum}"),
    e.NodeAdded: ("node {node} is added", " with {capacity}"),
    e.NodeRemoved: ("node {node} is removed",),
    e.NodeResized: ("node {node} is resized", " to {capacity}"),
    e.NodeSchedulable: ("node {node} is {open}",),
    e.UncordonSeen: ("the shim hears that {node} is uncordoned",),
    e.ClusterResized: ("the cluster's total changes", " to {capacity}"),
    e.NodeCharged: ("{node} is charged for {pod}", ": {resource}"),
    e.NodeCredited: ("{node} is credited for {pod}", ": {resource}"),
    e.ForeignPodAdded: ("foreign pod", " {pod}", " is added to {node}", ": {resource}"),
    e.ForeignPodRemoved: ("foreign pod", " {pod}", " is subtracted from {node}", ": {resource}"),
    e.ForeignPodResized: ("foreign pod", " {pod}", " on {node} is resized", " by {delta}"),
    e.ForeignPodSkipped: ("foreign pod {pod} is not counted, as {node} is unknown",),
    e.OrphanAdopted: ("{node} adopts {pod}, which was seen before it",),
    e.OccupiedReported: ("{node} reports its occupied total", ": {occupied}"),
    e.ApplicationAdded: ("the shim creates application {application}",),
    e.ApplicationSubmitted: ("the shim submits {application}", " for {queue}"),
    e.ApplicationPlaced: ("the core places {application}", " in {queue}"),
    e.ApplicationRejected: ("the core rejects {application}", ": {reason}"),
    e.ApplicationHeld: ("{application} is {holding} its {by}'s maximum of applications",),
    e.GroupCharged: ("{application} counts against the limits of group {user_group}",),
    e.ApplicationLeftQueue: ("{application} leaves its queue",),
    e.ApplicationRemoved: ("the core removes {application}",),
    e.ApplicationMoved: ("the core's {application} becomes {to_state}",),
    e.ShimApplicationMoved: (
        "the shim's {application}",
        " becomes {to_state}",
        " gets {inferred_trigger}",
        ": {reason}",
    ),
    e.PodAdded: ("the shim takes on {pod}", " of {application}"),
    e.PodEnded: ("{pod} is {phase}",),
    e.PodFailed: ("the shim sets {pod} to Failed",),
    e.TaskMoved: ("task {pod} becomes {to_state}",),
    e.TaskFailed: ("task {pod} fails", ": {reason}"),
    e.TaskRemoved: ("the shim forgets {pod}",),
    e.BindStarted: ("the shim binds {pod}", " to {node}"),
    e.BindFailed: ("binding", " {pod}", " fails", " and may be retried{retried}", ": {reason}"),
    e.AllocationRolledBack: ("the shim gives back the allocation of {pod}, which waits for a node again",),
    e.PlaceholderCreated: ("placeholder {pod} is created", " for group {group}"),
    e.PlaceholderBound: ("placeholder {pod} is bound", ", group {group}"),
    e.AskAdded: ("the core has an ask for", " placeholder{placeholder}", " {pod}", ": {resource}"),
    e.AskRemoved: ("the core drops the asks of {whole_application}", "the core drops its ask for {pod}"),
    e.AskRejected: ("the core refuses {pod}", ": {reason}"),
    e.AskWaiting: ("{waiting}", ": {reason}", " ({count} times)"),
    e.PodResized: ("{pod} is resized", " to {resource}"),
    e.Allocated: ("placeholder {placeholder}", "{pod} is allocated", " on {node}", ": {resource}"),
    e.RunningPodFound: ("recovery finds {pod}", " on {node}", ": {resource}"),
    e.AllocationRecovered: ("placeholder {placeholder}", "{pod} is recovered", " on {node}"),
    e.ReleaseRequested: ("the core has the shim delete {pod}", " ({termination})"),
    e.ReleaseReceived: ("the core gets the release of {pod}", " ({termination})"),
    e.AllocationReleased: ("{pod} is released", " from {node}", " ({termination})"),
    e.ReplacementStarted: ("{pod} starts to replace placeholder {peer}",),
    e.ReplacementConfirmed: ("placeholder {pod} is gone; the core begins the swap",),
    e.PlaceholderReplaced: ("placeholder {pod} is replaced by its real pod", " on {node}"),
    e.ReplacementReversed: ("the replacement of {pod} is undone", ", as {node} is removed"),
    e.PlaceholderTooSmall: ("placeholder {pod} is dropped, as the real pod is larger",),
    e.PlaceholdersTimedOut: ("the placeholders of {application} time out", " ({style})"),
    e.Reserved: ("{pod} reserves {node}",),
    e.Unreserved: ("{pod} gives up its reservation", " of {node}"),
    e.Preempted: ("{pod} is preempted", " for {peer}", " to bring its queue under its maximum{quota}"),
    e.DumpRequested: ("a state dump is requested",),
    e.DumpTaken: (
        "part of {partial}",
        "a state dump",
        " (applications: {applications})",
        ", taken before the shim had registered{unregistered}",
    ),
    e.PodsListed: ("a list of pods", " ({pods})"),
    e.NodesListed: ("a list of nodes", " ({nodes})"),
    e.HealthChecked: ("the health check {health}",),
    e.StacksDumped: ("a goroutine dump", ", {locked} waiting for locks"),
    e.SummaryGiven: ("{message}",),
    e.UsageListed: ("what users or groups hold", " (entries: {usages})"),
    e.KubernetesEvent: ("Kubernetes event", " {reason}", " of {pod}", " of {owner}", ": {message}", " ({count} times)"),
    e.PodDescribed: ("kubectl shows {pod}", " as {phase}", " on {node}", ": {reason}"),
    e.ConfigurationGiven: ("a queue configuration",),
    e.SettingsGiven: ("the scheduler's settings",),
    e.WorkloadsGiven: ("the manifest of {names}",),
}
_RESOURCES = frozenset({"resource", "capacity", "maximum", "delta", "occupied"})


def describe(event: e.Event, naming: Naming) -> str:
    words, text = _words(event, naming), ""
    for part in _PHRASES[type(event)]:
        try:
            text += part.format_map(words)
        except KeyError:
            continue
    return (text or event.kind) + (" (partial record)" if event.partial and event.origin == "log" else "")


def _words(event: e.Event, naming: Naming) -> dict[str, Any]:
    words: dict[str, Any] = {}
    for name in event.__struct_fields__:
        value = getattr(event, name)
        if name in _RESOURCES and value is not None:
            words[name] = format_resource(value)
        elif value is True:
            words[name] = ""
        elif value:
            words[name] = len(value) if isinstance(value, list) else value
    words |= {name: naming.label(words[name]) for name in ("pod", "peer") if name in words}
    if event.alias and not event.pod:
        words["pod"] = event.alias
    if words.get("count") == 1:
        del words["count"]
    return words | _special_words(event, words)


def _special_words(event: e.Event, words: dict[str, Any]) -> dict[str, Any]:
    match event:
        case e.ProcessCrashed(frames=frames) if own := [frame for frame in frames if not frame.startswith("runtime.")]:
            return {"function": own[0]}
        case e.ReleaseIdentified():
            basis = "given" if event.given else "inferred from the wording"
            return {"span": label(event.since, event.until), "basis": basis}
        case e.Gap():
            return {"certainly": "is" if event.certain else "may be"}
        case e.NodeSchedulable():
            return {"open": "open for pods" if event.schedulable else "closed to new pods"}
        case e.ApplicationHeld():
            return {"holding": "held back by" if event.held else "no longer held back by"}
        case e.ShimApplicationMoved(inferred=True):
            return {"inferred_trigger": event.trigger}
        case e.AskRemoved(pod=None):
            return {"whole_application": event.application}
        case e.AskWaiting():
            outcome = "is within its quota again" if event.cause == "cleared" else "is not placed"
            return {"waiting": f"{words.get('pod') or event.application or 'an ask'} {outcome}"}
        case e.BindFailed(final=False):
            return {"retried": ""}
        case e.HealthChecked():
            return {"health": f"fails: {event.failures[0].description}" if event.failures else "passes"}
        case e.WorkloadsGiven(workloads=[first, *others]):
            more = f" and {len(others)} more" if others else ""
            return {"names": f"{first.controller} {first.name}{more}"}
        case e.StacksDumped():
            return {"locked": sum(group.count for group in event.groups if group.on_lock)}
    return {}
