"""YuniKorn's loggers, and the events that each writes at INFO. From 1.4 an operator can set any of them to WARN."""

import re
from collections.abc import Mapping

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model import releases

CORE_APPLICATION = "core.scheduler.application"
CORE_CONTEXT = "core.scheduler.context"
CORE_FSM = "core.scheduler.fsm"
CORE_NODE = "core.scheduler.node"
CORE_PARTITION = "core.scheduler.partition"
CORE_PREEMPTION = "core.scheduler.preemption"
CORE_QUEUE = "core.scheduler.queue"
SHIM_APPLICATION = "shim.cache.application"
SHIM_CALLBACK = "shim.rmcallback"
SHIM_CLIENT = "shim.client"
SHIM_CONTEXT = "shim.context"
SHIM_EXTERNAL = "shim.cache.external"
SHIM_FSM = "shim.fsm"
SHIM_NODE = "shim.cache.node"
SHIM_PLACEHOLDER = "shim.cache.placeholder"

# Those that say what the core holds, and those that say how far the shim has got with a pod.
OF_LEDGERS = (CORE_PARTITION, CORE_APPLICATION, CORE_CONTEXT)
OF_TASKS = (SHIM_FSM, SHIM_CONTEXT, SHIM_APPLICATION, SHIM_CALLBACK, SHIM_PLACEHOLDER)

# Left out are the kinds that may come from a line at WARN or above, and SHARED_KINDS.
_WRITES: dict[str, tuple[type[e.Event], ...]] = {
    CORE_APPLICATION: (
        e.AskAdded, e.AskRemoved, e.PodResized, e.Reserved, e.Unreserved, e.PlaceholdersTimedOut, e.ApplicationHeld,
    ),
    CORE_CONTEXT: (e.ApplicationPlaced, e.ApplicationRemoved, e.ConfigurationReloaded),
    CORE_FSM: (e.ApplicationMoved, e.QueueMoved),
    CORE_NODE: (e.NodeCharged, e.NodeCredited, e.ForeignPodResized),
    CORE_PARTITION: (
        e.NodeAdded, e.NodeRemoved, e.Allocated, e.AllocationRecovered, e.ReleaseReceived, e.AllocationReleased,
        e.ReplacementStarted, e.ReplacementConfirmed, e.PlaceholderReplaced, e.ReplacementReversed,
    ),
    CORE_PREEMPTION: (e.Preempted,),
    CORE_QUEUE: (e.QueueAdded, e.ClusterResized, e.ApplicationLeftQueue),
    SHIM_APPLICATION: (e.ApplicationSubmitted, e.ReleaseRequested, e.PodFailed, e.TaskRemoved),
    SHIM_CALLBACK: (),
    SHIM_CLIENT: (e.BindStarted,),
    SHIM_CONTEXT: (e.ApplicationAdded, e.PodAdded, e.DumpRequested, e.ForeignPodSkipped, e.OrphanAdopted),
    SHIM_EXTERNAL: (),
    SHIM_FSM: (e.TaskMoved,),
    SHIM_NODE: (e.RunningPodFound, e.OccupiedReported, e.UncordonSeen),
    SHIM_PLACEHOLDER: (e.PlaceholderCreated,),
}  # fmt: skip
LOGGERS = tuple(_WRITES)
WRITERS = {kind: logger for logger, kinds in _WRITES.items() for kind in kinds}
# Kinds whose logger depends on the release or on the event.
SHARED_KINDS = (e.ForeignPodAdded, e.ForeignPodRemoved, e.ShimApplicationMoved)

_FOREIGN_POD_WRITERS = {
    SHIM_NODE: releases.FOREIGN_PODS_IN_NODE_CACHE,
    SHIM_EXTERNAL: releases.FOREIGN_PODS_IN_EXTERNAL_CACHE,
    CORE_NODE: releases.FOREIGN_ALLOCATIONS,
}
_LEVELS = ("debug", "info", "warn", "error", "dpanic", "panic", "fatal")


def writers_of_kind(kind: type[e.Event], possible: tuple[str, ...]) -> list[str]:
    """The loggers that may write such an event in any of those releases."""
    if kind is e.ShimApplicationMoved:
        return [SHIM_APPLICATION, SHIM_CALLBACK]
    if kind in (e.ForeignPodAdded, e.ForeignPodRemoved):
        return [logger for logger, span in _FOREIGN_POD_WRITERS.items() if span.holds(possible) is not False]
    return [WRITERS[kind]] if kind in WRITERS else []


def writers_of(event: e.Event, possible: tuple[str, ...]) -> list[str]:
    """The loggers that may have written this event. It is only one if the release is known."""
    if not isinstance(event, e.ShimApplicationMoved):
        return writers_of_kind(type(event), possible)
    if not event.inferred:
        return [SHIM_FSM]
    return [SHIM_CALLBACK if event.trigger == "AcceptApplication" else SHIM_APPLICATION]


def quiet_under(settings: Mapping[str, str]) -> list[str]:
    """The loggers that these settings of the ConfigMap keep from writing at INFO."""
    return [logger for logger in LOGGERS if _level_of(logger, settings) > 0]


def _level_of(logger: str, settings: Mapping[str, str]) -> int:
    """As a number, in which INFO is 0. A logger without a valid level takes its parent's."""
    parts = logger.split(".")
    for depth in range(len(parts), -1, -1):
        level = settings.get(".".join(["log", *parts[:depth], "level"]), "").lower()
        if level in _LEVELS:
            return _LEVELS.index(level) - 1
        if re.fullmatch(r"[+-]?[0-9]{1,3}", level):
            return int(level)
    return 0
