"""`stats` and `compare`, for people."""

from collections.abc import Iterator
from typing import Any

from ykreplay.cli.render.findings import chain
from ykreplay.cli.render.gauges import bar, percent, seconds, sparkline
from ykreplay.cli.render.terminal import Line, table
from ykreplay.eventstore.model.resources import format_amount, is_bytes, unit_of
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


def statistics_lines(statistics: Statistics, everything: bool = False, period: str | None = None) -> Iterator[Line]:
    every, by = statistics.groups, statistics.by
    ranked = sorted(every, key=lambda name: -(every[name]["mean_wait"] or 0) * every[name]["pods"])
    groups = {name: every[name] for name in (ranked if everything else ranked[:_MAX_ROWS])}
    yield [(f"By {by}", "bold"), f", {span_in_words(statistics)}"]
    if not groups:
        yield f"No pod with a known {by} arrives or runs in this range."
    tables = [
        _waits(groups, by),
        _reasons(groups),
        *_usage(statistics, groups),
        _resource_hours(statistics, everything),
    ]
    if period:
        tables.append(_trend(statistics, groups, period))
    for rows in tables:
        if len(rows) > 1:
            yield from ["", *table(rows)]
    notes = statistics.notes()
    if len(groups) < len(every):
        notes.insert(0, f"{len(every) - len(groups):,} more are left out of each table; --all shows them.")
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
    rows = [[name, *(percent(own[r]) if r in own else None for r in reasons)] for name, own in shares.items()]
    return [["waited for", *reasons], *rows]


def _usage(statistics: Statistics, groups: Groups) -> Iterator[list[list[Any]]]:
    for index, resource in enumerate(_resources(statistics)):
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


def _hours_heading(resource: str) -> str:
    return f"{resource} Gi-hours" if is_bytes(resource) else f"{unit_of(resource)}-hours"


def _hours(resource: str, hours: float) -> str:
    if resource == "vcore":
        hours /= 1000
    elif is_bytes(resource):
        hours /= 2**30
    return f"{hours:,.0f}" if hours >= 100 else f"{round(hours, 4):.3g}"


def _resources(statistics: Statistics) -> list[str]:
    return [name for name in statistics.tables.resources if name != "pods"]


def _resource_hours(statistics: Statistics, everything: bool) -> list[list[Any]]:
    """The groups that held most come first, each with its share of what all of them held."""
    resources = _resources(statistics)
    hours = {
        name: [figures["usage"].get(resource, {}).get("hours", 0) for resource in resources]
        for name, figures in statistics.groups.items()
    }
    totals = [sum(column) for column in zip(*hours.values(), strict=True)]
    ranked = sorted((name for name in hours if any(hours[name])), key=hours.__getitem__, reverse=True)
    rows: list[list[Any]] = [["held", *map(_hours_heading, resources)]]
    for name in ranked if everything else ranked[:_MAX_ROWS]:
        cells = zip(resources, hours[name], totals, strict=True)
        rows.append(
            [name, *(f"{_hours(kind, own)} ({percent(own / whole)})" if own else None for kind, own, whole in cells)]
        )
    if len(rows) > 2:
        rows.append(["all", *map(_hours, resources, totals)])
    return rows


def _trend(statistics: Statistics, groups: Groups, every: str) -> list[list[Any]]:
    resources, by = _resources(statistics), statistics.by
    shown = [row for row in statistics.trend(every) if row[by] in groups]
    top = max((row["mean_wait"] or 0 for row in shown), default=0) or 1
    heading = [by, f"{every} (UTC)", "pods", "mean wait", "", "p95", "mostly for", *map(_hours_heading, resources)]
    rows: list[list[Any]] = [heading]
    for row in shown:
        spent = {reason: row[f"wait_seconds_{reason}"] for reason in REASONS}
        rows.append(
            [
                row[by],
                row["start"].strftime("%Y-%m-%d %H:00" if every == "hour" else "%Y-%m-%d"),
                f"{row['pods']:,}",
                seconds(row["mean_wait"]),
                bar((row["mean_wait"] or 0) / top),
                seconds(row["p95_wait"]),
                max(spent, key=spent.__getitem__) if any(spent.values()) else None,
                *(_hours(resource, row[f"{resource}_hours"]) for resource in resources),
            ]
        )
    return rows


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
