"""Configurations and manifests. They are only kept: nothing shows that the scheduler ever saw them."""

from ykreplay.eventstore.model import events as e
from ykreplay.fsm.handlers.registry import applies
from ykreplay.fsm.handlers.runs import name_release
from ykreplay.fsm.ledgers import Ledgers
from ykreplay.fsm.state import GivenConfiguration, GivenSettings, Mark


@applies(e.ConfigurationGiven)
def configuration_given(ledgers: Ledgers, event: e.ConfigurationGiven) -> None:
    name_release(ledgers.state, event.release, given=True)
    ledgers.state.given.configurations.append(GivenConfiguration(event.configuration, Mark(event.seq, 0)))


@applies(e.SettingsGiven)
def settings_given(ledgers: Ledgers, event: e.SettingsGiven) -> None:
    name_release(ledgers.state, event.release, given=True)
    ledgers.state.given.settings.append(GivenSettings(event.flaws, event.chart, Mark(event.seq, 0)))


@applies(e.WorkloadsGiven)
def workloads_given(ledgers: Ledgers, event: e.WorkloadsGiven) -> None:
    name_release(ledgers.state, event.release, given=True)
    ledgers.state.given.workloads += [(workload, Mark(event.seq, 0)) for workload in event.workloads]
