"""The commands that ask questions of an incident."""

from pathlib import Path
from typing import BinaryIO

import click

from ykreplay.cli.commands.options import Command, EvidenceOptions, at_option, json_option, reads_evidence
from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.model.releases import RELEASES
from ykreplay.eventstore.whole_files import text_of

_source_option = click.option(
    "--source",
    "sources",
    multiple=True,
    envvar="YKREPLAY_SOURCE",
    show_envvar=True,
    metavar="DIR",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Your checkout of YuniKorn's core or shim, or Go's module cache; may be repeated.",
)


def _selects_events(command: Command) -> Command:
    for option in (
        click.option("--to", "end", metavar="POSITION", default="end", help="The last event to show."),
        click.option("--from", "start", metavar="POSITION", default="start", help="The first event to show."),
        click.option("--about", metavar="ID", help="One pod, application, node or queue, by any of its names."),
    ):
        command = option(command)
    return command


@click.command()
@reads_evidence
@click.option(
    "--fail-on",
    type=click.Choice(["fault", "warning", "never"]),
    default="fault",
    help="The mildest finding that exits 1.  [default: fault]",
)
@click.option("--ignore", multiple=True, metavar="RULE|TICKET", help="Set these findings aside; may be repeated.")
@json_option
def diagnose(evidence: EvidenceOptions, fail_on: str, ignore: tuple[str, ...], as_json: bool) -> int:
    """Find what went wrong and why, or check a configuration or manifest. Exits 1 on a fault.

    Example: ykreplay diagnose scheduler.log dump.json
    """
    from ykreplay.cli.render import terminal
    from ykreplay.replay.questions.gate import accepted

    names = accepted(ignore)
    with evidence.opened(histories=False) as incident:
        from ykreplay.cli.render import findings as render_findings  # reading need not wait for all that it loads

        schedulers = [] if evidence.scheduler else incident.schedulers()
        incidents = [incident, *map(incident.of_scheduler, range(2, len(schedulers) + 1))]
        gates = [each.gate(fail_on, names) for each in incidents]
        unused = [name for name in gates[0].unused if all(name in gate.unused for gate in gates)]
        terminal.notice_lines(f"--ignore {name} matches no finding" for name in unused)
        documents = []
        for number, (each, gate) in enumerate(zip(incidents, gates, strict=True), 1):
            each.conclusions = gate.conclusions
            if as_json:
                ignored = [finding.to_json() for finding in gate.ignored]
                documents.append(render_findings.diagnosis_json(each) | {"ignored": ignored})
                continue
            if number > 1:
                terminal.show([""])
                terminal.notice_lines(notice for notice in each.notices() if notice not in incident.notices())
            if schedulers:
                terminal.show([[(f"Scheduler {number} of {len(schedulers)}: {schedulers[number - 1]}", "bold")]])
            terminal.show(render_findings.ignored_lines(gate.ignored))
            terminal.show(render_findings.diagnosis(each, evidence.arguments(each)))
        if as_json:
            others = {"other_schedulers": documents[1:]} if schedulers else {}
            terminal.show_json(documents[0] | others, indent=True)
        return int(any(gate.fails for gate in gates))


@click.command()
@reads_evidence
@click.option("--at", metavar="POSITION", help="The event.  [default: the first wrong step of the first finding]")
@_source_option
@json_option
def code(evidence: EvidenceOptions, at: str | None, sources: tuple[Path, ...], as_json: bool) -> None:
    """Show the line of YuniKorn's source that wrote an event.

    Example: ykreplay code scheduler.log --at scheduler.log:111 --source ~/yunikorn-core
    """
    from ykreplay.cli.render import code as render_code
    from ykreplay.cli.render import steps as render_steps
    from ykreplay.cli.render import terminal
    from ykreplay.replay.debugger.checkouts import Checkouts
    from ykreplay.replay.debugger.listing import listing

    checkouts = Checkouts(sources)
    with evidence.opened() as incident:
        if at is None and not incident.findings:
            raise click.UsageError("there is no finding to start from, so give --at")
        seq = incident.findings[0].first.seq if at is None else incident.position(at)
        found = incident.code(seq)
        if found is None:
            raise UsageError(f"event {seq} is not a log line that names its place in the source; for a crash, try bt")
        event = incident.ordered.event(seq)
        listed = listing(incident, checkouts, found, event)
        if as_json:
            terminal.show_json(
                render_steps.event_json(incident, event) | {"code": render_code.code_json(found, listed)}, indent=True
            )
        else:
            terminal.show([render_steps.event_line(incident, event), *render_code.code_lines(found, listed)])


@click.command()
@reads_evidence
@click.option(
    "--at", metavar="POSITION", default="start", help="An error with a stack, or where to look for a crash from."
)
@click.option("--goroutine", type=int, metavar="N", help="Show this goroutine of a crash or a goroutine dump.")
@_source_option
@json_option
def bt(evidence: EvidenceOptions, at: str, goroutine: int | None, sources: tuple[Path, ...], as_json: bool) -> None:
    """Show the stack of a crash, an error or a goroutine, with its source.

    Example: ykreplay bt scheduler-previous.log --source ~/yunikorn-core
    """
    from ykreplay.cli.render import code as render_code
    from ykreplay.cli.render import terminal
    from ykreplay.replay.debugger.checkouts import Checkouts

    checkouts = Checkouts(sources)
    with evidence.opened() as incident:
        trace = incident.backtrace(at, goroutine)
        if as_json:
            terminal.show_json(render_code.backtrace_json(incident, checkouts, trace), indent=True)
        else:
            terminal.show(render_code.backtrace_lines(incident, checkouts, trace))


