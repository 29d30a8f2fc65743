import pytest

from ykreplay.eventstore.model import releases
from ykreplay.eventstore.model.releases import NEWEST, RELEASES, Span


def test_the_releases_are_in_order_and_bound_every_behaviour():
    assert list(RELEASES) == sorted(set(RELEASES), key=releases.number)
    spans = [span for span in vars(releases).values() if isinstance(span, Span) and span.since != releases.EARLIEST]
    assert {end for span in (*spans, *releases.TELLING_WORDING.values()) for end in span} <= set(RELEASES)


@pytest.mark.parametrize(
    ("build", "acts_as"),
    [("v1.6.1-acme", "1.6.1"), ("1.5.9", "1.5.2"), ("0.12.2", "1.3.0"), ("99.0", NEWEST), ("latest", NEWEST)],
)
def test_any_build_behaves_as_one_release(build, acts_as):
    assert [release for release in RELEASES if Span(release, release).covers(build)] == [acts_as]


def test_a_behaviour_is_unknown_where_the_possible_releases_differ():
    possible = (["1.4.0", "1.5.2"], ["1.6.0"], ["1.5.2", "1.6.0"], [])
    assert list(map(releases.STATE_AWARE_SORTING.holds, possible)) == [True, False, None, None]


def test_a_range_that_reaches_back_past_the_oldest_is_not_supported():
    assert not releases.is_supported(releases.label(releases.EARLIEST, releases.OLDEST))
