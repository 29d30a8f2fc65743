"""Which of the given configurations can be taken for the scheduler's. No log says, as none has its checksum."""

from collections.abc import Iterator

from ykreplay.eventstore.model.configuration import Configuration
from ykreplay.eventstore.model.queue_tree import settings_of
from ykreplay.eventstore.model.releases import RELEASES
from ykreplay.fsm.state import GivenConfiguration, State, latest
from ykreplay.replay.scheduling.preflight.placement import exists
from ykreplay.replay.scheduling.preflight.validation import refusals

_REMEMBERED = 16
# The rules ask once a second. Each entry holds its configuration, so that no other can take its id.
_verdicts: dict[tuple[int, str], tuple[Configuration, bool]] = {}


def likeliest_release(state: State) -> str:
    return (state.releases or RELEASES)[-1]


def is_accepted(configuration: Configuration, release: str) -> bool:
    key = id(configuration), release
    if key not in _verdicts:
        if len(_verdicts) >= _REMEMBERED:
            _verdicts.clear()
        _verdicts[key] = configuration, configuration.served or not refusals(configuration, release)
    return _verdicts[key][1]


def served(state: State) -> GivenConfiguration | None:
    """The scheduler's own, unless it has loaded another since."""
    found = [given for given in state.given.configurations if given.configuration.served]
    own = state.given.dumped or (found[-1] if found else None)
    return own if own and own.at.seq > latest(state.configured_at).seq else None


def assumed(state: State) -> GivenConfiguration | None:
    """The last that was given and that nothing speaks against."""
    if not state.given.configurations:
        return None
    release, own = likeliest_release(state), served(state)
    for given in reversed(state.given.configurations):
        configuration = given.configuration
        if configuration.unread:
            continue
        if given.at.seq > latest(state.configured_at).seq and is_accepted(configuration, release):
            differs = own is not None and any(differences(configuration, own.configuration))
            if not differs and not any(unlisted(state, configuration)):
                return given
    return None


def differences(one: Configuration, other: Configuration) -> Iterator[str]:
    """The queues whose settings differ. A comment or a space changes the checksum, and none of these."""
    if one is other or (one.checksum and one.checksum == other.checksum):
        return
    mine, theirs = one.partition, other.partition
    for path in dict.fromkeys(path for partition in (mine, theirs) for path, _ in partition.walk()):
        if exists(mine, path) != exists(theirs, path) or settings_of(mine, path) != settings_of(theirs, path):
            yield path


def unlisted(state: State, configuration: Configuration) -> Iterator[str]:
    """The queues that the scheduler says are configured, and that this configuration does not have."""
    configured = [queue.path for queue in state.queues.values() if queue.configured_at and queue.status == "Active"]
    paths = {path for path, _ in configuration.partition.walk()} if configured else set()
    return (path for path in configured if path not in paths)
