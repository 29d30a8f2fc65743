"""The steps that apply a cure."""

from typing import Literal

from ykreplay.replay.diagnosis.findings import Finding
from ykreplay.replay.sandbox.player import Player
from ykreplay.replay.scenario import steps as s

Cure = Literal["restart", "remedy"]


def cure_steps(cure: Cure, findings: list[Finding], player: Player) -> list[s.Step]:
    return [s.Restart()]
