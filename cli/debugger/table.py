"""Every debugger command. Help, completion and docs/debugger.md all come from here."""

import re

from ykreplay.cli.debugger import asking, inspecting, moving, source
from ykreplay.cli.debugger.reply import Command, Reply
from ykreplay.cli.render.terminal import Line, table
from ykreplay.eventstore.errors import UsageError
from ykreplay.replay.debugger.paths import nearest
from ykreplay.replay.debugger.session import Session


def _help(session: Session, argument: str) -> Reply:
    if argument:
        command, _ = parse(argument)
        return Reply(
            [[(command.usage, "bold"), f"  (also {command.aliases})" if command.aliases else ""], f"  {command.help}"]
        )
    lines: list[Line] = []
    for group, commands in GROUPS.items():
        lines += [
            [(group, "bold")],
            *table([[c.usage, c.help.partition(". ")[0].rstrip(".")] for c in commands], "  ", heading=False),
        ]
    return Reply([*lines, "An empty line repeats the last move. `help COMMAND` says more."])


GROUPS = {
    "Moving": [
        Command("step [N]", "s", "Go one event forwards, or N.", moving.step, repeats=True),
        Command(
            "next [N]",
            "n",
            "Go to the next event about the focus. With no focus it is `step`.",
            moving.next_,
            repeats=True,
        ),
        Command(
            "continue [N]",
            "c",
            "Go forwards to a breakpoint or watch, else to the end. With N, to the Nth hit.",
            moving.continue_,
            repeats=True,
        ),
        Command(
            "rev MOVE", "reverse", "Do `step`, `next`, `continue` or `search` backwards.", moving.rev, repeats=True
        ),
        Command(
            "rewind [N]", "rw rc", "Go back to a breakpoint or watch, else to the start.", moving.rewind, repeats=True
        ),
        Command(
            "goto PLACE",
            "g",
            "Jump to an event, time, offset, finding, run, line or mark. Examples: `goto 97`, `goto 16:37:20`, "
            "`goto -30s`, `goto +5`, `goto finding 1`, `goto run 2`, `goto scheduler.log:111`, `goto end`.",
            moving.goto,
            repeats=True,
        ),
        Command(
            "search [TEXT]",
            "/",
            "Go to the next line of the evidence that has the text. Case counts only if the text has a capital. With "
            "no text it repeats the last search.",
            moving.search,
            repeats=True,
        ),
        Command("run", "r", "Go to the start, and continue from there.", moving.restart),
        Command("back", "", "Return to the place before the last move.", moving.back, repeats=True),
        Command("mark [NAME]", "marks", "Name this place, or list the marks.", moving.mark),
        Command("when", "where", "Say where you are.", moving.when),
        Command("focus [ID]", "f", "Follow one pod, application, node or queue. `focus off` ends it.", moving.focus),
    ],
    "Stopping": [
        Command(
            "break WHAT",
            "b",
            "Stop at a line of Go, an error, a kind of event, a name, an edge, a finding or a condition. Examples: "
            "`break partition.go:1179`, `break crash`, `break error`, `break Preempted`, `break Allocated web-0`, "
            "`break n1`, `break task ->Failed`, `break finding 2`, `break nodes/*/occupied/vcore < 0`. A condition "
            "stops where it becomes true. It compares a path with a number, a quantity (`500m`, `2Gi`), a word or "
            "`null`; `and` and `or` join. `if` tests the fields of the event, or of the log line: "
            "`break Allocated if pod == etl-* and resource/vcore > 2000`, `break partition.go:1179 if appID == pi`.",
            moving.break_,
        ),
        Command("tbreak WHAT", "tb", "Stop there once.", moving.break_once),
        Command("condition N [TEST]", "cond", "Give a breakpoint an `if`, or take it away.", moving.condition),
        Command(
            "watch PATH",
            "w",
            "Stop at each event that changes the value. Then `rewind` finds who changed it last.",
            moving.watch,
        ),
        Command("breakpoints", "bp watches", "List the breakpoints and watches, with their hits.", moving.breakpoints),
        Command("ignore N COUNT", "", "Pass over the next COUNT hits of one.", moving.ignore),
        Command("disable [N]", "", "Switch one off, or all.", moving.switch(enabled=False)),
        Command("enable [N]", "", "Switch one on again, or all.", moving.switch(enabled=True)),
        Command("toggle N", "", "Switch one on if it is off, and off if it is on.", moving.switch(enabled=None)),
        Command("clear [N]", "delete clearall", "Remove one, or all.", moving.clear),
    ],
    "Looking": [
        Command(
            "print PATH",
            "p",
            "Show part of the state, or of the last dump. A path is SECTION/NAME/FIELD/..., cut anywhere: "
            "`queues/root.a/allocated`, `applications/pi/task_groups`, `pods/web-0/core`, `users/alice`, "
            "`dump/partitions`. `nodes/n1/*` shows all fields.",
            inspecting.print_,
        ),
        Command("display [PATH]", "", "Print a path at every stop. `display off` ends it.", inspecting.display),
        Command("list [N]", "l ls", "Show the lines of the evidence around this one.", inspecting.list_),
        Command("diff A [B]", "d", "Show what changed between two places. B is here unless given.", inspecting.diff),
        Command("history [ID]", "", "List the events about a pod, application, node or queue.", inspecting.history),
        Command("findings [N]", "finding", "List the findings, or tell one in full.", inspecting.findings),
        Command("why [ID]", "", "Say why a pod waits or ended, or who holds a queue or node.", inspecting.why),
        Command(
            "twin [ID]",
            "",
            "Show a life beside the most similar one that went well, where they part, and the code to read. It takes "
            "a pod, an application, a node, or `finding N` for that finding's first subject.",
            inspecting.twin,
        ),
        Command("state", "", "Show the whole state.", inspecting.state),
        Command("queues", "tree", "Show the queue tree with its usage.", inspecting.queues),
        Command(
            "show [ID]",
            "pod node app",
            "Show a node's or application's contents, or a pod as the shim, the core and Kubernetes see it.",
            inspecting.show,
        ),
        Command(
            "machine [ID]",
            "m",
            "Show a pod's or application's machine, its state and the path taken.",
            inspecting.machine,
        ),
    ],
    "Asking": [
        Command("pending [all]", "", "List what waits here, by reason.", asking.pending),
        Command(
            "stats [by WHAT] [FROM [TO]]",
            "",
            "Show waits and usage. FROM and TO are places, as for `goto`.",
            asking.stats,
        ),
        Command(
            "compare [by WHAT] [PLACE...]",
            "",
            "Compare before and after here, or a place. Four places are two ranges.",
            asking.compare,
        ),
        Command("changes", "config", "List the changes of the queue configuration.", asking.changes),
    ],
    "Reading the code": [
        Command(
            "code [PLACE]",
            "",
            "Show the Go that wrote this line, or that of the chosen frame. `code FILE.go:LINE` shows any other.",
            source.code,
        ),
        Command(
            "bt",
            "backtrace stack",
            "Show the stack of this error, or of the next crash or goroutine dump.",
            source.backtrace,
        ),
        Command("frame [N]", "", "Choose a frame of that stack, and show its Go.", source.frame),
        Command("up [N]", "", "Choose the frame that called this one.", source.up, repeats=True),
        Command("down [N]", "", "Choose the frame that this one called.", source.down, repeats=True),
        Command("goroutines", "grs", "List the goroutines there, grouped by their stacks.", source.goroutines),
        Command("goroutine N", "gr thread", "Choose a goroutine, and show its stack.", source.goroutine),
        Command("source DIR", "directory dir", "Add a checkout, as `--source` does.", source.add_checkout),
    ],
    "Other": [
        Command("help [COMMAND]", "h ?", "List the commands, or explain one.", _help),
        Command("quit", "q exit", "Leave.", lambda session, argument: Reply()),
    ],
}

