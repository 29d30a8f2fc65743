"""Which pods a finding needs, and up to which event. The answer comes from its chain, never from its rule."""

from bisect import bisect_right
from dataclasses import dataclass, field

from msgspec.structs import replace

from ykreplay.eventstore.model import events as e
from ykreplay.fsm.history import PodHistory
from ykreplay.fsm.state import within
from ykreplay.replay.diagnosis.findings import Finding
from ykreplay.replay.history.focus import in_order
from ykreplay.replay.incident import Incident
from ykreplay.replay.scenario.format.steps import START, Subject
from ykreplay.replay.scenario.format.workload import ApplicationSpec, PodSpec
from ykreplay.replay.scenario.from_incident.extract import Extracted

_MOST_NEIGHBOURS = 10
_OF_NODES = (e.ForeignPodAdded, e.ForeignPodRemoved, e.ForeignPodSkipped, e.OrphanAdopted, e.Reserved)


@dataclass
class Cast:
    """The pods, applications and events that a finding's scenario keeps."""

    horizon: int  # what is done after this event plays no part
    links: list[e.Event]  # those of the finding's chain
    named: set[str]  # the UIDs, pod names, applications, nodes and queues that the finding speaks of
    histories: dict[str, PodHistory]  # of every pod, kept or not
    applications: dict[str, ApplicationSpec] = field(default_factory=dict)
    pods: dict[str, PodSpec] = field(default_factory=dict)  # by UID
    placeholders: dict[str, Subject] = field(default_factory=dict)  # each one's application and task group, by UID
    events: list[e.Event] = field(default_factory=list)  # about all these, with UIDs for allocation ids
    notes: list[str] = field(default_factory=list)
    _by_pod: dict[str | None, list[e.Event]] = field(default_factory=dict)

    def add_events(self, events: list[e.Event]) -> None:
        self.events, self._by_pod = in_order(self.events, events), {}
        for event in self.events:
            self._by_pod.setdefault(event.pod, []).append(event)

    @property
    def last_logged(self) -> int:
        """The chain's last logged event.

        After it the chain cites only snapshots, so later changes are no part of it.
        """
        return max((link.seq for link in self.links if link.origin != "snapshot"), default=self.horizon)

    @property
    def preemptions(self) -> list[e.Preempted]:
        return [link for link in self.links if isinstance(link, e.Preempted)]

    def subject(self, uid: str) -> Subject:
        return self.placeholders.get(uid) or Subject("pod", self.pods[uid].name)

    def of(self, uid: str, *kinds: type[e.Event]) -> list[e.Event]:
        return [event for event in self._by_pod.get(uid, ()) if isinstance(event, kinds or e.Event)]

    def next_of(self, uid: str, seq: int, *kinds: type[e.Event]) -> e.Event | None:
        """The pod's first event of those kinds after that position."""
        own = self._by_pod.get(uid, [])
        later = own[bisect_right(own, seq, key=lambda event: event.seq) :]
        return next((event for event in later if isinstance(event, kinds)), None)


def by_steps_only(pod: PodSpec) -> PodSpec:
    return replace(pod, arrives=START, ends=None, ending="succeeded", assumed=False, gives_up=None, owner=None)


def cast_of(incident: Incident, finding: Finding, extracted: Extracted) -> Cast:
    links = [incident.ordered.event(link.seq) for link in finding.chain[: finding.lead]]
    histories = {history.uid: history for history in incident.pods()}
    cast = Cast(_horizon(incident, finding, links), links, _named(finding, links), histories)
    ids = _applications(cast, incident) or _neighbours(cast, finding)
    specs = {pod.name: (pod, home) for home in extracted.scenario.applications for pod in home.pods}
    cited = {link.seq for link in links}
    for name in sorted(ids):
        story = _with_uids([event for event in incident.focus(name).events if event.seq <= cast.horizon])
        cast.named |= {event.pod for event in story if event.pod and event.seq in cited}
        own = [
            history for history in histories.values() if history.application == name and _began(history) <= cast.horizon
        ]
        names = {history.uid: extracted.names.get(history.uid, "") for history in own}
        real = {uid: specs[known] for uid, known in names.items() if known in specs}
        if real:
            _add(cast, real, own, story, whole=name in finding.keys)
    return cast


