from collections.abc import Iterable
from typing import Literal

from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.resources import Resource
from ykreplay.fsm.handlers.dumps import is_whole
from ykreplay.fsm.state import Mark, Node, latest
from ykreplay.replay.diagnosis import copies
from ykreplay.replay.diagnosis.context import GRACE
from ykreplay.replay.diagnosis.copies import CopiedSetting, SubjectKind
from ykreplay.replay.diagnosis.evidence import BY_DESIGN, SNAPSHOT, Basis, Evidence, Story
from ykreplay.replay.diagnosis.facts import Fact
from ykreplay.replay.diagnosis.findings import Remedy, cite
from ykreplay.replay.diagnosis.rule import Rule
from ykreplay.replay.diagnosis.wording import enumerate_some

# The settings that each kind of line brings up to date in the core.
_RENEWED_BY: dict[type[e.Event], tuple[str, ...]] = {
    e.NodeAdded: ("presence", "capacity", "state", "labels", "taints"),
    e.NodeRemoved: ("presence", "capacity", "state", "labels", "taints"),
    e.NodeResized: ("capacity",),
    e.ClusterResized: ("capacity",),
    e.NodeSchedulable: ("state",),
    e.PodResized: ("size",),
}


Sign = Literal["", "unfollowed", "lost-uncordon"]  # in the log, of a known way to a stale node


def _sign_of(node: Node | None) -> Sign:
    if node and node.is_unfollowed:
        return "unfollowed"
    return "lost-uncordon" if node and node.has_lost_uncordon else ""


class StaleCopy(Evidence):
    kind: SubjectKind
    subject: str
    name: str  # for a reader
    application: str | None
    setting: str
    values: dict[str, str]  # by holder, from where it is set to where it is used
    withheld: Resource
    dump: Mark
    listed: Mark | None
    set_at: Mark | None  # when the core last took it in
    by_release: bool
    drained: Mark | None = None  # when the queue was taken out of an earlier configuration
    sign: Sign = ""

    @property
    def telltale(self) -> str:
        return self.sign

    @property
    def key(self) -> str:
        return _key(self.subject, self.setting)

    @property
    def label(self) -> str:
        return self.name

    @property
    def subjects(self) -> list[str | None]:
        return [self.subject, self.application]

    @property
    def lives(self) -> list[str]:
        return [] if self.kind == "queue" else [self.subject]

    @property
    def held(self) -> Resource:
        return self.withheld

    @property
    def obstructs(self) -> str:
        return "" if self.kind == "pod" else self.subject

    def tell(self) -> Story:
        if self.kind == "queue":
            chain = cite(self.drained, f"{self.name} is no longer configured, and begins to drain")
            chain += cite(self.set_at, f"the configuration is reloaded; {self.name} does not take it up", inferred=True)
        else:
            chain = cite(self.set_at, f"the core gets an ask for {self.name}, with that size")
        for holder, value in self.values.items():
            seen = self.listed if holder == "Kubernetes" else self.dump
            chain += cite(seen, f"{self._claim(value)} {holder if self.setting == 'presence' else f'in {holder}'}")
        holders: dict[str, list[str]] = {}
        for holder, value in self.values.items():
            holders.setdefault(value, []).append(holder)
        (right, sources), *_, (stale, users) = holders.items()
        summary = f"{self._claim(stale)} in {enumerate_some(users)}, but {right} in {enumerate_some(sources)}"
        if stale == copies.CLOSED:
            summary = f"{self.name} is closed to new pods in the core, although it is not cordoned"
        elif self.setting == "presence":
            summary = f"{self.name} is {stale} {enumerate_some(users)}, but {right} {enumerate_some(sources)}"
        if self.by_release:
            remedy = Remedy("configure", "Restart the scheduler at a quiet time, or upgrade.")
            return Story(summary, chain, remedy, "This release takes up that change only when it starts.")
        return Story(summary, chain)

    def _claim(self, value: str) -> str:
        if self.setting in ("presence", "state"):
            return f"{self.name} is {value}"
        return f"the {self.setting} of {self.name} {'are' if self.setting in ('labels', 'taints') else 'is'} {value}"


