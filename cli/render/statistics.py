"""`stats` and `compare`, for people and as CSV."""

from collections.abc import Iterator
from typing import Any

from ykreplay.cli.render.findings import chain
from ykreplay.cli.render.gauges import bar, seconds, sparkline
from ykreplay.cli.render.terminal import Line, table
from ykreplay.eventstore.model.resources import format_amount, unit_of
from ykreplay.eventstore.model.times import format_duration, format_time
from ykreplay.replay.questions.compare import Contrast
from ykreplay.replay.questions.stats.reasons import REASONS
from ykreplay.replay.questions.stats.statistics import Statistics

_MAX_ROWS = 20
_MAX_DIFFERENCES = 15
# Figures, with their headings.
_APPLICATION_TIME = "mean application time"
_TIMES = {
    "median_wait": "median",
    "p95_wait": "p95",
    "longest_wait": "longest",
    "mean_application_seconds": _APPLICATION_TIME,
}
_COUNTS = {"never_started": "never started", "preempted": "preempted", "gang_timeouts": "gang timeouts"}
_USAGE = ("mean", "peak", "guaranteed", "maximum", "mean_placeholders", "mean_leaked")

Groups = dict[str, dict[str, Any]]


def span_in_words(statistics: Statistics) -> str:
    if not statistics.end:
        return "undated"
    lasting = format_duration(statistics.end - statistics.start)
    return f"{format_time(statistics.start)} to {format_time(statistics.end)} ({lasting})"


def statistics_lines(statistics: Statistics, everything: bool = False) -> Iterator[Line]:
    every, by = statistics.groups, statistics.by
    ranked = sorted(every, key=lambda name: -(every[name]["mean_wait"] or 0) * every[name]["pods"])
    groups = {name: every[name] for name in (ranked if everything else ranked[:_MAX_ROWS])}
    yield [(f"By {by}", "bold"), f", {span_in_words(statistics)}"]
    if not groups:
        yield f"No pod with a known {by} arrives or runs in this range."
    for rows in (_waits(groups, by), _reasons(groups), *_usage(statistics, groups)):
        if len(rows) > 1:
            yield from ["", *table(rows)]
    notes = statistics.notes()
    if len(groups) < len(every):
        notes.insert(0, f"{len(every) - len(groups):,} more with less waiting; --all shows them.")
    if notes:
        yield from ["", *notes]


def _waits(groups: Groups, by: str) -> list[list[Any]]:
    counts = [key for key in _COUNTS if any(figures[key] for figures in groups.values())]
    top = max((figures["mean_wait"] or 0 for figures in groups.values()), default=0) or 1
    rows: list[list[Any]] = [[by, "pods", "mean wait", "", *_TIMES.values(), *(_COUNTS[key] for key in counts)]]
    for name, figures in groups.items():
        mean = figures["mean_wait"]
        row = [name, f"{figures['pods']:,}", seconds(mean), bar((mean or 0) / top)]
        row += [seconds(figures[key]) for key in _TIMES]
        row += [f"{figures[key]:,}" for key in counts]
        rows.append(row)
    return rows


def _reasons(groups: Groups) -> list[list[Any]]:
    spent = {name: figures["wait_seconds"] for name, figures in groups.items() if figures["wait_seconds"]}
    shares = {name: {key: time / sum(own.values()) for key, time in own.items()} for name, own in spent.items()}
    reasons = [reason for reason in REASONS if any(own.get(reason, 0) >= 0.005 for own in shares.values())]
    rows = [[name, *(f"{own[r]:.0%}" if r in own else None for r in reasons)] for name, own in shares.items()]
    return [["waited for", *reasons], *rows]


def _usage(statistics: Statistics, groups: Groups) -> Iterator[list[list[Any]]]:
    for index, resource in enumerate(name for name in statistics.tables.resources if name != "pods"):
        used = {name: figures["usage"][resource] for name, figures in groups.items() if resource in figures["usage"]}
        keys = [key for key in _USAGE if any(own[key] for own in used.values())]
        # The time at a limit is of all resources together, so only the first table has it.
        shows_limit = index == 0 and any(groups[name]["seconds_at_limit"] is not None for name in used)
        heading = [unit_of(resource), *(key.removeprefix("mean_") for key in keys)]
        if shows_limit:
            heading.append("time at a limit")
        rows: list[list[Any]] = [[*heading, "over time"]]
        largest = round(max((own["peak"] for own in used.values()), default=0))
        for name, own in used.items():
            row = [name, *(_amount(resource, own[key], largest) for key in keys)]
            if shows_limit:
                row.append(seconds(groups[name]["seconds_at_limit"]))
            picture = sparkline(statistics.peaks(name, resource), max(own["peak"], own["maximum"] or 0))
            rows.append([*row, f"|{picture}|"])
        yield rows


def _amount(resource: str, amount: float | None, like: int) -> str | None:
    if amount is None:
        return None
    if resource == "vcore" or amount < 1000:
        return f"{round(amount / (1000 if resource == 'vcore' else 1), 2):g}"
    return format_amount(resource, round(amount), like)


def statistics_rows(statistics: Statistics) -> tuple[list[str], list[list[Any]]]:
    groups, resources = statistics.groups, statistics.tables.resources
    plain = [key for key in next(iter(groups.values()), ()) if key not in ("wait_seconds", "usage")]
    columns = [statistics.by, *plain, *(f"wait_seconds_{reason}" for reason in REASONS)]
    columns += [f"{resource}_{key}" for resource in resources for key in _USAGE]
    rows = []
    for name, figures in groups.items():
        row = [name, *map(figures.get, plain)]
        row += [figures["wait_seconds"].get(reason, 0) for reason in REASONS]
        row += [figures["usage"].get(resource, {}).get(key) for resource in resources for key in _USAGE]
        rows.append(row)
    return columns, rows


def contrast_lines(contrast: Contrast, names: tuple[str, str], everything: bool = False) -> Iterator[Line]:
    sides = [["A", names[0], span_in_words(contrast.a)], ["B", names[1], span_in_words(contrast.b)]]
    yield from [*table(sides, heading=False), ""]
    shown = contrast.differences if everything else contrast.differences[:_MAX_DIFFERENCES]
    yield from (difference.text for difference in shown)
    if not shown:
        yield "No difference worth naming."
    if len(shown) < len(contrast.differences):
        yield f"{len(contrast.differences) - len(shown):,} smaller differences; --all shows them."
    yield from _side_by_side(contrast, everything)
    if found := contrast.divergence:
        yield from ["", found.text, "In A:", *chain(found.a), "In B:", *chain(found.b)]
    if contrast.notes:
        yield from ["", *contrast.notes]


def _side_by_side(contrast: Contrast, everything: bool) -> Iterator[Line]:
    groups = sorted(contrast.groups.items(), key=lambda item: -item[1]["a"]["pods"] - item[1]["b"]["pods"])
    shown = groups if everything else groups[:_MAX_ROWS]
    rows: list[list[Any]] = [[contrast.a.by, "pods", "mean wait", "p95", _APPLICATION_TIME]]
    for name, sides in shown:
        row = [name, " -> ".join(f"{side['pods']:,}" for side in sides.values())]
        for key in ("mean_wait", "p95_wait", "mean_application_seconds"):
            row.append(" -> ".join(seconds(side[key]) or "-" for side in sides.values()))
        rows.append(row)
    if shown:
        yield from ["", *table(rows)]
    if len(shown) < len(groups):
        yield f"{len(groups) - len(shown):,} more; --all shows them."
