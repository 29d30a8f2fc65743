"""What a rule can need to know, and which evidence tells it."""

from collections.abc import Collection, Iterable
from enum import StrEnum, auto
from typing import NamedTuple


class Fact(StrEnum):
    PROCESS = auto()  # how the process ends
    SHIM_STEPS = auto()
    CORE_BOOKS = auto()  # applications, asks and allocations
    POD_ENDS = auto()
    PLACEHOLDERS = auto()  # which pods are
    TOTALS = auto()  # the scheduler's own sums and counters
    LIMITS = auto()
    NODE_RULES = auto()  # selectors, labels and taints
    POD_EXISTS = auto()  # also one that the scheduler has given up on
    POD_SPECS = auto()  # tolerations, volume claims and gates
    CONFIGURATION = auto()  # as it is written
    MANIFESTS = auto()
    QUEUE_TREE = auto()  # with its placement rules


class FactSource(NamedTuple):
    words: str
    kinds: str  # of event; any of them shows that the source is there
    gives: set[Fact]


# Of two sources that give a fact, the earlier is asked for.
SOURCES = {
    "log": FactSource(
        "the scheduler's full log",
        "TaskMoved PodAdded RecoveryStarted",
        {Fact.PROCESS, Fact.SHIM_STEPS, Fact.CORE_BOOKS, Fact.POD_ENDS, Fact.PLACEHOLDERS},
    ),
    "configuration": FactSource("the queue configuration", "ConfigurationGiven", {Fact.CONFIGURATION, Fact.QUEUE_TREE}),
    "settings": FactSource("the scheduler's settings", "SettingsGiven", {Fact.CONFIGURATION}),
    "manifests": FactSource("the workload's manifest", "WorkloadsGiven", {Fact.MANIFESTS}),
    "dump": FactSource(
        "a state dump",
        "DumpTaken",
        {Fact.CORE_BOOKS, Fact.POD_ENDS, Fact.PLACEHOLDERS, Fact.TOTALS, Fact.LIMITS, Fact.NODE_RULES, Fact.POD_EXISTS}
        | {Fact.QUEUE_TREE},
    ),
    "pods": FactSource("a pod list", "PodsListed", {Fact.POD_EXISTS, Fact.POD_SPECS}),
    "records": FactSource("event records", "ApplicationMoved AskAdded Allocated", {Fact.CORE_BOOKS}),
    "crash": FactSource("a crash's output", "ProcessCrashed", {Fact.PROCESS}),
}

# No rule needs the last two, but they are what a paste most often lacks.
_WORDS = {key: source.words for key, source in SOURCES.items()} | {
    "previous-log": "the whole log of the container that died",
    "events": "the pod's events",
}

# What people write. It is checked if it is given, and no incident lacks it.
OF_FILES = frozenset({Fact.CONFIGURATION, Fact.MANIFESTS})


def has_only_files(given: Collection[str]) -> bool:
    """Whether there is nothing else."""
    return bool(given) and all(SOURCES[key].gives & OF_FILES for key in given)


def is_thin(given: Collection[str]) -> bool:
    """Whether most rules have nothing to work on."""
    return bool(lacking([Fact.CORE_BOOKS], given))


def sources_in(kinds: Collection[str]) -> list[str]:
    return [key for key, source in SOURCES.items() if any(kind in kinds for kind in source.kinds.split())]


def lacking(facts: Iterable[Fact], given: Collection[str]) -> list[Fact]:
    return [fact for fact in facts if not any(fact in SOURCES[key].gives for key in given)]


def sources_for(facts: Iterable[Fact], given: Collection[str]) -> list[str]:
    """What to fetch, which is never something that was given."""
    wanted: list[str] = []
    for fact in facts:
        if lacking([fact], [*given, *wanted]):
            wanted.append(next(key for key, source in SOURCES.items() if fact in source.gives))
    return wanted


def in_words(sources: Iterable[str]) -> str:
    return " and ".join(_WORDS[key] for key in sources)
