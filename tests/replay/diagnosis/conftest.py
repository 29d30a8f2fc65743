import pytest

from support.scenario import Scenario


@pytest.fixture
def s():
    scenario = Scenario()
    scenario.application()
    scenario.run("first")
    return scenario