@click.command()
@click.argument("pod")
@reads_evidence
@at_option
@json_option
def why(evidence: EvidenceOptions, pod: str, at: str, as_json: bool) -> None:
    """Say why a pod waits or ended, why a job was slow, or who holds a queue or node.

    Example: ykreplay why report-0 incident/
    """
    from ykreplay.cli.render import terminal
    from ykreplay.cli.render.why import answer_lines

    with evidence.opened() as incident:
        answer = incident.why(pod, at)
        if as_json:
            terminal.show_json(answer.to_json(), indent=True)
        else:
            terminal.show(answer_lines(answer, evidence.arguments(incident)))


@click.command()
@reads_evidence
@click.option(
    "-c", "--command", "commands", multiple=True, metavar="COMMAND", help="Run this and exit; may be repeated."
)
@click.option(
    "-x",
    "--script",
    type=click.File("rb"),
    help="Run the commands in a file and exit.",
)
@click.option("--finding", type=int, metavar="N", help="Open at this finding.  [default: the first]")
@_source_option
@json_option
def debug(
    evidence: EvidenceOptions,
    commands: tuple[str, ...],
    script: BinaryIO | None,
    finding: int | None,
    sources: tuple[Path, ...],
    as_json: bool,
) -> int:
    """Step through the incident, forwards and backwards.

    Example: ykreplay debug incident/ -c 'watch queues/root.a/allocated' -c continue
    """
    from ykreplay.cli.debugger.prompt import debug_session
    from ykreplay.replay.debugger.checkouts import Checkouts
    from ykreplay.replay.debugger.session import Session

    checkouts = Checkouts(sources)
    scripted = text_of(script.read()).splitlines() if script else []
    with evidence.opened() as incident:
        session = Session(incident, finding, checkouts)
        return debug_session(session, [*commands, *scripted], scripted=bool(commands or script), as_json=as_json)


@click.command()
@reads_evidence
@_selects_events
@json_option
def replay(evidence: EvidenceOptions, about: str | None, start: str, end: str, as_json: bool) -> None:
    """Print each event with its edge, its changes and its line.

    Example: ykreplay replay scheduler-*.log --about spark-pi
    """
    from ykreplay.cli.render import steps as render_steps
    from ykreplay.cli.render import terminal

    with evidence.opened() as incident:
        for step in incident.replay(about, start, end):
            if as_json:
                terminal.show_json(render_steps.step_json(incident, step))
            else:
                terminal.show(render_steps.step_lines(incident, step))


@click.command()
@reads_evidence
@_selects_events
@json_option
def events(evidence: EvidenceOptions, about: str | None, start: str, end: str, as_json: bool) -> None:
    """List events, one to a line.

    Example: ykreplay events scheduler.log --about n1 --from 16:37:20
    """
    from ykreplay.cli.render import steps as render_steps
    from ykreplay.cli.render import terminal

    with evidence.opened() as incident:
        selected = incident.events(about, start, end)
        if as_json:
            for event in selected:
                terminal.show_json(render_steps.event_json(incident, event))
        else:
            terminal.show(render_steps.event_line(incident, event) for event in selected)


@click.command()
@reads_evidence
@at_option
@click.option("--all", "everything", is_flag=True, help="Do not shorten long tables.")
@json_option
def state(evidence: EvidenceOptions, at: str, everything: bool, as_json: bool) -> None:
    """Show what the scheduler believed, mistakes included.

    Example: ykreplay state scheduler.log --at scheduler.log:111
    """
    from ykreplay.cli.render import state as render_state
    from ykreplay.cli.render import terminal

    with evidence.opened() as incident:
        if as_json:
            terminal.show_json(incident.state(at), indent=True)
        else:
            believed = incident.cursor().seek(incident.position(at))
            terminal.show(render_state.state_lines(believed, incident.naming, everything))


@click.command()
@reads_evidence
@json_option
def verify(evidence: EvidenceOptions, as_json: bool) -> None:
    """Compare the replayed state with each state dump.

    Example: ykreplay verify scheduler.log dump.json
    """
    from ykreplay.cli.render import findings as render_findings
    from ykreplay.cli.render import terminal

    with evidence.opened() as incident:
        comparisons = incident.verify()
        if as_json:
            terminal.show_json(
                {"dumps": [render_findings.comparison_json(incident, one) for one in comparisons]}, indent=True
            )
        elif not comparisons:
            terminal.show(["The evidence has no state dump to compare with."])
        else:
            terminal.show(line for one in comparisons for line in render_findings.comparison_lines(incident, one))


@click.command()
@click.argument("name", required=False, type=click.Choice(["core-application", "shim-application", "shim-task"]))
@click.option("--release", type=click.Choice(RELEASES), metavar="VERSION", help="Only the edges of this release.")
def machines(name: str | None, release: str | None) -> None:
    """Print the state machines as Mermaid.

    Example: ykreplay machines shim-task --release 1.5.2
    """
    from ykreplay.fsm.tables import MACHINES

    chosen = [machine for machine in MACHINES.values() if name in (None, machine.name)]
    click.echo("\n\n".join(f"%% {machine.name}\n{machine.mermaid(release)}" for machine in chosen))


COMMANDS = (diagnose, why, debug, replay, events, state, code, bt, verify, machines)
