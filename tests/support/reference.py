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


_OF_EVIDENCE = ("--db", "--incident", "--release", "--since", "--until")
# The page explains these once, and each command only names those that it takes.
COMMON_OPTIONS = (*_OF_EVIDENCE, "--json", "--force", "--redact", "--mapping", "--source", "--all")
# Every command that answers about an incident takes all of these, so the page gives them one name.
READING_OPTIONS = (*_OF_EVIDENCE, "--scheduler")


def commands(command=ykreplay, parent=None):
    context = click.Context(command, parent, command.name, terminal_width=130, **ykreplay.context_settings)
    children = command.list_commands(context) if isinstance(command, click.Group) else []
    sections = [one_command(command, context)] if parent else []
    return "\n\n".join(sections + [commands(command.commands[name], context) for name in children])


def one_command(command, context):
    options = [option for option in command.params if isinstance(option, click.Option) and not option.hidden]
    names = [name for option in options for name in option.opts]
    # Where it is no number, `--scheduler` is a program to run.
    picks_a_scheduler = any("--scheduler" in option.opts and "integer" in option.type.name for option in options)
    reading = READING_OPTIONS if picks_a_scheduler else ()
    common = [name for name in names if name in COMMON_OPTIONS and name not in reading]
    own = [option.get_help_record(context) for option in options if not set(option.opts) & {*common, *reading}]
    if reading:
        common.insert(0, "READING OPTIONS")
    arguments = [piece for piece in command.collect_usage_pieces(context) if piece != "[OPTIONS]"]
    formatter = context.make_formatter()
    command.format_help_text(context, formatter)
    if own:
        formatter.write_paragraph()
        with formatter.indentation():
            formatter.write_dl(own)
    usage = " ".join([context.command_path, *arguments, *(f"[{name}]" for name in common)])
    return f"## {context.command_path.removeprefix('ykreplay ')}\n\n```text\n{usage}\n\n{formatter.getvalue()}```"


def debugger():
    def line(command):
        also = f" ({command.aliases})" if command.aliases else ""
        return f"- `{command.usage}`{also}: {command.help}"

    return "\n\n".join(f"### {group}\n\n" + "\n".join(map(line, listed)) for group, listed in GROUPS.items())


def event_kinds():
    """Those that hold objects stand in the next section."""
    nested = {name for name, _, _ in sections()}

    def line(name, kind):
        fields = [f"`{field}`" for field in kind.__struct_fields__ if field not in events.Event.__struct_fields__]
        own = f" ({', '.join(fields)})" if fields else ""
        return f"- **{name}**{own}: {inspect.getdoc(kind)}"

    return "\n".join(line(name, kind) for name, kind in events.KINDS.items() if name not in nested)


def nested_fields():
    return "\n".join(f"- **{name}**: {meaning} Fields: {', '.join(fields)}" for name, meaning, fields in sections())


def machines():
    return "\n\n".join(f"## {machine.name}\n\n```mermaid\n{machine.mermaid()}\n```" for machine in MACHINES.values())


def rules():
    return "\n\n".join(f"### {rule.name}\n\n{rule.invariant} *Evidence:* {rule.evidence}" for rule in RULES)


def known_issues():
    rows = [
        [
            ", ".join(f"[{ticket}]({ticket_address(f'YUNIKORN-{ticket}')})" for ticket in i.tickets) or "none",
            i.mechanism,
            f"{i.since} to {i.until}",
            " ".join([i.fixed_in or "not fixed", *(f"([commit]({address}))" for address in commit_addresses(i))]),
        ]
        for i in KNOWN_ISSUES
    ]
    return table(["YUNIKORN-", "Mechanism", "Affects", "Fixed in"], rows)


GENERATED = {
    part.__name__: part for part in (commands, debugger, event_kinds, nested_fields, machines, rules, known_issues)
}
