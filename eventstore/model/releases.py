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

    def in_words(self) -> str:
        """Empty if it holds in every release."""
        if self.until == NEWEST:
            return "" if self.since == OLDEST else f"from {self.since}"
        return f"up to {self.until}" if self.since == OLDEST else f"{self.since} to {self.until}"


EVERY_RELEASE = Span()

# What is written
LOGGER_COLUMN = Span(since="1.4.0")
CAPITALISED_DUMP = Span(until="1.3.0")
MISPRINTED_SHIM_TRIGGERS = Span("1.5.0", "1.5.2")
NODE_LEDGER_LINES = Span(since="1.6.1")
FOREIGN_PODS_IN_NODE_CACHE = Span(until="1.4.0")  # the logger that writes of them
FOREIGN_PODS_IN_EXTERNAL_CACHE = Span("1.5.0", "1.6.3")
UNNAMED_TRANSITIONS = Span(EARLIEST, "1.2.0")  # a line does not say whose state has changed
NO_LOGGER_COLUMN = Span(EARLIEST, "1.3.0")
TASK_TRANSITION_LINES = Span(since="1.3.0")

# Text that only the logs of some releases have.
TELLING_WORDING = {
    '"uuid": ': Span(until="1.4.0"),
    "\trecovering scheduler states": Span(until="1.4.0"),
    "\tdelete pod\t": Span(until="1.4.0"),
    "\tcore.": LOGGER_COLUMN,
    "\tshim.": LOGGER_COLUMN,
    "\tinitializing scheduler state": Span(since="1.5.0"),
    "\tRegistering node\t": Span(since="1.5.0"),
    "allocationID=": Span("1.5.0", "1.5.2"),
    "\tStarting pod registration": Span(since="1.5.2"),
    '"numOfAsksToRelease"': Span(until="1.5.2"),
    "\tAdding occupied resources to node\t": Span("1.5.0", "1.6.3"),
    "\tprocessing allocation\t": Span(since="1.6.0"),
    "\tnode allocation processed\t": NODE_LEDGER_LINES,
    "\thandling new foreign allocation\t": Span("1.7.0", "1.7.0"),
    "\tadding new foreign allocation\t": Span(since="1.8.0"),
}

# The core
STARTING_STATE = Span(until="1.5.2")
NO_STARTING_STATE = Span(since="1.6.0")
STATE_AWARE_SORTING = Span(until="1.5.2")
SHARE_OF_MAXIMUM = Span(since="1.6.0")  # before, a queue without a guarantee was ranked by its bare amounts
AGE_FROM_CREATION = Span(since="1.7.0")  # an ask's age counts from its pod's creation, in whole seconds
TIMEOUT_FROM_CREATION = Span(since="1.5.0")  # a gang's timeout is shortened by the age of its first pod
USER_LIMITS = Span(since="1.4.0")
PREEMPTION_SWITCH = Span(since="1.4.0")
NODES_REFUSE_RECOVERED_PODS = Span(until="1.5.2")  # those that no longer fit
HALF_PLACED_GANG_CRASHES_RECOVERY = Span(until="1.5.0")
BACK_OFF = Span(since="1.8.0")
QUOTA_PREEMPTION = Span(since="1.8.0")
FENCE_AT_EXACT_MAXIMUM = Span("1.6.0", "1.8.0")  # preemption stays inside a queue that holds exactly its maximum
FENCE_OVER_MAXIMUM = Span(since="1.9.0")  # or inside one that the ask would push over it
FALLS_TO_DEFAULT_QUEUE = Span(since="1.5.2")  # before, the shim or the admission controller asked for one

# The queue configuration
FIRST_QUOTA_DELAY_NAME = Span("1.8.0", "1.8.0")  # `preemption.quota.delay`, later `quota.preemption.delay`
STATE_DUMP_FILE_PATH = Span(until="1.4.0")
MAX_APPLICATIONS_SET_ONCE = Span(until="1.5.2")  # as a queue is created, and not by a reload
REMOVED_LIMITS_STAY = Span(until="1.4.0")  # a reload cannot take a maximum or a guarantee away
USER_GROUP_RESOLVER = Span(since="1.8.0")
PARTITION_LIMITS_ARE_ROOTS = Span(since="1.5.0")
LIMITS_FIT_WHOLE_ANCESTRY = Span(since="1.5.0")  # before, only the nearest queue with limits, and never its `*`
TEMPLATE_MAX_APPLICATIONS = Span(since="1.5.0")
CREATED_QUEUES_INHERIT_SORTING = Span(until="1.4.0")  # without a child template
PARTIAL_GUARANTEES = Span(since="1.4.0")  # before, a guarantee had to name all that its children's did
PUNCTUATED_QUEUE_NAMES = Span(since="1.6.0")
PUNCTUATED_USER_NAMES = Span(since="1.6.0")
FIXED_RULE_LEAVES = Span(since="1.4.0")  # before, each queue that a fixed rule named had to be marked as a parent
FIXED_RULE_NAMES_CHECKED = Span(since="1.6.0")

# The Helm chart
CHART_PASSES_ON_MEMORY_LIMIT = Span("1.6.1", "1.8.0")  # `goMemoryLimit`; later a percentage comes first

# The shim
RECOVERY_BEFORE_SCHEDULING = Span(until="1.4.0")
CACHE_KEEPS_REMOVED_NODES = Span(until="1.4.0")  # an update of a pod that ran there brings one back
CORDON_IS_NOT_PASSED_ON = Span("1.5.0", "1.8.0")  # the core's node stays open
RECOVERY_CAN_REJECT = Span("1.5.0", "1.5.2")  # it places applications as if they were new
TASK_FAILS_BEFORE_PLACING = Span(since="1.5.1")
ASKS_RELEASED_APART = Span(until="1.5.2")
ASKS_RELEASED_AS_ALLOCATIONS = Span(since="1.6.0")
GENERATED_APPLICATION_IDS = Span(since="1.4.0")  # except in plugin mode
PLUGIN_MODE = Span(until="1.8.0")
UNIQUE_APPLICATION_SUFFIX = Span(since="1.5.0")
APPLICATION_LABEL_FIRST = Span(since="1.6.0")
QUEUE_LABEL_WITH_PREFIX = Span(since="1.6.0")  # before, the plain label `queue` won over the annotation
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
    if since == EARLIEST:
        return until + OR_EARLIER
    return since if since == until else f"{since} to {until}"


def is_supported(release: str) -> bool:
    return not release.endswith(OR_EARLIER) and number(OLDEST)[:2] <= number(release)[:2] <= number(NEWEST)[:2]