COMMANDS = {name: c for commands in GROUPS.values() for c in commands for name in (c.name, *c.aliases.split())}


# What the users of gdb, rr and Delve type for the same things.
SPELLINGS = {
    "info breakpoints": "breakpoints",
    "info break": "breakpoints",
    "info b": "breakpoints",
    "info watchpoints": "breakpoints",
    "info display": "display",
    "info frame": "frame",
    "info stack": "bt",
    "info source": "code",
    "info line": "code",
    "info goroutines": "goroutines",
    "info threads": "goroutines",
    "delete breakpoints": "clear",
    "undisplay": "display off",
    "restart": "goto start",
    "checkpoint": "mark",
    "checkpoints": "mark",
    "reverse-step": "rev step",
    "rs": "rev step",
    "reverse-next": "rev next",
    "rn": "rev next",
    "reverse-continue": "rewind",
    "reverse-search": "rev search",
    "watch -w": "watch",
    "watch -l": "watch",
}


def parse(line: str) -> tuple[Command, str]:
    """The command, and its argument."""
    line = re.sub(r"^/", "/ ", line)
    line = re.sub(r"^(?:i|info)\s+", "info ", line)
    for spelling, meaning in SPELLINGS.items():
        if f"{line} ".startswith(f"{spelling} "):
            line = meaning + line.removeprefix(spelling)
    word, *argument = line.split(None, 1)
    if word == "info":
        subjects = [spelling.removeprefix("info ") for spelling in SPELLINGS if spelling.startswith("info ")]
        raise UsageError(f"write info and one of {', '.join(subjects)}")
    return find(word), "".join(argument)


def find(word: str) -> Command:
    if word not in COMMANDS:
        hint = nearest(word, [name for name in COMMANDS if len(name) > 2])
        raise UsageError(f"there is no command {word!r}; {hint if hint.endswith('?') else 'try help'}")
    return COMMANDS[word]
