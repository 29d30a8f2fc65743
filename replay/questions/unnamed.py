"""What waits where the evidence gives no pod for it: a queue's totals, events with no name, a refusal in the log."""

from collections import Counter
from collections.abc import Iterator

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.shortages import queue_figures, readable
from ykreplay.eventstore.model.times import format_duration
from ykreplay.fsm.state import Pod, State
from ykreplay.replay.history.navigator import Navigator
from ykreplay.replay.questions.shown import is_paste

_WAITING = ("held", "gang-reserving", "queued", "over-quota", "no-node", "refused")
_MOST = 12  # of a kind


def unnamed_waits(incident: Navigator, state: State, seq: int, waiting: list[Pod]) -> Iterator[str]:
    """A sentence for each, with its source. `waiting` are the pods that are known to wait."""
    for found in (
        _in_queues(incident, state, seq, waiting),
        _in_events(incident, state, seq),
        _in_log(incident, state, seq),
    ):
        for text, event in list(found)[-_MOST:]:
            yield f"{text}  {incident.source(event)}"


def _in_queues(incident: Navigator, state: State, seq: int, waiting: list[Pod]) -> Iterator[tuple[str, e.Event]]:
    if not is_paste(incident):
        return
    named = Counter(state.queue_of(pod) for pod in waiting)
    fragments = [dump for dump in incident.ordered.of_kind(e.DumpTaken) if dump.seq <= seq]
    latest = {queue.path: (queue, dump) for dump in fragments for queue in dump.queues or []}
    busy = {path for path, (queue, _) in latest.items() if queue.pending}
    for path in sorted(busy - {path.rpartition(".")[0] for path in busy}):
        queue, dump = latest[path]
        if queue.pending.get("pods", 1) > named[path]:
            yield f"queue {path} {queue_figures(queue, dump.books_unread)}", dump
    for summary in incident.ordered.of_kind(e.SummaryGiven):
        if summary.about == "pending" and summary.seq <= seq:
            yield summary.message, summary


def _in_events(incident: Navigator, state: State, seq: int) -> Iterator[tuple[str, e.Event]]:
    """The last word on each application, or on the one pod that a table of events is about."""
    rows: dict[str | None, list[e.KubernetesEvent]] = {}
    for row in incident.ordered.of_kind(e.KubernetesEvent):
        if row.meaning and row.seq <= seq and not (row.pod or row.alias or row.owner):
            rows.setdefault(row.application, []).append(row)
    for application, told in rows.items():
        last = told[-1]
        if last.meaning in _WAITING and not state.is_watched:
            age = max(row.first_age or row.age or 0 for row in told)
            waited = f"has waited {format_duration(age)}" if age else "waits"
            subject = f"a pod of {application}" if application else "a pod"
            yield f"{subject} {waited}: {readable(last.message)[:300]}", last


def _in_log(incident: Navigator, state: State, seq: int) -> Iterator[tuple[str, e.Event]]:
    if not is_paste(incident):
        return
    refusals = {n.pod: n for n in incident.ordered.of_kind(e.Notice) if n.meaning == "refusal" and n.seq <= seq}
    for uid, notice in refusals.items():
        if uid not in state.pods:
            yield f"a pod was waiting: {readable(notice.fields)[:300]}", notice
