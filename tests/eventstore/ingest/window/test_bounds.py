from datetime import UTC, datetime, timedelta

import pytest

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.ingest.window.bounds import Bounds
from ykreplay.eventstore.model.times import TimeSpan, format_time, parse_time

NIGHT = TimeSpan(parse_time("2026-12-24T18:00:00Z"), parse_time("2026-12-25T12:00:00.250999Z"))
DAYS = TimeSpan(parse_time("2026-12-22T18:00:00Z"), NIGHT.latest_ns)


@pytest.mark.parametrize(
    ("given", "evidence", "expected"),
    [
        ("2026-12-25T09:30:00+05:30", NIGHT, "2026-12-25T04:00:00.000Z"),
        ("2026-12-25", NIGHT, "2026-12-25T00:00:00.000Z"),
        ("1h30m", NIGHT, "2026-12-25T10:30:00.250Z"),
        ("09:00", NIGHT, "2026-12-25T09:00:00.000Z"),
        ("23:00:01.5", NIGHT, "2026-12-24T23:00:01.500Z"),
        ("09:00+01:00", NIGHT, "2026-12-25T08:00:00.000Z"),
        ("13:00", NIGHT, "2026-12-25T13:00:00.000Z"),
        ("17:00", NIGHT, "2026-12-24T17:00:00.000Z"),
        ("13:00", DAYS, "2026-12-24T13:00:00.000Z"),
        ("99999d", NIGHT, None),
        (timedelta(minutes=15), NIGHT, "2026-12-25T11:45:00.250Z"),
        (datetime(2026, 12, 25, 3, tzinfo=UTC), NIGHT, "2026-12-25T03:00:00.000Z"),
    ],
)
def test_each_way_to_give_a_time(given, evidence, expected):
    assert format_time(Bounds.of(given, None).times(evidence)[0]) == expected


@pytest.mark.parametrize(
    ("since", "until", "expected"),
    [
        ("23:00", "01:00", ["2026-12-24T23:00:00.000Z", "2026-12-25T01:00:00.000Z"]),
        ("11:00", "13:00", ["2026-12-25T11:00:00.000Z", "2026-12-25T13:00:00.000Z"]),
        ("13:00", "14:00", ["2026-12-24T13:00:00.000Z", "2026-12-24T14:00:00.000Z"]),
    ],
)
def test_two_times_of_day_are_one_stretch(since, until, expected):
    assert list(map(format_time, Bounds(since, until).times(DAYS))) == expected


@pytest.mark.parametrize("text", ["", "yesterday", "15", "-5m", "25:00", "2026-13-01", "0001-01-01", "9" * 400 + "d"])
def test_anything_else_is_refused(text):
    with pytest.raises(UsageError, match="--until takes a time"):
        Bounds(None, text)


def test_ends_in_the_wrong_order_are_refused():
    with pytest.raises(UsageError, match="later than --until"):
        Bounds("5m", "10m").times(NIGHT)
