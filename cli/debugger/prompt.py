"""Reading debugger commands from a terminal, a script or a pipe, and showing each stop."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any

from ykreplay.cli.debugger import table
from ykreplay.cli.debugger.inspecting import value_lines
from ykreplay.cli.debugger.reply import Reply
from ykreplay.cli.render import findings as render_findings
from ykreplay.cli.render import steps as render_steps
from ykreplay.cli.render import terminal, waiting
from ykreplay.cli.render.terminal import Line
from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.whole_files import text_of
from ykreplay.replay.debugger.session import Session
from ykreplay.replay.incident import Incident

PROMPT = "(ykreplay) "


def debug_incident(incident: Incident, commands: list[str], scripted: bool, finding: int | None, as_json: bool) -> int:
    """A script goes on after a wrong command, and then exits 2."""
    debugger = Debugger(Session(incident, finding), as_json)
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
        yield from (
            self._stop_lines()
            if self.session.seq
            else [f"At the start of {terminal.count(len(self.session.incident), 'event')}."]
        )

    def run(self, lines: Iterable[str], echo: bool) -> bool:
        fine = True
        for line in map(str.strip, lines):
            if line.startswith("#") or not (line := line or self._repeat):
                continue
            if line in ("quit", "q", "exit"):
                break
            terminal.show([[(PROMPT + line, "bold")]] if echo else [])
            origin = self.session.seq
            try:
                self._show(line, self._execute(line))
            except UsageError as error:
                fine = False
                self._show(line, Reply([[(f"error: {error}", "red")]], {"error": str(error)}))
            except KeyboardInterrupt:
                if echo or self.as_json:
                    raise
                self.session.seq = origin
                self.session.cursor.reset()
                terminal.show([f"Interrupted; still at event {origin}."])
        return fine

    def _execute(self, line: str) -> Reply:
        word, *rest = (f"/ {line[1:]}" if line.startswith("/") else line).split(None, 1)
        self._repeat, command = "", table.find(word)
        if bool(rest) != command.needs_argument and "[" not in command.usage.split(" ", 1)[-1][:1]:
            raise UsageError(f"write {command.usage}")
        with waiting.shown():
            reply = command.run(self.session, "".join(rest))
        self._repeat = line if command.repeats else ""
        return reply

    def _show(self, line: str, reply: Reply) -> None:
        if self.as_json:
            terminal.show_json(self._document(line, reply))
        else:
            terminal.show(reply.lines)
            terminal.show(self._stop_lines() if reply.moved else ())
        sys.stdout.flush()

    def _stop_lines(self) -> Iterator[Line]:
        session = self.session
        if step := session.last_step():
            yield from render_steps.step_lines(session.incident, step)
        for finding in session.incident.findings:
            if finding.first.seq == session.seq:
                yield ["First wrong step of ", *render_findings.headline(finding)]
        for path in session.displays:
            yield from value_lines(session, path)

    def _document(self, line: str, reply: Reply) -> dict[str, Any]:
        session = self.session
        step = session.last_step()
        here = (
            render_steps.step_json(session.incident, step)
            if step
            else {"seq": 0, "time": None, "kind": None, "source": None}
        )
        shown = {path.text: path.read(session.state) for path in session.displays}
        output = {"command": line, "output": list(map(terminal.plain, reply.lines))}
        return here | reply.data | output | ({"displays": shown} if shown else {})
