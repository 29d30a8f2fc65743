"""Answers to `why`, for people."""

from collections.abc import Iterator
from typing import Any

from ykreplay.cli.render import collecting
from ykreplay.cli.render.findings import chain, command_lines, headline
from ykreplay.cli.render.terminal import Line, table
from ykreplay.eventstore.model.resources import format_resource
from ykreplay.replay.diagnosis import facts
from ykreplay.replay.questions.why.answer import Answer, is_alive

_MAX_HOLDERS = 12


def answer_lines(answer: Answer) -> Iterator[Line]:
    yield [(answer.text, "bold")]
    yield from chain(answer.chain)
    yield from holder_lines(answer)
    yield from map(headline, answer.findings)
    yield from unknown_lines(answer)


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
