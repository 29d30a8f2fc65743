"""A job's critical path as the page draws it: a row for each part, on the job's own axis."""

import shlex
from typing import Any
from urllib.parse import urlencode

from ykreplay.cli.render.terminal import clock
from ykreplay.cli.report.timeline import REASON_WORDS, colour_of
from ykreplay.eventstore.model.times import format_duration, format_time
from ykreplay.replay.export.report.jobs import waited
from ykreplay.replay.export.report.overview import moment
from ykreplay.replay.questions.why.answer import Answer
from ykreplay.replay.questions.why.story import CriticalPath, Part

_MAX_SHARES = 5


def drawn_path(path: CriticalPath, answer: Answer) -> dict[str, Any]:
    parts = path.main_parts()
    margin = path.duration // 20
    view = {"from": format_time(path.since - margin), "to": format_time(path.since + path.duration + margin)}
    return {
        "path": path,
        "since": moment(path.since),
        "duration": format_duration(path.duration),
        "waited": format_duration(waited(path)),
        "ticks": ["0", *(format_duration(path.duration * quarter // 4) for quarter in (1, 2, 3))],
        "whole": [_bar(path, part) for part in path.parts if part.duration * 1000 > path.duration],
        "rows": [_bar(path, part) | {"part": part, "moment": clock(part.moment)} for part in parts],
        "left_out": len(path.parts) - len(parts),
        "time_left_out": format_duration(path.duration - sum(part.duration for part in parts)),
        "held": format_duration(path.shared_time),
        "holders": path.applications[:_MAX_SHARES],
        "users": path.users[:_MAX_SHARES],
        "findings": [finding.number for finding in answer.findings],
        "what_if": answer.cure and f"ykreplay what-if PATH... {shlex.join(answer.cure.options)}",
        "address": f"#{urlencode(view | {'filter': path.application})}",
    }


def key_to_paths(paths: list[CriticalPath]) -> dict[str, str]:
    """The words for each colour that is drawn."""
    drawn = {part.reason for path in paths for part in path.parts}
    words = REASON_WORDS | {"running": "running", "idle": "between its pods"}
    return {colour_of(reason): text for reason, text in words.items() if reason in drawn}


def _bar(path: CriticalPath, part: Part) -> dict[str, Any]:
    return {
        "colour": colour_of(part.reason),
        "left": round(100 * (part.since - path.since) / path.duration, 2),
        "width": round(100 * part.duration / path.duration, 2),
        "duration": format_duration(part.duration),
    }
