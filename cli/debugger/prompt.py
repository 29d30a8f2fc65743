"""Reading debugger commands from a terminal, a script or a pipe, and showing each stop."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any

from ykreplay.cli.debugger import table
from ykreplay.cli.debugger.reply import Reply
from ykreplay.cli.render import findings as render_findings
from ykreplay.cli.render import steps as render_steps
from ykreplay.cli.render import terminal, waiting
from ykreplay.cli.render.terminal import Line
from ykreplay.cli.render.values import value_lines
from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.whole_files import text_of
from ykreplay.replay.debugger.session import Session

PROMPT = "(ykreplay) "


def debug_session(session: Session, commands: list[str], scripted: bool, as_json: bool) -> int:
    """Runs the commands, or else reads them. A script goes on after a wrong command, and then exits 2."""
    debugger = Debugger(session, as_json)
    if not as_json:
        terminal.show(debugger.opening())
    if scripted or not sys.stdin.isatty():
        lines = commands if scripted else text_of(sys.stdin.buffer.read()).splitlines()
        return 0 if debugger.run(lines, echo=not as_json) else 2
    from ykreplay.cli.debugger.completion import typed_lines

    terminal.notice("Try step, rev step, why POD, watch PATH then rewind, or help.")
    debugger.run(typed_lines(debugger.session, PROMPT), echo=False)
    return 0


class Debugger:
    def __init__(self, session: Session, as_json: bool) -> None:
        self.session, self.as_json = session, as_json
        self._repeat = ""

    def opening(self) -> Iterator[Line]:
        if self.session.seq:
            yield from self._stop_lines()
        else:
            yield f"At the start of {terminal.count(len(self.session.incident), 'event')}."

    def run(self, lines: Iterable[str], echo: bool) -> bool:
        fine = True
        for typed in lines:
            line = typed.strip() or self._repeat
            if not line or line.startswith("#"):
                continue
            if line in ("quit", "q", "exit"):
                break
            if echo:
                terminal.show([[(PROMPT + line, "bold")]])
            origin = self.session.place
            try:
                self._show(line, self._execute(line))
            except UsageError as error:
                fine = False
                self._show(line, Reply([[(f"error: {error}", "red")]], {"error": str(error)}))
            except KeyboardInterrupt:
                if echo or self.as_json:
                    raise
                self.session.place = origin
                self.session.cursor.reset()
                terminal.show([f"Interrupted; still at event {origin.seq}."])
        return fine

    def _execute(self, line: str) -> Reply:
        self._repeat = ""
        command, argument = table.parse(line)
        if not command.accepts(argument):
            raise UsageError(f"write {command.usage}")
        with waiting.shown():
            reply = command.run(self.session, argument)
        self._repeat = line if command.repeats else ""
        return reply

    def _show(self, line: str, reply: Reply) -> None:
        if self.as_json:
            terminal.show_json(self._document(line, reply))
        else:
            terminal.show(reply.lines)
            if reply.moved:
                terminal.show(self._stop_lines())
        sys.stdout.flush()

    def _stop_lines(self) -> Iterator[Line]:
        session = self.session
        if session.place.line and session.event:
            yield render_steps.event_line(session.incident, session.event)
            yield render_steps.evidence_line(session.incident, session.event)
            yield f"This line is not an event. The state is that after event {session.seq}."
        elif step := session.last_step():
            yield from render_steps.step_lines(session.incident, step)
        for finding in session.incident.findings:
            if finding.first.seq == session.seq and not session.place.line:
                yield ["First wrong step of ", *render_findings.headline(finding)]
        for path in session.displays:
            yield from value_lines(session.incident, path, session.state)

    def _document(self, line: str, reply: Reply) -> dict[str, Any]:
        session = self.session
        document: dict[str, Any] = {"seq": 0, "time": None, "kind": None, "source": None}
        if step := session.last_step():
            document = render_steps.step_json(session.incident, step)
        if session.place.line and session.event:
            text = session.incident.ordered.line_of(session.event)[:10_000]
            document["at_line"] = {"source": session.incident.source(session.event), "text": text}
        document |= reply.data | {"command": line, "output": list(map(terminal.plain, reply.lines))}
        if session.displays:
            document["displays"] = {path.text: path.read(session.state) for path in session.displays}
        return document
