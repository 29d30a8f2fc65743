"""Prints figures as Markdown tables."""

from collections.abc import Iterable

Column = dict[str, str]  # figures, by the label of their row
Times = dict[str, float]  # seconds, by the label of their row


def format_seconds(seconds: float) -> str:
    if seconds < 0.2:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 10:
        return f"{seconds:.2f} s"
    return f"{seconds:.1f} s"


def format_times(times: Times) -> Column:
    return {label: format_seconds(seconds) for label, seconds in times.items()}


def format_growth(times: Times, smaller: Times) -> Column:
    """Each time with its factor over that of a smaller input."""
    return {label: f"{format_seconds(seconds)} ({seconds / smaller[label]:.1f} x)" for label, seconds in times.items()}


def print_table(columns: dict[str, Column]) -> None:
    labels = dict.fromkeys(label for column in columns.values() for label in column)
    print("|", _row(columns))
    print("|---" * (len(columns) + 1) + "|")
    for label in labels:
        figures = [column.get(label, "") for column in columns.values()]
        print(_row([label, *figures]))
    print(flush=True)


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