class StaleSetting(Rule):
    name = "stale-setting"
    invariant = "Kubernetes, the configuration, the shim and the core agree on each setting of a node, queue or pod."
    evidence = "A state dump. Lists of the nodes and pods that were taken with it add Kubernetes' copies."
    remedy = Remedy("restart", "A restart makes the scheduler read every setting again.")
    reports = (StaleCopy,)
    needs = (Fact.TOTALS,)
    after_kinds = (*_RENEWED_BY, e.ConfigurationReloaded, e.QueueMoved)

    def check_dump(self, dump: e.DumpTaken) -> None:
        if not is_whole(dump) or self._is_starting():
            return
        # What only a list has shown stands until the next list is read.
        for violation in self.context.ongoing(self.name):
            if isinstance(violation.evidence, StaleCopy) and violation.evidence.listed:
                self.context.uphold(self.name, violation.evidence.key)
        created = {node.name: node.created for node in dump.cached_nodes or []}
        for setting in self._differing(copies.in_dump(dump, self.state), created):
            self._report(setting, BY_DESIGN if setting.by_release else self.as_dump_shows())

    def check_list(self, listed: e.PodsListed | e.NodesListed) -> None:
        if self._is_starting():
            return
        if isinstance(listed, e.NodesListed):
            settings = list(copies.in_node_list(listed, self.state))
            created = {node.name: node.created for node in listed.nodes}
        else:
            settings = list(copies.in_pod_list(listed, self.state))
            created = {pod.uid: pod.changed for pod in listed.pods}
        now = Mark(listed.seq, latest(self.state.dump_at).time)
        for setting in settings:
            violation = self.context.known(self.name, _key(setting.subject, setting.name))
            if violation and violation.ongoing and setting.agrees and violation.noticed.seq < self._dump().seq:
                self.context.end(violation, now)
        for setting in self._differing(settings, created):
            # Kubernetes may have changed after the dump, but a node that the core has closed has been so for a while.
            self._report(setting, self.as_dump_shows() if setting.name == "state" else SNAPSHOT, now)

    def after(self, event: e.Event) -> None:
        """The scheduler has heard of it again. Just after a snapshot, that shows that it was only on its way."""
        if isinstance(event, e.QueueMoved):
            if event.to_state == "Draining":
                self.context.memory.notes[f"draining {event.queue}"] = Mark(event.seq, event.time)
            return
        if not self.context.has_reported(self.name):
            return
        for violation in self.context.ongoing(self.name):
            stale = violation.evidence
            if not isinstance(stale, StaleCopy) or not _renews(event, stale):
                continue
            if event.time <= violation.noticed.time + GRACE and not violation.confirmed:
                self.context.withdraw(violation)
            elif event.node or event.pod:
                self.context.end(violation, Mark(event.seq, event.time))

    def _dump(self) -> Mark:
        return latest(self.state.dump_at)

    def _is_starting(self) -> bool:
        return self.state.recovering or latest(self.state.started_at).time > self._dump().time - GRACE

    def _differing(self, settings: Iterable[CopiedSetting], created: dict[str, int]) -> Iterable[CopiedSetting]:
        """Without those whose subject is new, or has only just changed."""
        state, recently = self.state, self._dump().time - GRACE
        for setting in settings:
            if setting.agrees:
                continue
            changed = created.get(setting.subject, 0)
            if setting.kind == "queue":
                changed = latest(state.configured_at).time
            elif setting.kind == "node":
                node = state.nodes.get(setting.subject)
                changed = max(changed, node.set_time if node else state.node_removed_time)
            if changed > recently:
                self.context.uphold(self.name, _key(setting.subject, setting.name))
            else:
                yield setting

    def _report(self, setting: CopiedSetting, basis: Basis, listed: Mark | None = None) -> None:
        pod = self.state.pods.get(setting.subject) if setting.kind == "pod" else None
        node = self.state.nodes.get(setting.subject) if setting.kind == "node" else None
        reloaded = self.state.configured_at if setting.kind == "queue" else None
        asked = pod.asked_at if pod and setting.name == "size" else None
        set_at = reloaded or asked
        pattern = f"{setting.kind}-{setting.name}".replace(" ", "-")
        if pattern == "node-presence" and setting.copies.get("Kubernetes") == copies.ABSENT:
            pattern = "node-removal-missed"
        drained = self._drained_away(setting.subject) if setting.kind == "queue" else None
        if drained:
            pattern = "queue-drained-away"
        stale = StaleCopy(
            pattern=pattern,
            first=set_at or self._dump(),
            kind=setting.kind,
            subject=setting.subject,
            name=pod.label if pod else setting.subject,
            application=pod.application if pod else None,
            setting=setting.name,
            values=setting.in_words(),
            withheld=setting.withheld,
            dump=self._dump(),
            listed=listed,
            set_at=set_at,
            by_release=setting.by_release,
            drained=drained,
            sign=_sign_of(node),
        )
        self.report(stale, basis)

    def _drained_away(self, path: str) -> Mark | None:
        """When a configured queue began to drain, if it is gone since, or a placement rule has made it anew."""
        queue = self.state.queues.get(path)
        if queue and queue.configured_at:
            return None
        return self.context.memory.notes.get(f"draining {path}")


def _key(subject: str, setting: str) -> str:
    return f"{subject} {setting}"


def _renews(event: e.Event, stale: StaleCopy) -> bool:
    if isinstance(event, e.ConfigurationReloaded):
        return stale.kind == "queue"
    return stale.setting in _RENEWED_BY[type(event)] and (event.pod or event.node) in (None, stale.subject)
