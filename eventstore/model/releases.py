"""The YuniKorn releases whose source was read, what each changed, and where any other version falls among them."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

RELEASES = ("1.3.0", "1.4.0", "1.5.0", "1.5.1", "1.5.2", "1.6.0", "1.6.1", "1.6.2", "1.6.3", "1.7.0", "1.8.0", "1.9.0")
OLDEST, NEWEST = RELEASES[0], RELEASES[-1]
EARLIEST = "0.0.0"  # the start of a range that reaches back past the oldest
OR_EARLIER = " or earlier"


class Span(NamedTuple):
    """The releases that behave in some way. An end that is left out moves with RELEASES."""

    since: str = OLDEST
    until: str = NEWEST

    def covers(self, release: str | None) -> bool:
        """A build that does not say what it is counts as the newest, and one outside RELEASES as the closest."""
        return number(self.since) <= _closest(release) <= number(self.until)

    def holds(self, releases: Sequence[str]) -> bool | None:
        """Whether it is so in all of these releases or in none; None if they differ. No releases stands for any."""
        answers = {self.covers(release) for release in releases or RELEASES}
        return answers.pop() if len(answers) == 1 else None


# What is written
LOGGER_COLUMN = Span(since="1.4.0")
CAPITALISED_DUMP = Span(until="1.3.0")
MISPRINTED_SHIM_TRIGGERS = Span("1.5.0", "1.5.2")
NODE_LEDGER_LINES = Span(since="1.6.1")

# The core
STATE_AWARE_SORTING = Span(until="1.5.2")
USER_LIMITS = Span(since="1.4.0")
PREEMPTION_SWITCH = Span(since="1.4.0")
NODES_REFUSE_RECOVERED_PODS = Span(until="1.5.2")  # those that no longer fit
BACK_OFF = Span(since="1.8.0")
QUOTA_PREEMPTION = Span(since="1.8.0")
FIRST_QUOTA_DELAY_NAME = Span("1.8.0", "1.8.0")  # `preemption.quota.delay`, later `quota.preemption.delay`

# The shim
RECOVERY_BEFORE_SCHEDULING = Span(until="1.4.0")
GENERATED_APPLICATION_IDS = Span(since="1.4.0")  # except in plugin mode
PLUGIN_MODE = Span(until="1.8.0")
UNIQUE_APPLICATION_SUFFIX = Span(since="1.5.0")
APPLICATION_LABEL_FIRST = Span(since="1.6.0")
FOREIGN_ALLOCATIONS = Span(since="1.7.0")  # each foreign pod is told to the core, an adopted one too

# A pod's size
BEST_EFFORT_IS_FREE = Span(until="1.4.0")
SIZE_FROM_ALLOCATED = Span("1.5.0", "1.6.3")
SIZE_FROM_STATUS = Span(since="1.7.0")
SIDECARS = Span(since="1.6.0")
SIDECARS_PEAK_TWICE = Span("1.6.0", "1.8.0")
POD_LEVEL_REQUESTS = Span(since="1.7.0")

Version = tuple[int, int, int]

_VERSION = re.compile(r"v?(\d{1,3})\.(\d{1,3})(?:\.(\d{1,3}))?(?!\d)")


def version(release: str | None) -> Version | None:
    """The number at the start of whatever the build called itself."""
    match = _VERSION.match(release or "")
    return (int(match[1]), int(match[2]), int(match[3] or 0)) if match else None


@lru_cache(maxsize=256)
def number(release: str) -> Version:
    return version(release) or (0, 0, 0)


def between(since: str, until: str) -> list[str]:
    return [release for release in RELEASES if number(since) <= number(release) <= number(until)]


@lru_cache(maxsize=256)
def _closest(release: str | None) -> Version:
    return number(nearest(release)[-1] if release and version(release) else NEWEST)


def nearest(release: str) -> list[str]:
    """The known releases that may behave as this one does: itself, or its neighbours in the same series."""
    wanted = number(release)
    series = [known for known in RELEASES if number(known)[:2] == wanted[:2]]
    if not series:
        return [OLDEST if wanted < number(OLDEST) else NEWEST]
    return [known for known in series if number(known) == wanted] or series


def label(since: str, until: str) -> str:
    return until + OR_EARLIER if since == EARLIEST else since if since == until else f"{since} to {until}"


def is_supported(release: str) -> bool:
    return not release.endswith(OR_EARLIER) and number(OLDEST)[:2] <= number(release)[:2] <= number(NEWEST)[:2]
