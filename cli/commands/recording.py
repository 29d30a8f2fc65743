"""The commands that talk to a running scheduler."""

import os
import signal
import sys
import threading
from _thread import interrupt_main
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, fields
from functools import wraps
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from ykreplay.cli.commands.options import Command, db_option
from ykreplay.cli.commands.output_files import OutputFile
from ykreplay.cli.commands.writing import not_standard_output
from ykreplay.eventstore.whole_files import OWNER_ONLY, text_of

if TYPE_CHECKING:
    from ykreplay.eventstore.live.client import Client
    from ykreplay.eventstore.live.cluster import Cluster
    from ykreplay.replay.diagnosis.findings import Finding

_STOP_SECONDS = 10
_FILE = click.Path(exists=True, dir_okay=False)
_REACH_OPTIONS = (
    click.argument("url", required=False),
    click.option(
        "--token-file",
        type=click.File("rb"),
        help="A file with a bearer token for URL; or set YKREPLAY_TOKEN.",
    ),
    click.option("--ca-file", type=_FILE, help="The authority that signed the certificate of URL."),
    click.option("--kubeconfig", type=_FILE, help="Also read from this cluster. URL may then be left out."),
    click.option("--context", metavar="NAME", help="Which context of the kubeconfig.  [default: its current one]"),
    click.option("--in-cluster", is_flag=True, help="Also read from Kubernetes, as the pod's service account."),
    click.option("--namespace", metavar="NAME", help="The scheduler's namespace.  [default: yunikorn]"),
    click.option(
        "--selector", metavar="LABELS", help="Labels of the scheduler's pod.  [default: component=yunikorn-scheduler]"
    ),
    click.option(
        "--service",
        metavar="NAME:PORT",
        help="The scheduler's Service, used if there is no URL.  [default: yunikorn-service:9080]",
    ),
)


@dataclass(frozen=True)
class Reach:
    """How to reach the scheduler and its cluster. No credential is looked for that was not named."""

    url: str | None
    token_file: BinaryIO | None
    ca_file: str | None
    kubeconfig: str | None
    context: str | None
    in_cluster: bool
    namespace: str | None
    selector: str | None
    service: str | None

    @contextmanager
    def opened(self) -> Iterator[tuple["Client", "Cluster | None"]]:
        from ykreplay.eventstore.live.client import Client

        with ExitStack() as stack:
            if cluster := self._cluster():
                stack.callback(cluster.close)
            if self.url is not None:
                token = os.environ.get("YKREPLAY_TOKEN") or None
                if self.token_file:
                    token = text_of(self.token_file.read()).strip()
                yield stack.enter_context(closing(Client.at(self.url, token, self.ca_file))), cluster
            elif cluster is None or self.token_file or self.ca_file:
                raise click.UsageError("give the scheduler's URL, or only --kubeconfig or --in-cluster")
            else:
                yield cluster.scheduler(), cluster

    def _cluster(self) -> "Cluster | None":
        from ykreplay.eventstore.live.cluster import Cluster, Installation, connect

        where = {name: value for name in ("namespace", "selector", "service") if (value := getattr(self, name))}
        if self.in_cluster and (self.kubeconfig or self.context):
            raise click.UsageError("give --kubeconfig or --in-cluster, not both")
        if self.kubeconfig or self.in_cluster:
            return Cluster(connect(self.kubeconfig, self.context), Installation(**where))
        if where or self.context:
            raise click.UsageError(f"--{next(iter(where), 'context')} needs --kubeconfig or --in-cluster")
        return None


def _reaches_scheduler(command: Command) -> Command:
    @wraps(command)
    def with_reach(**given: Any) -> Any:
        reach = Reach(**{field.name: given.pop(field.name) for field in fields(Reach)})
        return command(reach, **given)

    for option in reversed(_REACH_OPTIONS):
        option(with_reach)
    return with_reach


