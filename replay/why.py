"""Why a pod is as it is at some position, and who holds a queue or a node."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from eventstore import events as e
from eventstore.errors import UsageError
from eventstore.resources import format_resource
from eventstore.times import format_duration
from fsm import snapshots
from fsm.state import Mark, Pod, State, within
from replay.findings import Finding, Link, cite
from replay.focus import Focus
from replay.rules.base import enumerate_some, latest
from replay.waiting import Obstacle, Survey, is_gone, usage

if TYPE_CHECKING:
    from replay.incident import Incident

_MAX_CITED_HOLDERS = 10
_LEDGER_RULES = ("ledger-mismatch", "occupied-mismatch")


@dataclass
class Answer:
    subject: str
    reason: str  # one word, for scripts
    text: str
    chain: list[Link] = field(default_factory=list)
    holders: list[Pod] = field(default_factory=list)
    collect: list[str] = field(default_factory=list)  # what could not be checked
    places: list[str] = field(default_factory=list)  # the queue or nodes that are in the way
    uid: str | None = None
    findings: list[Finding] = field(default_factory=list)
    seq: int = 0

    def to_json(self) -> dict[str, Any]:
        return {
            "pod": self.subject,
            "uid": self.uid,
            "seq": self.seq,
            "reason": self.reason,
            "answer": self.text,
            "blockers": [pod.uid for pod in self.holders],
            "holders": [
                {
                    "uid": pod.uid,
                    "pod": pod.name,
                    "application": pod.application,
                    "resource": pod.resource,
                    "alive": is_alive(pod),
                }
                for pod in self.holders
            ],
            "findings": list(dict.fromkeys(finding.rule for finding in self.findings)),
            "finding_numbers": [finding.number for finding in self.findings],
            "chain": [link.to_json() for link in self.chain],
            "unknown": self.collect,
        }


def is_alive(pod: Pod) -> bool | None:
    return False if is_gone(pod) else True if pod.task or pod.seen_at else None


def explain(incident: "Incident", identifier: str, seq: int) -> Answer:
    focus, cursor = incident.focus(identifier), incident.cursor()
    state = cursor.seek(seq)
    if focus.queue is not None or (focus.nodes and not focus.uids):
        _use_hindsight(incident, state)
        answer = _who_holds(state, focus.queue or identifier)
    else:
        pod = _choose(state, focus)
        past = [event for event in focus.events if event.seq <= seq]
        if pod is None and past:
            state = cursor.seek(past[-1].seq)
            pod = _choose(state, focus)
        if pod is None:
            answer = Answer(identifier, "unknown", _absence(identifier, focus, past), _retell(incident, past))
        else:
            if pod.phase == "pending":
                _use_hindsight(incident, state)
            answer = _Explanation(state, pod, [v for v in past if v.pod == pod.uid]).answer()
    answer.seq, answer.findings = seq, _blame(incident, answer, seq)
    answer.chain.sort(key=lambda link: link.seq)
    for link in answer.chain:
        link.source = incident.source(incident.history.event(link.seq))
    return answer


def _absence(identifier: str, focus: Focus, past: list[e.Event]) -> str:
    if not past:
        return f"unknown: the evidence first names {identifier} later" + (
            f", at event {focus.events[0].seq}" if focus.events else ""
        )
    if not focus.uids and not focus.applications:
        return f"{identifier} belongs to another scheduler, so YuniKorn only counts it on its node"
    return f"unknown: the scheduler has no pod for {identifier} here"


def _retell(incident: "Incident", events: list[e.Event]) -> list[Link]:
    from replay.describe import describe

    return [Link(event.seq, event.time, describe(event, incident.naming)) for event in events[-5:]]


def _choose(state: State, focus: Focus) -> Pod | None:
    """Of pods that share a name, or of an application's pods, the one that waits; else the newest."""
    pods = [state.pods[uid] for uid in focus.uids if uid in state.pods]
    if len(namespaces := {pod.name for pod in pods if pod.name and not is_gone(pod)}) > 1:
        raise UsageError(f"{focus.label} could be any of {', '.join(sorted(namespaces))}")
    pods = pods or [
        pod
        for name in focus.applications
        if name in state.applications
        for pod in state.pods_of(state.applications[name])
    ]
    return max(
        pods,
        key=lambda p: (not is_gone(p), p.phase != "allocated", not p.placeholder, latest(p.added_at).seq),
        default=None,
    )


