"""The commands about all pods at once: what waits, how long, and what changed."""

from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import click

from ykreplay.cli.commands.options import (
    EvidenceOptions,
    at_option,
    db_option,
    json_option,
    reads_evidence,
    window_options,
)
from ykreplay.cli.commands.writing import Handover, write, writes_page
from ykreplay.eventstore.ingest.own_output import Output

if TYPE_CHECKING:
    from ykreplay.eventstore.ingest.window.bounds import Bounds


class _Grouping(click.Choice):  # type: ignore[type-arg]
    """Looks its choices up when they are needed, so that `--help` starts without loading the events' classes."""

    def __init__(self) -> None:
        self.case_sensitive = True

    @property
    def choices(self) -> tuple[str, ...]:  # type: ignore[override]
        from ykreplay.replay.questions.stats import GROUPINGS

        return GROUPINGS


_by_option = click.option(
    "--by",
    type=_Grouping(),
    default="queue",
    help="What to group pods by.  [default: queue]",
)
_all_option = click.option("--all", "everything", is_flag=True, help="Do not shorten long tables.")


@click.command()
@reads_evidence
@at_option
@_all_option
@json_option
def pending(evidence: EvidenceOptions, at: str, everything: bool, as_json: bool) -> None:
    """List what waits, by reason, with who holds what it needs.

    Example: ykreplay pending incident/ --at 16:37:20
    """
    from ykreplay.cli.render import terminal
    from ykreplay.cli.render.pending import pending_lines

    with evidence.opened() as incident:
        if as_json:
            terminal.show_json(incident.pending(at).to_json(), indent=True)
        else:
            terminal.show(pending_lines(incident.pending(at), everything))


@click.command()
@reads_evidence
@_by_option
@click.option("--from", "start", metavar="POSITION", default="start", help="Where the range begins.")
@click.option("--to", "end", metavar="POSITION", default="end", help="Where the range ends.")
@click.option("--every", type=click.Choice(["hour", "day"]), help="Add the trend. With --csv, write only that.")
@_all_option
@json_option
@click.option("--csv", "as_csv", is_flag=True, help="Write CSV. Text that a spreadsheet would run gets a ' before it.")
def stats(
    evidence: EvidenceOptions,
    by: str,
    start: str,
    end: str,
    every: str | None,
    everything: bool,
    as_json: bool,
    as_csv: bool,
) -> None:
    """Show how long pods waited and why, and what they used.

    Example: ykreplay stats incident/ --by user --from 09:00:00 --to 17:00:00
    """
    from ykreplay.cli.render import statistics as render_statistics
    from ykreplay.cli.render import terminal
    from ykreplay.cli.render.database import cell, write_csv

    if as_json and as_csv:
        raise click.UsageError("give --json or --csv, not both")
    with evidence.opened() as incident:
        statistics = incident.stats(by, start, end)
        if as_json:
            trend = {"trend": statistics.trend(every)} if every else {}
            terminal.show_json(statistics.to_json() | trend, indent=True)
        elif as_csv:
            rows = statistics.trend(every) if every else statistics.rows()
            write_csv(list(rows[0]) if rows else [by], (list(map(cell, row.values())) for row in rows))
            terminal.notice_lines(statistics.notes())
        else:
            terminal.show(render_statistics.statistics_lines(statistics, everything, every))


@click.command()
@click.argument("a")
@click.argument("b", required=False)
@db_option
@window_options
@click.option("--split", metavar="POSITION", help="Compare what comes before this with what comes after it.")
@click.option("--range-a", nargs=2, metavar="FROM TO", help="Only this range of A.")
@click.option("--range-b", nargs=2, metavar="FROM TO", help="Only this range of B or, with no B, of A.")
@_by_option
@_all_option
@writes_page
@json_option
def compare(
    a: str, b: str | None, db: str, bounds: "Bounds", split: str | None, range_a: tuple[str, str] | None,
    range_b: tuple[str, str] | None, by: str, everything: bool, as_json: bool, **files: Any,
) -> None:  # fmt: skip
    """Say what differs between two incidents, or two ranges of one.

    A and B are each a path, or the name of a stored incident.

    Example: ykreplay compare monday/ tuesday/
    """
    from ykreplay.cli.render import terminal
    from ykreplay.cli.render.statistics import contrast_lines

    if split and (b or range_a or range_b):
        raise click.UsageError("--split cuts one incident in two, so it takes no B and no ranges")
    if not (b or split or (range_a and range_b)):
        raise click.UsageError("give B, or --split, or both --range-a and --range-b")
    page = Handover.of_page(Output.COMPARISON_PAGE, **files)
    with ExitStack() as stack:
        first = stack.enter_context(EvidenceOptions.named(a, db).within(bounds).opened())
        second = stack.enter_context(EvidenceOptions.named(b, db).within(bounds).opened()) if b and b != a else None
        ranges = range_a or ("start", split or "end"), range_b or (split or "start", "end")
        contrast = first.compare(second, by, *ranges)
        if as_json:
            terminal.show_json(contrast.to_json(), indent=True)
        else:
            terminal.show(contrast_lines(contrast, (a, b or a), everything))
        if page:
            from ykreplay.cli.report.comparing import compare_page

            names = (a, b or a)
            if page.redact:
                from ykreplay.replay.export.redacting import redacted_pair

                masked, other, pseudonyms = redacted_pair(first, second)
                contrast = masked.compare(other, by, contrast.a.positions, contrast.b.positions)
                names = ("one incident", "the same" if other is None else "another")
                page.write_mapping(pseudonyms.mapping)
            write(page.output, [compare_page(contrast, names, page.redact)], counted=False)


COMMANDS = (pending, stats, compare)