def _horizon(incident: Incident, finding: Finding, links: list[e.Event]) -> int:
    """The last event that matters. A snapshot of a later run shows only that the fault was still there."""
    if (explanation := finding.explanation) and explanation.positions and finding.first.inferred:
        # The snapshot only shows what the culprits left behind, so their lives are the whole story.
        logged = [link.seq for link in links if link.origin != "snapshot"]
        return max(explanation.positions + logged)
    restart = incident.ordered.next_of_kind(finding.first.seq, e.ProcessStarted)
    inside = [link.seq for link in links if link.origin != "snapshot" or restart is None or link.seq < restart.seq]
    return max(finding.first.seq, *inside, 0)


def _named(finding: Finding, links: list[e.Event]) -> set[str]:
    """The names that the finding speaks of, in its first repeat only. Pods that it merely harms are left out."""
    cited = {name for link in links for name in (link.pod, link.peer, link.application, link.alias) if name}
    # Where one of our pods happened to be placed is no part of the story.
    cited |= {link.node for link in links if link.node and (not link.pod or isinstance(link, _OF_NODES))}
    harmed = {name for harm in finding.harms for name in (harm.uid, harm.application)}
    subjects = finding.subjects if finding.count == 1 else finding.subjects[:1]
    return cited | set(finding.keys[:1]) | {name for name in subjects if name not in harmed}


def _began(history: PodHistory) -> int:
    return min((mark.seq for mark in (history.added, history.asked, history.placed) if mark), default=0)


def _applications(cast: Cast, incident: Incident) -> set[str]:
    names = cast.named | {incident.naming.name(key) for key in cast.named - cast.histories.keys()}
    return {
        history.application
        for history in cast.histories.values()
        if history.application and not names.isdisjoint((history.uid, history.application, history.name or history.uid))
    }


def _neighbours(cast: Cast, finding: Finding) -> set[str]:
    """Where no pod is named: the latest applications in the queues that are named or, with no place named, anywhere."""
    earlier = sorted((one for one in cast.histories.values() if _began(one) <= finding.first.seq), key=_began)
    near = [one for one in earlier if one.node in cast.named or any(within(one.queue, name) for name in cast.named)]
    latest = dict.fromkeys(
        one.application for one in reversed(near if finding.subjects else earlier) if one.application
    )
    if latest:
        cast.notes.append("The finding names no pod of YuniKorn's, so the latest applications near it are kept.")
    return set(list(latest)[:_MOST_NEIGHBOURS])


def _with_uids(events: list[e.Event]) -> list[e.Event]:
    linking = (
        event for event in events if isinstance(event, e.Allocated | e.ReplacementStarted | e.AllocationRecovered)
    )
    uids = {event.alias: event.pod for event in linking if event.alias and "/" not in event.alias}
    return [replace(event, pod=uids[event.pod]) if event.pod in uids else event for event in events]


def _add(
    cast: Cast,
    real: dict[str, tuple[PodSpec, ApplicationSpec]],
    own: list[PodHistory],
    story: list[e.Event],
    whole: bool,
) -> None:
    """Adds an application to the cast.

    A gang stays whole. Of another application only the pods that are named are kept, if any are.
    """
    home = next((home for _, home in real.values() if home.gang), None) or next(iter(real.values()))[1]
    chosen = real.keys() & cast.named if not (whole or home.gang) else set()
    pods = {uid: by_steps_only(pod) for uid, (pod, _) in real.items() if uid in chosen or not chosen}
    gang = home.gang and replace(home.gang, groups=[replace(group) for group in home.gang.groups])
    cast.applications[home.name] = replace(home, pods=list(pods.values()), gang=gang)
    cast.pods |= pods
    groups = [group.name for group in home.task_groups]
    for history in own:
        if gang and history.uid not in real:
            group = history.group if len(groups) > 1 and history.group in groups else None
            cast.placeholders[history.uid] = Subject("placeholders", home.name, group)
    kept = [event for event in story if event.pod is None or event.pod in pods or event.pod in cast.placeholders]
    cast.add_events(kept)