def _use_hindsight(incident: "Incident", state: State) -> None:
    """The next dump's limits, selectors and taints held here too, unless the configuration or run changed."""
    later = (
        incident.history.of_kind(e.DumpTaken) if any(queue.settings is None for queue in state.queues.values()) else []
    )
    dump = next((event for event in later if event.seq > state.seq), None)
    if not isinstance(dump, e.DumpTaken):
        return
    breaks = incident.history.of_kind(e.ConfigurationReloaded, e.ProcessStarted)
    if any(state.seq < event.seq < dump.seq for event in breaks):
        return
    for dumped in dump.queues or []:
        if (queue := state.queues.get(dumped.path)) and queue.settings is None:
            queue.settings, queue.maximum, queue.settings_at = (
                dumped.settings,
                dumped.settings.maximum,
                Mark(dump.seq, dump.time),
            )
    snapshots.see_nodes(state, dump.cached_nodes or [])
    for info in dump.cached_pods or []:
        if pod := state.pods.get(info.uid):
            pod.info = pod.info or info
    for claim in (claim for application in dump.applications or [] for claim in application.asks):
        if pod := state.pods.get(claim.uid):
            pod.required_node = claim.required_node


def _blame(incident: "Incident", answer: Answer, seq: int) -> list[Finding]:
    gone = {pod.uid for pod in answer.holders if is_gone(pod) or pod.phase is None}
    gangs = {pod.application for pod in answer.holders if pod.placeholder}

    def is_to_blame(finding: Finding) -> bool:
        if finding.rule == "gang-deadlock":
            return not gangs.isdisjoint(finding.keys) and finding.first.seq <= seq
        direct = answer.uid in finding.subjects or not gone.isdisjoint(finding.keys)
        in_the_way = finding.rule in _LEDGER_RULES and not set(answer.places).isdisjoint(finding.labels)
        return (direct or in_the_way) and (finding.first.seq <= seq or finding.first.seq == finding.noticed)

    return list(filter(is_to_blame, incident.conclusions.faults))


def _holding(holders: list[Pod]) -> tuple[str, list[Link]]:
    holders.sort(key=lambda pod: not is_gone(pod))
    dead, chain = [pod for pod in holders if is_gone(pod)], []
    for pod in holders[:_MAX_CITED_HOLDERS]:
        if pod.phase == "pending":
            chain += cite(pod.reserved_at, f"{pod.short} reserves {pod.reserved}")
        else:
            chain += cite(
                pod.phase_at,
                f"{pod.short} holds {format_resource(pod.resource)}" + (f" on {pod.node}" if pod.node else ""),
            )
        chain += cite(pod.ended_at or pod.missing_at, f"the pod of {pod.short} is gone")
    if dead:
        others = f", and by {len(holders) - len(dead):,} others" if len(holders) > len(dead) else ""
        return f", held by {enumerate_some(pod.short for pod in dead)}, whose pods no longer exist{others}", chain
    alive = ", all alive" if all(map(is_alive, holders)) else ""
    return (
        f", held by {enumerate_some(pod.short for pod in holders)}{alive if len(holders) > 1 else ''}"
        if holders
        else ""
    ), chain


def _who_holds(state: State, name: str) -> Answer:
    node = state.nodes.get(name)
    if node is None and name not in state.queues:
        return Answer(name, "unknown", f"unknown: the scheduler has no {name} here")
    holders = [pod for pod in state.pods.values() if (pod.on_node == name if node else within(pod.in_queue, name))]
    used, limit = (
        (node.allocated if node.whole else None, node.capacity)
        if node
        else (state.queue_total(name), state.limit_of(name))
    )
    held, chain = _holding(holders)
    amount = (
        usage([n for n in limit if n in used] or [n for n in limit if n == "vcore"] or list(limit), used, limit)
        if limit and used is not None
        else format_resource(used)
    )
    foreign = f"; foreign pods occupy {format_resource(node.occupied)}" if node and node.occupied else ""
    unknown = [f"the maximum of {name}"] if limit is None else []
    return Answer(name, "held", f"{name} has {amount} allocated{held}{foreign}", chain, holders, unknown, [name])


