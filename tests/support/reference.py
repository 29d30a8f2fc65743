"""The parts of the manual that are written from the code."""

import inspect

import click

from support.nested_fields import sections
from ykreplay.cli.debugger.table import GROUPS
from ykreplay.cli.main import ykreplay
from ykreplay.eventstore.model import events
from ykreplay.eventstore.model.upstream import ticket_address
from ykreplay.fsm.tables import MACHINES
from ykreplay.replay.diagnosis.known_issues import KNOWN_ISSUES, commit_addresses
from ykreplay.replay.diagnosis.rules import RULES


def table(heading, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, ["---"] * len(heading), *rows])


def commands(command=ykreplay, parent=None):
    context = click.Context(command, parent, command.name, terminal_width=100, **ykreplay.context_settings)
    own = (
        [f"## {context.command_path.removeprefix('ykreplay ')}\n\n```text\n{command.get_help(context)}\n```"]
        if parent
        else []
    )
    children = command.list_commands(context) if isinstance(command, click.Group) else []
    return "\n\n".join(own + [commands(command.commands[name], context) for name in children])


def debugger():
    return "\n\n".join(
        f"### {group}\n\n"
        + table(["Command", "Also", "What it does"], [[f"`{c.usage}`", c.aliases, c.help] for c in listed])
        for group, listed in GROUPS.items()
    )


def event_kinds():
    def fields(kind):
        return ", ".join(f"`{name}`" for name in kind.__struct_fields__ if name not in events.Event.__struct_fields__)

    return table(
        ["Kind", "Meaning", "Own fields"],
        [[f"`{name}`", inspect.getdoc(kind), fields(kind)] for name, kind in events.KINDS.items()],
    )


def nested_fields():
    return "\n\n".join(
        f"### {name}\n\n{meaning}\n\n{table(['Field', 'Type', 'Default', 'Note'], rows)}"
        for name, meaning, rows in sections()
    )


def machines():
    return "\n\n".join(f"## {machine.name}\n\n```mermaid\n{machine.mermaid()}\n```" for machine in MACHINES.values())


def rules():
    return "\n\n".join(
        f"### {rule.name}\n\n{rule.invariant}\n\n- Evidence: {rule.evidence}\n- What to do: {rule.remedy.text}"
        for rule in RULES
    )


def known_issues():
    rows = [
        [
            ", ".join(f"[{ticket}]({ticket_address(f'YUNIKORN-{ticket}')})" for ticket in i.tickets) or "none",
            i.mechanism,
            f"{i.since} to {i.until}",
            " ".join([i.fixed_in or "not fixed", *(f"([commit]({address}))" for address in commit_addresses(i))]),
            i.remedy.text,
        ]
        for i in KNOWN_ISSUES
    ]
    return table(["YUNIKORN-", "Mechanism", "Affects", "Fixed in", "Until then"], rows)


GENERATED = {
    part.__name__: part for part in (commands, debugger, event_kinds, nested_fields, machines, rules, known_issues)
}
