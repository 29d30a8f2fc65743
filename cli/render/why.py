"""Answers to `why`, for people."""

import shlex
from collections.abc import Iterator
from typing import Any

from ykreplay.cli.render import collecting
from ykreplay.cli.render.findings import chain, command_lines, headline
from ykreplay.cli.render.gauges import percent
from ykreplay.cli.render.terminal import Line, clock, count, plain, table
from ykreplay.eventstore.model.resources import format_resource
from ykreplay.eventstore.model.times import format_duration
from ykreplay.replay.diagnosis import facts
from ykreplay.replay.questions.why.answer import Answer, is_alive
from ykreplay.replay.questions.why.story import CriticalPath, Part

_MAX_HOLDERS = 12
_MAX_SHARES = 5
_BAR_WIDTH = 40


def answer_lines(answer: Answer, arguments: str = "PATH...") -> Iterator[Line]:
    """`arguments` name the same evidence in another command."""
    yield [(answer.text, "bold")]
    yield from chain(answer.chain)
    yield from holder_lines(answer)
    yield from map(headline, answer.findings)
    yield from unknown_lines(answer)
    if answer.path:
        yield ""
        yield from _path_lines(answer.path)
        yield from _share_lines(answer.path)
        if answer.cure:
            yield f"To test {answer.cure.text}:"
            words = ["ykreplay what-if", arguments, shlex.join(answer.cure.options)]
            yield from command_lines([" ".join(filter(None, words))])


def _path_lines(path: CriticalPath) -> Iterator[Line]:
    so_far = "" if path.is_finished else " so far"
    heading = f"Critical path of {path.application}, {format_duration(path.duration)}{so_far}"
    yield [(heading, "bold"), f", from {clock(path.since)} (inferred from when its pods came and went)"]
    shown = path.main_parts()
    rows = [[part.label or "", format_duration(part.duration), part.words] for part in shown]
    for part, row in zip(shown, table(rows, heading=False), strict=True):
        yield ["  |", (_bar(path, part), "yellow" if part.is_wait else "blue"), "|  ", plain(row)]
    if left_out := len(path.parts) - len(shown):
        time = path.duration - sum(part.duration for part in shown)
        yield [(f"  and {count(left_out, 'shorter part')}, {format_duration(time)} in all; --json has them", "dim")]
    for part in shown:
        if part.cause:
            yield f"  {part.label} at {clock(part.moment)}: {part.cause}"


def _bar(path: CriticalPath, part: Part) -> str:
    first = min((part.since - path.since) * _BAR_WIDTH // path.duration, _BAR_WIDTH - 1)
    last = (part.since + part.duration - path.since) * _BAR_WIDTH // path.duration
    mark = "#" if part.reason == "running" else "."
    return (" " * first + mark * max(last - first, 1)).ljust(_BAR_WIDTH)


def _share_lines(path: CriticalPath) -> Iterator[Line]:
    if not path.applications:
        return
    yield [(f"Who held what it needed, over {format_duration(path.shared_time)} of those waits:", "bold")]
    rows = []
    for application, user, share in path.applications[:_MAX_SHARES]:
        name = f"{application} (itself)" if application == path.application else application
        rows.append([name, user, percent(share)])
    if others := path.applications[_MAX_SHARES:]:
        rows.append([f"{len(others):,} more", "", percent(sum(other.share for other in others))])
    yield from table([["application", "user", "share"], *rows], "  ")
    users = ", ".join(f"{user or 'unknown'} {percent(share)}" for _, user, share in path.users[:_MAX_SHARES])
    yield f"  by user: {users}"


def holder_lines(answer: Answer) -> Iterator[Line]:
    if answer.holders and answer.reason != "preempted":
        life = {True: "alive", False: "gone", None: "unknown"}
        rows: list[list[Any]] = [
            [
                pod.label,
                "" if pod.uid == pod.name else pod.uid[:8],
                format_resource(pod.resource),
                pod.node,
                life[is_alive(pod)],
            ]
            for pod in answer.holders[:_MAX_HOLDERS]
        ]
        yield from table([["holder", "UID", "size", "node", "pod"], *rows], "  ")
        if len(answer.holders) > _MAX_HOLDERS:
            yield f"  and {len(answer.holders) - _MAX_HOLDERS:,} more"


def unknown_lines(answer: Answer) -> Iterator[Line]:
    if answer.unknowns:
        more = f" {facts.in_words(answer.needs).capitalize()} would tell more:" if answer.needs else ""
        yield f"Unknown: {'; '.join(answer.unknowns)}.{more}"
        if answer.thin:
            yield from command_lines([collecting.one_command(source) for source in answer.needs])
        else:
            yield from command_lines(collecting.commands_for(answer.needs, () if "pods" in answer.needs else ["pods"]))
