"""The interactive prompt: history, and completion of commands, names and paths."""

import os
from collections.abc import Iterator
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory, InMemoryHistory

from ykreplay.cli.debugger.table import COMMANDS
from ykreplay.eventstore.model.events import KINDS
from ykreplay.fsm import view
from ykreplay.replay.debugger.paths import FIELDS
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
        if command in (None, "help"):
            return [found.name for found in COMMANDS.values()]
        if command == "rev":
            return ["step", "next", "continue", "search"]
        if command in ("goto", "diff"):
            sources = [f"{source.name}:" for source in self._session.incident.ordered.sources.values()]
            return ["start", "end", "finding", "run", *self._session.marks, *sources]
        if command in ("print", "watch", "display"):
            return self._paths(word)
        return self._names(word) + ([*KINDS, "finding", *self._paths(word)] if command == "break" else [])

    def _names(self, word: str) -> list[str]:
        incident = self._session.incident
        indexed = incident.ordered.log.names_like(word) if word.isprintable() else []
        live = [pod.name for pod in self._session.state.pods.values() if pod.name]
        return [
            *incident.conclusions.queues,
            *(form for name in (*indexed, *live) for form in (name, name.rpartition("/")[2])),
        ]

    def _paths(self, word: str) -> list[str]:
        section, *rest = word.split("/")
        if not rest or section not in FIELDS:
            return [f"{name}/" for name in FIELDS]
        state, holder = self._session.state, view.SECTIONS[section][0]
        if len(rest) == 1:
            keys = [pod.short for pod in state.pods.values()] if holder == "pods" else getattr(state, holder)
            return [f"{section}/{key}" for key in keys]
        parts = FIELDS[section] if len(rest) == 2 else ["vcore", "memory", *(state.capacity or ())]
        return [f"{word.rpartition('/')[0]}/{part}" for part in parts]
