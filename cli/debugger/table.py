"""Every debugger command. Help, completion and docs/debugger.md all come from here."""

from ykreplay.cli.debugger import asking, inspecting, moving
from ykreplay.cli.debugger.reply import Command, Reply
from ykreplay.cli.render.terminal import Line, table
from ykreplay.eventstore.errors import UsageError
from ykreplay.replay.debugger.paths import nearest
from ykreplay.replay.debugger.session import Session


def _help(session: Session, argument: str) -> Reply:
    if argument:
        command = find(argument)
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
            "Go to the next source line that has the text. A line that is no event stops at the event above it. Case "
            "counts only if the text has a capital. With no text it repeats the last search.",
            moving.search,
            repeats=True,
        ),
        Command("back", "", "Return to the place before the last move.", moving.back, repeats=True),
        Command("mark [NAME]", "marks", "Name this place, or list the marks.", moving.mark),
        Command("when", "where", "Say where you are.", moving.when),
        Command("focus [ID]", "f", "Follow one pod, application, node or queue. `focus off` ends it.", moving.focus),
    ],
    "Stopping": [
        Command(
            "break WHAT",
            "b",
            "Stop at a kind of event, a name, an edge, a finding or a condition. Examples: `break Preempted`, "
            "`break Allocated web-0`, `break n1`, `break Running->Completing`, `break task ->Failed`, "
            "`break finding 2`, `break nodes/n2/occupied/vcore < 0`. A condition stops where it becomes true. It "
            "compares a path with a number, a quantity (`500m`, `2Gi`), a word or `null`; `and` and `or` join. "
            "`if` tests the event's own fields: `break Allocated if node == n2 and resource/vcore > 2000`, "
            "`break if pod == etl-*`. A name in a path may have wildcards: `break nodes/*/occupied/vcore < 0`.",
            moving.break_,
        ),
        Command(
            "watch PATH",
            "w",
            "Stop at each event that changes the value. Then `rewind` finds who changed it last.",
            moving.watch,
        ),
        Command("breakpoints", "bp watches", "List the breakpoints and watches, with their hits.", moving.breakpoints),
        Command("ignore N COUNT", "", "Pass over the next COUNT hits of one.", moving.ignore),
        Command("disable [N]", "", "Switch one off, or all.", moving.switch(False)),
        Command("enable [N]", "", "Switch one on again, or all.", moving.switch(True)),
        Command("clear [N]", "delete", "Remove one, or all.", moving.clear),
    ],
    "Looking": [
        Command(
            "print PATH",
            "p",
            "Show part of the state. A path is SECTION/NAME/FIELD/RESOURCE, cut anywhere: `queues/root.a/allocated`, "
            "`tasks/web-0/state`. The sections are those of `ykreplay state --json`.",
            inspecting.print_,
        ),
        Command("display [PATH]", "", "Print a path at every stop. `display off` ends it.", inspecting.display),
        Command("list [N]", "l", "Show the source lines around this event.", inspecting.list_),
        Command("diff A [B]", "d", "Show what changed between two places. B is here unless given.", inspecting.diff),
        Command("history [ID]", "", "List the events about a pod, application, node or queue.", inspecting.history),
        Command("findings [N]", "finding", "List the findings, or tell one in full.", inspecting.findings),
        Command("why [ID]", "", "Say why a pod waits or ended, or who holds a queue or node.", inspecting.why),
        Command(
            "twin [ID]",
            "",
            "Show a life beside the most similar one that went well, and where they part. It takes a pod, an "
            "application, a node, or `finding N` for that finding's first subject.",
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
        Command("code [PLACE]", "", "Link to the line of YuniKorn's source that wrote this event.", asking.code),
        Command("bt", "backtrace", "Show the stack of this event or of the next crash, with links.", asking.backtrace),
    ],
    "Other": [
        Command("help [COMMAND]", "h ?", "List the commands, or explain one.", _help),
        Command("quit", "q exit", "Leave.", lambda session, argument: Reply()),
    ],
}

COMMANDS = {name: c for commands in GROUPS.values() for c in commands for name in (c.name, *c.aliases.split())}


def find(word: str) -> Command:
    if word not in COMMANDS:
        hint = nearest(word, [name for name in COMMANDS if len(name) > 2])
        raise UsageError(f"there is no command {word!r}; {hint if hint.endswith('?') else 'try help'}")
    return COMMANDS[word]
