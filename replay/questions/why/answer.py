from dataclasses import dataclass, field
from typing import Any

from ykreplay.fsm.state import Pod
from ykreplay.replay.diagnosis.facts import Fact
from ykreplay.replay.diagnosis.findings import Finding, Link


@dataclass
class Answer:
    reason: str  # one word, for scripts
    text: str
    chain: list[Link] = field(default_factory=list)
    holders: list[Pod] = field(default_factory=list)
    places: list[str] = field(default_factory=list)  # the queue or nodes that are in the way
    unknowns: list[str] = field(default_factory=list)
    subject: str = ""
    uid: str | None = None
    findings: list[Finding] = field(default_factory=list)
    seq: int = 0
    cause: str = ""  # of a wait, without the pod's name or how long
    lacks: list[Fact] = field(default_factory=list)
    needs: list[str] = field(default_factory=list)  # the sources that would give those, and were not given
    thin: bool = False  # the evidence is, so that only the one most telling source is asked for
    waited_for: str | None = None  # the reason of a wait that is over
    waited_at: int = 0
    attributes: dict[str, str | None] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        return {
            "pod": self.subject,
            "uid": self.uid,
            **self.attributes,
            "seq": self.seq,
            "reason": self.reason,
            "answer": self.text,
            "blockers": [pod.uid for pod in self.holders],
            "holders": list(map(_holder_json, self.holders)),
            "findings": list(dict.fromkeys(finding.rule for finding in self.findings)),
            "finding_numbers": [finding.number for finding in self.findings],
            "chain": [link.to_json() for link in self.chain],
            "unknown": self.unknowns,
            "waited_for": self.waited_for,
        }


def is_alive(pod: Pod) -> bool | None:
    return False if pod.gone else True if pod.task or pod.seen_at or pod.hearsay else None


def _holder_json(pod: Pod) -> dict[str, Any]:
    named = {"uid": pod.uid, "pod": pod.name, "application": pod.application}
    return named | {"resource": pod.resource, "alive": is_alive(pod)}