class _Explanation:
    def __init__(self, state: State, pod: Pod, past: list[e.Event]) -> None:
        self.state, self.pod, self.past = state, pod, past
        self.application = state.application_of(pod)

    def _say(self, reason: str, text: str, chain: list[Link], **more: Any) -> Answer:
        return Answer(self.pod.label, reason, f"{self.pod.label} {text}", chain, uid=self.pod.uid, **more)

    def _for(self, since: Mark | None) -> str:
        return f" {format_duration(self.state.time - since.time)}" if since and since.time else ""

    def answer(self) -> Answer:
        pod, application = self.pod, self.application
        if pod.preempted_at:
            return self._preempted()
        if pod.failed_at or (application and application.state == "Rejected"):
            reason = (
                pod.failure
                or (application.rejection or application.failure if application else "")
                or "no reason is logged"
            )
            return self._say(
                "failed",
                f"was failed: {reason[:300]}",
                cite(pod.failed_at or (application and application.state_at) or None, reason[:200]),
            )
        if is_gone(pod):
            return self._ended()
        if pod.phase == "allocated":
            return self._start_up("runs" if pod.task in ("Bound", None) else "is placed, but not yet bound,")
        if pod.phase == "replacing":
            placeholder = self.state.pods.get(pod.partner or "")
            whose = f"its placeholder {placeholder.short}" if placeholder else "its placeholder"
            text = f"has waited{self._for(pod.replacing_at)} for {whose} to be deleted"
            return self._say(
                "replacing",
                text,
                cite(pod.replacing_at, "the replacement starts"),
                holders=[placeholder] if placeholder else [],
            )
        return self._pending() if pod.phase == "pending" else self._not_asked()

    def _preempted(self) -> Answer:
        pod, preemptor = self.pod, self.state.pods.get(self.pod.preemptor or "")
        who = preemptor.label if preemptor else pod.preemptor
        queue = self.state.queue_of(preemptor) if preemptor else None
        chain = cite(
            preemptor.asked_at if preemptor else None,
            f"{who} asks for {format_resource(preemptor.resource if preemptor else None)}",
        )
        chain += cite(pod.preempted_at, f"{pod.short} is chosen as a victim") + cite(pod.ended_at, "its pod ends")
        text = (
            f"was preempted by {who}" + (f" of {queue}" if queue else "")
            if who
            else "was preempted; the evidence does not say for whom"
        )
        return self._say("preempted", text, chain, holders=[preemptor] if preemptor else [])

    def _ended(self) -> Answer:
        pod, application = self.pod, self.application
        chain = cite(pod.ended_at or pod.missing_at, "its pod is gone")
        if pod.phase is not None:
            what = "allocation" if pod.phase == "allocated" else "ask"
            return self._say(
                "gone",
                f"no longer exists, but the core still has its {what}",
                chain + cite(pod.phase_at, f"it is {pod.phase}"),
            )
        if pod.termination == "NODE_REMOVED":
            return self._say(
                "node-removed", f"lost its node {pod.node}", cite(pod.phase_at, "its node is removed") + chain
            )
        if pod.termination == "PLACEHOLDER_REPLACED":
            return self._say(
                "replaced",
                "was a placeholder, and was replaced",
                cite(pod.replacing_at, "the replacement starts") + chain,
            )
        if application and application.timed_out_at and (pod.placeholder or application.state in ("Failing", "Failed")):
            return self._say(
                "gang-timeout",
                "ended because its gang timed out",
                cite(application.timed_out_at, "the timer runs out") + chain,
            )
        if not any(
            isinstance(event, e.Allocated | e.ReplacementStarted | e.AllocationRecovered) for event in self.past
        ):
            return self._say("ended", "has ended, and the evidence shows no allocation for it", chain)
        answer = self._start_up("has ended; it ran")
        answer.reason, answer.chain = "ended", answer.chain + chain
        return answer

    def _start_up(self, verb: str) -> Answer:
        pod = self.pod
        where = f"{verb} on {pod.node or 'an unknown node'}"
        if pod.recovered:
            return self._say(
                "running", f"{where}, as it did before the restart", cite(pod.recovered_at, "it is recovered")
            )
        bound = next(
            (Mark(v.seq, v.time) for v in reversed(self.past) if isinstance(v, e.TaskMoved) and v.to_state == "Bound"),
            None,
        )
        placed = next((Mark(v.seq, v.time) for v in reversed(self.past) if isinstance(v, e.Allocated)), None)
        stages = [
            (pod.added_at, "the shim takes it on", ""),
            (pod.asked_at, "the core has its ask", "for its gang" if pod.replacing_at else "in the shim"),
            (
                pod.replacing_at or placed,
                "it starts to replace a placeholder" if pod.replacing_at else "it is allocated",
                "for room",
            ),
            (bound, "it is bound", "to replace and bind" if pod.replacing_at else "to bind"),
        ]
        seen = [(mark, text, spent) for mark, text, spent in stages if mark]
        chain = [link for mark, text, _ in seen for link in cite(mark, text)] or cite(pod.phase_at, "it is allocated")
        parts = [f"{format_duration(b[0].time - a[0].time)} {b[2]}" for a, b in pairwise(seen)]
        took = (
            f"; start-up took {format_duration(seen[-1][0].time - seen[0][0].time)}: {', '.join(parts)}"
            if parts
            else ""
        )
        return self._say("running", where + took, chain)

    def _pending(self) -> Answer:
        pod, survey = self.pod, Survey(self.state)
        obstacle = survey.obstacle(pod)
        chain = cite(pod.asked_at, f"{pod.short} asks for {format_resource(pod.resource)}")
        chain += cite(pod.reserved_at, f"it reserves {pod.reserved}") + cite(obstacle.evidence, obstacle.text)
        waited = f"has waited{self._for(pod.asked_at)}"
        if obstacle.kind in ("nothing", "unknown"):
            return self._unexplained(waited, obstacle, chain)
        holders = [holder for holder in survey.holders(obstacle) if holder is not pod]
        held, links = _holding(holders)
        places = [obstacle.queue] if obstacle.queue else obstacle.nodes
        return self._say(
            obstacle.kind, f"{waited}: {obstacle.text}{held}", chain + links, holders=holders, places=places
        )

    def _unexplained(self, waited: str, obstacle: Obstacle, chain: list[Link]) -> Answer:
        pod, path = self.pod, obstacle.queue
        if not obstacle.unknowns:
            tried = "" if pod.refused_at else ", and nothing shows that it was ever tried"
            return self._say("not-attempted", f"{waited}, although it fits {path} and {obstacle.text}{tried}", chain)
        text, holders = f"{waited}; why is unknown: {obstacle.text}", []
        if (
            path
            and self.state.limit_of(path) is None
            and (holders := [p for p in self.state.pods.values() if within(p.in_queue, path)])
        ):
            held, links = _holding(holders)
            text, chain = (
                f"{text}, but {path} may be at its maximum with {format_resource(self.state.queue_total(path))}{held}",
                chain + links,
            )
        return self._say("unknown", text, chain, holders=holders, collect=obstacle.unknowns)

    def _not_asked(self) -> Answer:
        pod, application, waited = self.pod, self.application, f"has waited{self._for(self.pod.added_at)}"
        chain = cite(
            pod.added_at or pod.seen_at, f"the shim takes on {pod.short}" if pod.added_at else "Kubernetes has the pod"
        )
        shim = application.shim_state if application else None
        if pod.phase_at is not None and pod.task != "New":
            cause = f", as {pod.node} was removed" if pod.termination == "NODE_REMOVED" else ""
            return self._say(
                "released",
                f"was let go by the core{cause}, and its pod has not ended",
                cite(pod.phase_at, "the core lets it go"),
            )
        if pod.info and pod.info.gated:
            return self._say("gated", "has a scheduling gate", chain)
        if application and shim in ("Failing", "Failed", "Rejected", "Completed"):
            chain += cite(application.shim_at, f"the shim's application becomes {shim}", application.shim_inferred)
            return self._say(
                "application-ended", f"is never submitted, because {application.id} is {shim} in the shim", chain
            )
        if application and (shim in ("Submitted", "Recovering") or pod.task in ("Pending", "Scheduling")):
            chain += cite(pod.task_at if pod.task != "New" else application.submitted_at, "the shim sends its request")
            return self._say("core-not-told", f"{waited}: the core has not yet answered the shim's request", chain)
        if (
            application
            and not pod.placeholder
            and (gang := [p for p in self.state.pods_of(application) if p.placeholder and not is_gone(p)])
        ):
            return self._gang(waited, gang, chain)
        unknown = [] if shim in ("New", "Accepted") else ["its volume claims and scheduling gates"]
        return self._say("not-submitted", f"{waited}: the shim has not submitted it", chain, collect=unknown)

    def _gang(self, waited: str, gang: list[Pod], chain: list[Link]) -> Answer:
        placed = sum(pod.phase == "allocated" for pod in gang)
        text = f"{waited} for its gang, which has {placed} of {len(gang)} placeholders placed"
        stuck = next((pod for pod in gang if pod.phase == "pending"), None)
        if stuck is None:
            return self._say("gang", text, chain)
        inner = _Explanation(self.state, stuck, []).answer()
        text += f"; the next {inner.text.removeprefix(stuck.label + ' ')}"
        return self._say(
            "gang", text, chain + inner.chain, holders=inner.holders, collect=inner.collect, places=inner.places
        )
