import pytest

from benchmarks.fake_scheduler import FakeScheduler
from support.recording import EMPTY_DUMP


@pytest.fixture
def scheduler():
    with FakeScheduler() as running:
        running.dump = EMPTY_DUMP
        yield running
