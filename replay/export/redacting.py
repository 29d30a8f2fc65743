"""The same incident under pseudonyms, diagnosed afresh so that no sentence can carry a real name."""

from ykreplay.eventstore.redaction.log import LONG_INCIDENT, RedactedLog
from ykreplay.eventstore.redaction.pseudonyms import Pseudonyms
from ykreplay.eventstore.store.derived import TransientStore
from ykreplay.eventstore.store.versions import code_version
from ykreplay.eventstore.timeline.ordered_events import OrderedEvents
from ykreplay.replay.export.masked_store import MaskedStore
from ykreplay.replay.incident import Incident


def is_long(incident: Incident) -> bool:
    """Whether folding its masked events would take longer than most commands do."""
    return len(incident) > LONG_INCIDENT


def redacted(incident: Incident, keeps_histories: bool = True) -> tuple[Incident, dict[str, str]]:
    """With the mapping from each real name to its pseudonym. It shares the original's database."""
    masked, _, names = redacted_pair(incident, None, keeps_histories)
    return masked, names.mapping


def redacted_pair(
    first: Incident, second: Incident | None, keeps_histories: bool = True
) -> tuple[Incident, Incident | None, Pseudonyms]:
    """One incident or two, in which a name that both have gets the same pseudonym."""

    def opened(log: RedactedLog, original: Incident) -> Incident:
        if is_long(original):
            store: TransientStore = MaskedStore(log, original.store, keeps_histories)
        else:
            store = TransientStore(log, code_version(), keeps_histories)
        return Incident(log, store, original.ordered.timeline.scheduler)

    log = RedactedLog(first.ordered.log)
    other = None if second is None else opened(RedactedLog(second.ordered.log, beside=log), second)
    return opened(log, first), other, log.names


def redacted_events(incident: Incident) -> tuple[OrderedEvents, dict[str, str]]:
    """Events hold no sentence of ours, so they need no diagnosis."""
    log = RedactedLog(incident.ordered.log)
    return incident.ordered.read_from(log), log.names.mapping


def same_findings(original: Incident, masked: Incident) -> bool:
    def outline(incident: Incident) -> list[tuple[str, str, int, int]]:
        return [(found.rule, found.severity, found.count, found.first.seq) for found in incident.findings]

    return outline(original) == outline(masked)