def _seconds(context: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    from ykreplay.eventstore.model.times import SECOND, parse_duration

    if text is None:
        return None
    if parameter.name == "keep" and text.isdecimal():
        raise click.BadParameter(f"give a unit, as in {text}d")
    if parameter.name == "keep" and text.endswith("m") and text[:-1].isdecimal():
        raise click.BadParameter(f"{text} is minutes, not months; give days, as in 90d")
    if text[-1:].isdecimal():
        text += "s"
    try:
        return max(parse_duration(text) / SECOND, 0.01)
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


@click.command()
@_reaches_scheduler
@db_option
@click.option("--name", default="live", show_default=True, help="The incident to create or go on with.")
@click.option("--daily", is_flag=True, help="Start a new incident, NAME-DATE, at each midnight UTC.")
@click.option(
    "--log",
    type=click.Path(exists=True, dir_okay=False, allow_dash=True),
    help="Also follow this log across rotation, or - for standard input.",
)
@click.option(
    "--dump-every",
    metavar="TIME",
    default="5m",
    show_default=True,
    callback=_seconds,
    help="The time between state dumps.",
)
@click.option(
    "--poll",
    metavar="TIME",
    default="1s",
    show_default=True,
    callback=_seconds,
    help="The time between writes to the database.",
)
@click.option(
    "--keep", metavar="TIME", callback=_seconds, help="Remove recorded days that are older than this. Implies --daily."
)
@click.option("--listen", metavar="[HOST:]PORT", help="Serve /metrics and /healthz, on loopback unless HOST is given.")
@click.option(
    "--webhook",
    metavar="URL",
    envvar="YKREPLAY_WEBHOOK",
    help="Post when a finding opens, is proven or ends; or set YKREPLAY_WEBHOOK.",
)
@click.option("--json", "as_json", is_flag=True, help="Write findings as JSON Lines.")
def record(
    reach: Reach,
    db: str,
    name: str,
    daily: bool,
    log: str | None,
    dump_every: float,
    poll: float,
    keep: float | None,
    listen: str | None,
    webhook: str | None,
    as_json: bool,
) -> None:
    """Follow a running scheduler into a database. Findings are printed as they arise.

    Example: ykreplay record http://localhost:9080 --db audit.db --keep 30d --listen 9464
    """
    from ykreplay.cli.render import findings as render_findings
    from ykreplay.cli.render import terminal
    from ykreplay.replay.record.metrics import serving
    from ykreplay.replay.record.recorder import Plan, Recorder, open_when_there_is_room
    from ykreplay.replay.record.webhook import Webhook

    def tell(finding: "Finding") -> None:
        if as_json:
            terminal.show_json(finding.to_json())
        else:
            terminal.show([*render_findings.finding_lines(finding), ""])
        sys.stdout.flush()

    with reach.opened() as (client, cluster), ExitStack() as stack:
        hook = stack.enter_context(closing(Webhook(webhook))) if webhook else None
        if cluster:
            cluster.check(terminal.notice)
        plan = Plan(name, daily, log, dump_every, poll, keep)
        database = stack.enter_context(open_when_there_is_room(db, plan, terminal.notice))
        recorder = Recorder(client, database, plan, tell, terminal.notice, cluster=cluster, webhook=hook)
        if listen:
            terminal.notice(f"serving {stack.enter_context(serving(listen, recorder.status, poll))}/metrics")
        _stop_on_signal(recorder.stop)
        terminal.notice(f"recording {client.label} as {recorder.journal.log.name} in {database.label}; Ctrl-C stops")
        recorder.run()


def _stop_on_signal(stop: threading.Event) -> None:
    """A second signal does not wait, and neither does the first for long. What was stored is whole either way."""

    def handle(number: int, _: object) -> None:
        if stop.is_set():
            sys.exit(128 + number)
        stop.set()
        timer = threading.Timer(_STOP_SECONDS, interrupt_main, (number,))
        timer.daemon = True
        timer.start()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)


@click.command()
@_reaches_scheduler
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False),
    callback=not_standard_output,
    help="The archive to write.",
)
@click.option("--force", is_flag=True, help="Write over a file that exists, even an earlier bundle.")
def collect(reach: Reach, output: str, force: bool) -> None:
    """Gather a scheduler's evidence for a ticket.

    That is its dump, health, goroutines and event records; and from Kubernetes its logs and queue configuration, and
    the pods, nodes and events.

    Example: ykreplay collect --kubeconfig ~/.kube/config -o bundle.tgz
    """
    from ykreplay.cli.render import terminal
    from ykreplay.eventstore.live.collect import collect as collect_into

    # An earlier bundle is not replaced: after a restart it is the only copy of the event records.
    bundle = OutputFile(output, (), force, OWNER_ONLY)
    with reach.opened() as (client, cluster):
        names = collect_into(client, cluster, bundle.opened, terminal.notice)
    more = "" if cluster else " With --kubeconfig it would have the scheduler's log and the pods too."
    terminal.notice(f"wrote {output}: {', '.join(names)}. It has real names.{more}")


COMMANDS = (record, collect)
