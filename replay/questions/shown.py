"""What the evidence shows besides its findings, which is all that a paste or a single REST answer may have."""

import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from typing import NamedTuple

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.observations import DumpedApplication, DumpedNode, DumpedQueue
from ykreplay.eventstore.model.resources import format_resource
from ykreplay.eventstore.model.shortages import queue_figures, readable, share
from ykreplay.fsm.state import Pod, State
from ykreplay.fsm.tables import Core
from ykreplay.replay.diagnosis import facts
from ykreplay.replay.diagnosis.wording import enumerate_some
from ykreplay.replay.history.describe import describe
from ykreplay.replay.history.navigator import Navigator
from ykreplay.replay.questions.why import holders, kubectl_only, waits

_MAX_OF_A_KIND = 12
_EXCERPT = 60  # events


class Shown(NamedTuple):
    text: str
    source: str
    ended: bool = False  # it is about something that is over, which only the log can add to
    wants: str = ""  # the source that would say more of it, if that is neither a dump nor the log


def is_thin(incident: Navigator) -> bool:
    return facts.is_thin(incident.conclusions.given)


def is_paste(incident: Navigator) -> bool:
    """Thin, or so short an excerpt that whatever is odd in it is likely its point."""
    return is_thin(incident) or (len(incident) <= _EXCERPT and "dump" not in incident.conclusions.given)


def shown(incident: Navigator) -> list[Shown]:
    parts = [_summaries(incident), _pods(incident), _other_events(incident), _usages(incident)]
    if is_paste(incident):
        parts += [_rejections(incident), _records(incident)]
        fragments = incident.ordered.of_kind(e.DumpTaken)
        parts += [
            _health(incident),
            *(_pieces(incident, fragments, kind) for kind in ("applications", "queues", "nodes")),
        ]
    return [one for part in parts for one in _at_most(list(dict.fromkeys(part)))]


def next_source(incident: Navigator, told: list[Shown]) -> str:
    """The one thing to fetch, as a source's key. A dump explains what still goes on, and a log what is over."""
    kinds, given = incident.ordered.kinds(), incident.conclusions.given
    has_log = "Heartbeat" in kinds or "Gap" in kinds
    if "crash" in given:
        return "previous-log"
    if wanted := next((one.wants for one in told if one.wants and one.wants not in given), None):
        return wanted
    if kubectl_only.lacks_events(incident) and not has_log:
        return "events"
    if "StacksDumped" in kinds and not has_log:
        return "log"  # a scheduler that hangs may never finish a dump
    is_over = bool(told) and all(one.ended for one in told) and not has_log
    return "log" if is_over or any(dump.unregistered for dump in incident.ordered.of_kind(e.DumpTaken)) else "dump"


def _at_most(told: list[Shown]) -> list[Shown]:
    if len(told) <= _MAX_OF_A_KIND + 2:
        return told
    return [*told[:_MAX_OF_A_KIND], Shown(f"and {len(told) - _MAX_OF_A_KIND:,} more", "", True)]


def _summaries(incident: Navigator) -> Iterator[Shown]:
    for event in incident.ordered.of_kind(e.SummaryGiven):
        yield Shown(readable(event.message), incident.source(event), event.about in ("error", "validation"))


def _pods(incident: Navigator) -> Iterator[Shown]:
    """Those that wait or have failed, together where the cause is the same."""
    if "dump" in incident.conclusions.given or not (
        is_paste(incident) or "KubernetesEvent" in incident.ordered.kinds()
    ):
        return
    from ykreplay.replay.questions.why.explaining import explain  # most diagnoses do without numpy

    state = incident.cursor().seek(len(incident))
    pods = [pod for pod in state.pods.values() if not pod.only_in_kubectl] if is_paste(incident) else []
    told = kubectl_only.state_from_kubectl(incident, state)
    pods += told.pods.values()
    found = {subject for finding in incident.findings for subject in finding.subjects}
    pods = [pod for pod in pods if pod.uid not in found]
    alike: dict[Hashable, list[Pod]] = {}
    for pod in filter(_is_troubled, pods):
        alike.setdefault(_plight(told if pod.only_in_kubectl else state, pod), []).append(pod)
    groups = sorted(alike.values(), key=lambda group: (bool(group[0].placeholder), -len(group)))
    for first, *others in groups[:_MAX_OF_A_KIND]:
        with suppress(UsageError):
            answer = explain(incident, first.uid, len(incident))
            # Where an excerpt ends, most pods are merely between two steps.
            if answer.reason not in ("running", "ended") and (is_thin(incident) or first.refusal or not answer.cause):
                likewise = f" (likewise {enumerate_some(other.label for other in others)})" if others else ""
                yield Shown(answer.text + likewise, answer.chain[-1].source if answer.chain else "", not answer.cause)
    if untold := sum(map(len, groups[_MAX_OF_A_KIND:])):
        yield Shown(f"{untold:,} more pods wait or have failed; `ykreplay why` tells of each", "")
    if placed := [pod for pod in pods if pod.only_in_kubectl and pod.placed_at and not _is_troubled(pod)]:
        names, at = enumerate_some(pod.short for pod in placed), placed[0].placed_at
        source = incident.ordered.source_at(at.seq) if at else ""
        yield Shown(f"{names} {'was' if len(placed) == 1 else 'were'} placed", source, True)


