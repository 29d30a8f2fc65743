"""The interactive prompt: history, and completion of commands, names and paths."""

import os
from collections.abc import Iterator
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory, InMemoryHistory

from ykreplay.cli.debugger.table import COMMANDS, SPELLINGS
from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.model.events import KINDS
from ykreplay.replay.debugger.paths import SECTIONS, children, field_types, parse_path
from ykreplay.replay.debugger.records import HOLDERS, records_in
from ykreplay.replay.debugger.session import Session

_MAX_COMPLETIONS = 200


def typed_lines(session: Session, prompt: str) -> Iterator[str]:
    """History outlives the session only if YKREPLAY_HISTORY names a file, since reading leaves nothing behind."""
    saved = os.environ.get("YKREPLAY_HISTORY")
    history = FileHistory(Path(saved).expanduser()) if saved else InMemoryHistory()
    reader: PromptSession[str] = PromptSession(
        prompt, history=history, completer=Words(session), complete_while_typing=False
    )
    while True:
        try:
            yield reader.prompt()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return


class Words(Completer):
    def __init__(self, session: Session) -> None:
        self._session = session

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        *earlier, word = document.text_before_cursor.lstrip().split(" ")
        found = sorted(
            {choice for choice in self._choices(earlier, word) if choice.startswith(word) and choice.isprintable()}
        )
        return (Completion(choice, -len(word)) for choice in found[:_MAX_COMPLETIONS])

    def _choices(self, earlier: list[str], word: str) -> list[str]:
        command = COMMANDS[earlier[0]].name if earlier and earlier[0] in COMMANDS else None
        if earlier == ["info"]:
            return [spelling.removeprefix("info ") for spelling in SPELLINGS if spelling.startswith("info ")]
        if command in (None, "help"):
            return [found.name for found in COMMANDS.values()]
        if command == "rev":
            return ["step", "next", "continue", "search"]
        if command in ("goto", "diff"):
            sources = [f"{source.name}:" for source in self._session.incident.ordered.sources.values()]
            return ["start", "end", "finding", "run", *self._session.marks, *sources]
        if command in ("print", "watch", "display"):
            return self._paths(word)
        if command in ("break", "tbreak"):
            return [*self._names(word), *KINDS, "crash", "error", "finding", *self._paths(word)]
        return self._names(word)

    def _names(self, word: str) -> list[str]:
        incident = self._session.incident
        indexed = incident.ordered.log.names_like(word) if word.isprintable() else []
        live = [pod.name for pod in self._session.state.pods.values() if pod.name]
        return [
            *incident.conclusions.queues,
            *(form for name in (*indexed, *live) for form in (name, name.rpartition("/")[2])),
        ]

    def _paths(self, word: str) -> list[str]:
        above, _, _ = word.rpartition("/")
        if not above:
            return [f"{name}/" for name in SECTIONS]
        try:
            return [f"{above}/{name}" for name in self._names_inside(above)]
        except UsageError:
            return []

    def _names_inside(self, text: str) -> list[str]:
        state = self._session.state
        if text in HOLDERS and text != "scheduler":
            if HOLDERS[text] == "pods":
                return [pod.short for pod in state.pods.values()]
            return list(records_in(state, HOLDERS[text]))
        path = parse_path(self._session.incident, text)
        if not path.parts:
            return [*field_types(path), *path.dumps.fields_of(path.holder)]
        value = path.look(state)
        values = [value] if path.keys else value.values()
        return [name for one in values for name in children(one)]
