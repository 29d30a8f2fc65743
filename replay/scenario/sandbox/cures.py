"""Applies a cure to the findings of a run: a restart, or what each finding's remedy says."""

from typing import Literal

from ykreplay.replay.diagnosis.findings import Finding, Remedy
from ykreplay.replay.scenario.format.steps import Restart
from ykreplay.replay.scenario.sandbox.player import Player

Cure = Literal["restart", "remedy"]


def apply_cure(cure: Cure, findings: list[Finding], player: Player) -> list[str]:
    """What was done. Nothing, with a note, where the remedy takes a person."""
    remedies = [Remedy("restart", "")] if cure == "restart" else [finding.remedy for finding in findings]
    pods = list(dict.fromkeys(pod for remedy in remedies if remedy.action == "delete-pods" for pod in remedy.pods))
    done = [f"delete {', '.join(pods)}"] if pods else []
    player.delete_and_await(pods)
    if any(remedy.action == "restart" for remedy in remedies) or (done and not player.scheduler.running):
        done.append("restart the scheduler")
        player.do(Restart())
    if not done:
        player.notes += [f"this remedy cannot be applied: {remedy.text.rstrip('.')}" for remedy in remedies]
    return done
