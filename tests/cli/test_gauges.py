import pytest

from ykreplay.cli.render.gauges import percent


@pytest.mark.parametrize(("share", "text"), [(0, "0%"), (1e-9, "<1%"), (0.005, "<1%"), (0.0051, "1%"), (1, "100%")])
def test_a_small_share_is_not_printed_as_nothing(share, text):
    assert percent(share) == text
