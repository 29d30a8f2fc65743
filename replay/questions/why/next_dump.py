"""The next dump's limits, users, selectors and taints held before it too, unless the configuration or run changed."""

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.timeline.ordered_events import OrderedEvents
from ykreplay.fsm.handlers import dumps, lists
from ykreplay.fsm.state import Mark, State
from ykreplay.replay.history.navigator import Navigator


def state_at_time(incident: Navigator, seq: int, time: int = 0) -> State:
    """A state of the caller's own, with what the next dump adds to it."""
    state = incident.cursor().seek(seq)
    state.time = max(state.time, time)
    use_next_dump(incident.ordered, state)
    return state


def use_next_dump(ordered: OrderedEvents, state: State) -> None:
    """Changes the state, which must be the caller's own."""
    dump = ordered.next_of_kind(state.seq, e.DumpTaken, e.ConfigurationReloaded, e.ProcessStarted)
    if not isinstance(dump, e.DumpTaken):
        return
    for dumped in dump.queues or []:
        if (queue := state.queues.get(dumped.path)) and queue.settings is None:
            queue.settings, queue.maximum = dumped.settings, dumped.settings.maximum
            queue.settings_at = Mark(dump.seq, dump.time)
    unseen = {name for name, node in state.nodes.items() if node.info is None}
    lists.see_nodes(state, [info for info in dump.cached_nodes or [] if info.name in unseen])
    for info in dump.cached_pods or []:
        if pod := state.pods.get(info.uid):
            pod.info = pod.info or info
    for listed in dump.applications or []:
        if (application := state.applications.get(listed.id)) and application.user is None:
            application.user, application.user_groups = listed.user, listed.user_groups
    for claim in (claim for application in dump.applications or [] for claim in application.asks):
        if pod := state.pods.get(claim.uid):
            pod.required_node = claim.required_node
            if pod.phase == "pending" and not pod.refusal:
                dumps.take_refusal(pod, claim, dump)
