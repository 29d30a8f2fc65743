"""What `why` answers."""

from dataclasses import dataclass, field
from typing import Any

from ykreplay.eventstore.model.shortages import readable
from ykreplay.fsm.state import Pod
from ykreplay.replay.diagnosis.facts import Fact
from ykreplay.replay.diagnosis.findings import Finding, Link
from ykreplay.replay.questions.why.preemption import Preemption
from ykreplay.replay.questions.why.story import CriticalPath, Cure, PodLife
from ykreplay.replay.scheduling.obstacles import Obstacle

_MAX_QUOTED = 300  # characters


@dataclass
class Answer:
    reason: str  # one word, for scripts
    text: str
    chain: list[Link] = field(default_factory=list)
    holders: list[Pod] = field(default_factory=list)
    places: list[str] = field(default_factory=list)  # the queue or nodes of the first obstacle
    unknowns: list[str] = field(default_factory=list)
    subject: str = ""
    uid: str | None = None
    findings: list[Finding] = field(default_factory=list)  # that explain it, with those that lead their causes
    seq: int = 0
    cause: str = ""  # of a wait, without the pod's name or how long
    obstacles: list[Obstacle] = field(default_factory=list)  # all of a pending ask, first any that cannot pass
    lacks: list[Fact] = field(default_factory=list)
    needs: list[str] = field(default_factory=list)  # the sources that would give those, and were not given
    thin: bool = False  # the evidence is, so that only the one most telling source is asked for
    waited_for: str | None = None  # the reason of the longest wait that is over
    attributes: dict[str, str | None] = field(default_factory=dict)
    life: PodLife | None = None  # of a pod
    path: CriticalPath | None = None  # of an application
    preemptions: list[Preemption] = field(default_factory=list)  # its own, and those that made room for it

    def __repr__(self) -> str:
        return f"<Answer ({self.reason}): {self.text!r}>"

    @property
    def cure(self) -> Cure | None:
        """The change to try against its critical path. More room is no cure where a fault takes it away."""
        if self.path is None or any(finding.severity == "fault" for finding in self.findings):
            return None
        return self.path.cure

    def to_json(self) -> dict[str, Any]:
        subject = {"pod": self.subject, "uid": self.uid, **self.attributes, "seq": self.seq}
        past = {"waited_for": self.waited_for, "preemptions": [one.to_json() for one in self.preemptions]}
        life = self.life.to_json() if self.life else {}
        path = self.path.to_json() if self.path else {}
        return subject | self.reasons_to_json() | past | life | path

    def reasons_to_json(self) -> dict[str, Any]:
        """What holds for every pod that waits for the same."""
        return {
            "reason": self.reason,
            "answer": self.text,
            "obstacles": [{"reason": obstacle.kind, "text": obstacle.text} for obstacle in self.obstacles],
            "blockers": [pod.uid for pod in self.holders],
            "holders": list(map(_holder_json, self.holders)),
            "findings": self._rules("fault"),
            "warnings": self._rules("warning"),
            "finding_numbers": [finding.number for finding in self.findings],
            "chain": [link.to_json() for link in self.chain],
            "unknown": self.unknowns,
        }

    def _rules(self, severity: str) -> list[str]:
        return list(dict.fromkeys(finding.rule for finding in self.findings if finding.severity == severity))


def quoted(reason: str) -> str:
    """The scheduler's own words for a failure."""
    return readable(reason)[:_MAX_QUOTED] or "no reason is logged"


def is_alive(pod: Pod) -> bool | None:
    """None if nothing but the core's books tells of it."""
    if pod.gone:
        return False
    return True if pod.task or pod.seen_at or pod.only_in_kubectl else None


def _holder_json(pod: Pod) -> dict[str, Any]:
    named = {"uid": pod.uid, "pod": pod.name, "application": pod.application}
    return named | {"resource": pod.resource, "alive": is_alive(pod)}