def _plight(state: State, pod: Pod) -> Hashable:
    """Pods that have the same one get the same answer."""
    size = tuple(sorted((pod.resource or {}).items()))
    gang = pod.application if pod.phase is None else None
    why = (pod.refusal_cause, readable(pod.refusal), readable(pod.failure), pod.preemptor)
    return pod.phase, pod.placeholder, state.queue_of(pod), size, gang, why


def _is_troubled(pod: Pod) -> bool:
    return waits.is_waiting(pod) or bool(pod.failed_at or pod.preempted_at)


def _other_events(incident: Navigator) -> Iterator[Shown]:
    """Warnings that change no state, and whatever names no pod."""
    alike: dict[tuple[str, str], list[e.KubernetesEvent]] = {}
    rows = incident.ordered.of_kind(e.KubernetesEvent)
    named = any(row.pod or row.alias for row in rows)
    for row in rows:
        idle = row.meaning in ("", "on-node")
        telling = row.warning or not named or (row.reason in ("", "Informational") and not row.node)
        if (idle and telling) or not (idle or row.pod or row.alias):
            alike.setdefault((row.reason, "" if row.warning else row.message), []).append(row)
    for group in alike.values():
        last = group[-1]
        names = enumerate_some(filter(None, (row.alias or row.node or row.owner or row.application for row in group)))
        text = kubectl_only.in_words(last)
        if last.reason == "ApplicationRejected":
            yield _rejection(names or "an application", last.message, incident.source(last))
        else:
            yield Shown(
                text if names in text else f"{names}: {text}", incident.source(last), ended="fail" in last.meaning
            )


def _rejections(incident: Navigator) -> Iterator[Shown]:
    for event in incident.ordered.of_kind(e.ApplicationRejected):
        yield _rejection(event.application or "an application", event.reason, incident.source(event))


def _rejection(application: str, reason: str, source: str) -> Shown:
    text = f"{application} was rejected: {readable(reason)[:300]}"
    if re.fullmatch(r"(?:failed to place|queue \S+ cannot fit) application [\w.-]+", reason):
        text += "; a pod's status has only this much, and its events have the whole reason"
        return Shown(text, source, ended=True, wants="events")
    return Shown(text, source, ended=True, wants="configuration")


def _records(incident: Navigator) -> Iterator[Shown]:
    """A few event records that are about no pod, as `events` tells them."""
    if not is_thin(incident) or len(incident) > _EXCERPT:
        return
    for event in incident.ordered.between(1, len(incident)):
        if event.origin == "record" and not (event.pod or isinstance(event, e.Gap)):
            yield Shown(describe(event, incident.naming), incident.source(event))


def _usages(incident: Navigator) -> Iterator[Shown]:
    """Beside a dump they are checked against it, and need not be listed."""
    if "dump" in incident.conclusions.given:
        return
    for event in incident.ordered.of_kind(e.UsageListed):
        parents = {found.queue.rpartition(".")[0] for found in event.usages}
        for found in sorted(event.usages, key=lambda found: not (found.maximum or found.max_applications)):
            if found.queue not in parents or found.maximum or found.max_applications:
                yield Shown(f"in {found.queue}, {holders.use_in_words(found)}", incident.source(event))


def _health(incident: Navigator) -> Iterator[Shown]:
    """The failures that are findings are told there."""
    for event in incident.ordered.of_kind(e.HealthChecked)[-1:]:
        if not event.failures:
            yield Shown("no health check fails", incident.source(event))
        for failure in event.failures:
            if failure.about in ("unclassified", "orphan"):
                text = f"a health check fails: {failure.description} ({readable(failure.message)[:300]})"
                yield Shown(text, incident.source(event))


def _pieces(incident: Navigator, fragments: list[e.DumpTaken], kind: str) -> Iterator[Shown]:
    """The busiest first."""
    pieces = [(piece, fragment) for fragment in fragments for piece in getattr(fragment, kind) or []]
    for piece, fragment in sorted(pieces, key=lambda pair: not getattr(pair[0], "pending", None)):
        rejected = isinstance(piece, DumpedApplication) and piece.state in Core.ended
        yield Shown(_piece_in_words(piece, fragment.books_unread), incident.source(fragment), rejected)


def _piece_in_words(piece: DumpedApplication | DumpedQueue | DumpedNode, cut: bool) -> str:
    if isinstance(piece, DumpedApplication):
        return _application_in_words(piece)
    if isinstance(piece, DumpedQueue):
        return f"queue {piece.path} {queue_figures(piece, cut)}"
    if cut and not piece.allocated:
        size = f" may have {format_resource(piece.capacity)}" if piece.capacity else ""
        return f"{piece.name}{size}; what it has allocated is not in the paste"
    text = f"node {piece.name} has {share(piece.allocated, piece.capacity or {})} allocated"
    if piece.occupied:
        text += f"; foreign pods occupy {format_resource(piece.occupied)}"
    if piece.reservations:
        text += "; it is reserved"
    return text


def _application_in_words(application: DumpedApplication) -> str:
    text = f"application {application.id}"
    if application.state:
        text += f" is {application.state}"
    if application.queue:
        text += f" in {application.queue}"
    if application.rejection:
        return f"{text}: {readable(application.rejection)}"
    for number, what in ((len(application.allocations), "allocated"), (len(application.asks), "pending")):
        if number:
            text += f", {number:,} {'pod' if number == 1 else 'pods'} {what}"
    return text
