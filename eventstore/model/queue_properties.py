"""What the scheduler makes of a queue's `properties`."""

from contextlib import suppress
from typing import Any

from ykreplay.eventstore.model import releases
from ykreplay.eventstore.model.observations import QueueSettings
from ykreplay.eventstore.model.times import parse_duration

SORT_POLICY = "application.sort.policy"

_DURATION = r"0|(?:\d+(?:\.\d+)?(?:ns|us|µs|ms|s|m|h))+", "a duration with its unit, such as `30s`"
# Each property, with the values that the core can read as a pattern and in words.
PROPERTY_VALUES = {
    SORT_POLICY: ("fifo|fair|stateaware", "`fifo` or `fair`, in lower case"),
    "application.sort.priority": ("(?i:enabled|disabled)", "`enabled` or `disabled`"),
    "application.unschedasks.backoff": (r"\d{1,19}", "a whole number"),
    "application.unschedasks.backoff.delay": _DURATION,
    "priority.policy": ("(?i:default|fence)", "`default` or `fence`"),
    "priority.offset": (r"[-+]?\d{1,10}", "a whole number"),
    "preemption.policy": ("(?i:default|fence|disabled)", "`default`, `fence` or `disabled`"),
    "preemption.delay": _DURATION,
    "preemption.quota.delay": _DURATION,
    "quota.preemption.delay": _DURATION,
}


def from_properties(properties: dict[str, str], leaf: bool, release: str | None) -> QueueSettings:
    """The settings that these give, inherited ones included. A value that cannot be read leaves the default."""
    settings = QueueSettings()
    policy = properties.get(SORT_POLICY)
    if policy == "stateaware" and leaf and (not release or releases.STATE_AWARE_SORTING.covers(release)):
        settings.sort_policy, settings.one_at_a_time = "stateaware", True
    else:
        settings.sort_policy = "fair" if policy == "fair" or not leaf else "fifo"
    settings.sort_by_priority = properties.get("application.sort.priority", "").lower() != "disabled"
    settings.priority_offset = _integer(properties.get("priority.offset", ""))
    settings.priority_fence = properties.get("priority.policy", "").lower() == "fence"
    preemption: Any = properties.get("preemption.policy", "").lower()
    settings.preemption_policy = preemption if preemption in ("fence", "disabled") else "default"
    if leaf:
        settings.preemption_delay = _delay(properties.get("preemption.delay", "")) or settings.preemption_delay
    if releases.QUOTA_PREEMPTION.covers(release):
        settings.quota_preemption_delay = _delay(properties.get(quota_delay_name(release), ""))
    if releases.BACK_OFF.covers(release):
        backoff = "application.unschedasks.backoff"
        settings.backoff_asks = max(_integer(properties.get(backoff, "")), 0)
        settings.backoff_delay = _delay(properties.get(f"{backoff}.delay", "")) or settings.backoff_delay
        settings.backs_off = settings.backoff_asks > 0
    return settings


def quota_delay_name(release: str | None) -> str:
    return "preemption.quota.delay" if releases.FIRST_QUOTA_DELAY_NAME.covers(release) else "quota.preemption.delay"


def _integer(text: str) -> int:
    with suppress(ValueError):
        return int(text) if -(2**31) <= int(text) < 2**31 else 0
    return 0


def _delay(text: str) -> int:
    with suppress(ValueError):
        return 0 if "d" in text else parse_duration(text)  # Go has no days
    return 0
