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
_WAITS = ("mean_wait", "median_wait", "p95_wait", "longest_wait")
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
    groups = {name: every[name] for name in ranked[: None if everything else _MAX_ROWS]}
    yield [(f"By {by}", "bold"), f", {span_in_words(statistics)}"]
    if not groups:
        yield f"No pod with a known {by} arrives or runs in this range."
    for rows in (_waits(groups, by), _reasons(groups, by), *_usage(statistics, groups)):
        yield from ["", *table(rows)] if len(rows) > 1 else []
    more = [f"{len(every) - len(groups):,} more with less waiting; --all shows them."] * (len(groups) < len(every))
    notes = more + statistics.notes()
    yield from ["", *notes] if notes else []


def _waits(groups: Groups, by: str) -> list[list[Any]]:
    counts = [key for key in ("never_started", "preempted", "gang_timeouts") if any(f[key] for f in groups.values())]
    top = max((figures["mean_wait"] or 0 for figures in groups.values()), default=0) or 1
    heading = [
        by,
        "pods",
        "mean wait",
        "",
        "median",
        "p95",
        "longest",
        "application",
        *(c.replace("_", " ") for c in counts),
    ]
    return [heading] + [
        [
            name, f"{figures['pods']:,}", seconds(figures["mean_wait"]), bar((figures["mean_wait"] or 0) / top),
            *(seconds(figures[key]) for key in (*_WAITS[1:], "mean_application_seconds")),
            *(f"{figures[key]:,}" for key in counts),
        ]
        for name, figures in groups.items()
    ]  # fmt: skip


def _reasons(groups: Groups, by: str) -> list[list[Any]]:
    spent = {name: figures["wait_seconds"] for name, figures in groups.items() if figures["wait_seconds"]}
    shares = {name: {key: time / sum(own.values()) for key, time in own.items()} for name, own in spent.items()}
    reasons = [reason for reason in REASONS if any(own.get(reason, 0) >= 0.005 for own in shares.values())]
    rows = [[name, *(f"{own[r]:.0%}" if r in own else None for r in reasons)] for name, own in shares.items()]
    return [["waited for", *reasons], *rows]


def _usage(statistics: Statistics, groups: Groups) -> Iterator[list[list[Any]]]:
    for index, resource in enumerate(name for name in statistics.books.resources if name != "pods"):
        used = {name: figures["usage"][resource] for name, figures in groups.items() if resource in figures["usage"]}
        keys = [key for key in _USAGE if any(own[key] for own in used.values())]
        limited = not index and any(groups[name]["seconds_at_limit"] is not None for name in used)
        titles = [key.replace("mean_", "") for key in keys]
        rows: list[list[Any]] = [[unit_of(resource), *titles, *["at a limit"] * limited, "over time"]]
        largest = round(max((own["peak"] for own in used.values()), default=0))
        for name, own in used.items():
            picture = sparkline(statistics.peaks(name, resource), max(own["peak"], own["maximum"] or 0))
            at_limit = [seconds(groups[name]["seconds_at_limit"])] * limited
            rows.append([name, *(_amount(resource, own[key], largest) for key in keys), *at_limit, f"|{picture}|"])
        yield rows


def _amount(resource: str, amount: float | None, like: int) -> str | None:
    if amount is None:
        return None
    if resource == "vcore" or amount < 1000:
        return f"{round(amount / (1000 if resource == 'vcore' else 1), 2):g}"
    return format_amount(resource, round(amount), like)


def statistics_rows(statistics: Statistics) -> tuple[list[str], list[list[Any]]]:
    groups, resources = statistics.groups, statistics.books.resources
    plain = [key for key in next(iter(groups.values()), ()) if key not in ("wait_seconds", "usage")]
    columns = [statistics.by, *plain, *(f"wait_seconds_{reason}" for reason in REASONS)]
    return columns + [f"{resource}_{key}" for resource in resources for key in _USAGE], [
        [
            name, *map(figures.get, plain), *(figures["wait_seconds"].get(reason, 0) for reason in REASONS),
            *(figures["usage"].get(resource, {}).get(key) for resource in resources for key in _USAGE),
        ]
        for name, figures in groups.items()
    ]  # fmt: skip


def contrast_lines(contrast: Contrast, names: tuple[str, str], everything: bool = False) -> Iterator[Line]:
    yield from table(
        [["A", names[0], span_in_words(contrast.a)], ["B", names[1], span_in_words(contrast.b)]], heading=False
    )
    shown = contrast.differences[: None if everything else _MAX_DIFFERENCES]
    yield from ["", *(difference.text for difference in shown)] if shown else ["", "No difference worth naming."]
    if len(shown) < len(contrast.differences):
        yield f"{len(contrast.differences) - len(shown):,} smaller differences; --all shows them."
    groups = sorted(contrast.groups.items(), key=lambda item: -item[1]["a"]["pods"] - item[1]["b"]["pods"])
    rows: list[list[Any]] = [
        [name, " -> ".join(f"{side['pods']:,}" for side in sides.values())]
        + [
            " -> ".join(seconds(side[key]) or "-" for side in sides.values())
            for key in ("mean_wait", "p95_wait", "mean_application_seconds")
        ]
        for name, sides in groups[: None if everything else _MAX_ROWS]
    ]
    yield from ["", *table([[contrast.a.by, "pods", "mean wait", "p95", "application"], *rows])] if rows else []
    yield from [f"and {len(groups) - len(rows):,} more"] * (len(rows) < len(groups))
    if found := contrast.divergence:
        yield from ["", found.text, "In A:", *chain(found.a), "In B:", *chain(found.b)]
    yield from ["", *contrast.notes] if contrast.notes else []
