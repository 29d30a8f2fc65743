"""What follows from the mistakes in Helm values and in YuniKorn's ConfigMaps."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ykreplay.eventstore.model.configuration import SettingFlaw
from ykreplay.eventstore.model.releases import CHART_PASSES_ON_MEMORY_LIMIT, RELEASES, nearest
from ykreplay.fsm.state import GivenSettings
from ykreplay.replay.scheduling.preflight.problems import Problem, quoted

_NO_START = ", so the scheduler stops as it starts"
_NOT_REACHED = ", so these queues never reach the scheduler"
# For each flaw: the fact, its sequel and the remedy.
_FATAL = {
    "duration": ("{setting} is {written}, which is no duration", _NO_START, "Write it with a unit, like 500ms or 10m."),
    "number": ("{setting} is {written}, which is no whole number of 32 bits", _NO_START, "Write only digits."),
    "boolean": ("{setting} is {written}, which is neither true nor false", _NO_START, 'Write "true" or "false".'),
    "go-memory-limit": (
        "{setting} is {written}, which Go cannot read as GOMEMLIMIT",
        ", so that container dies as it starts",
        "Write a whole number with MiB or GiB, like 1536MiB or 5GiB.",
    ),
    "request-over-limit": (
        "the scheduler's request for {setting} is {written} and its limit {meant}",
        ", so Kubernetes refuses the Deployment",
        "Set both; the chart has its own value for the one that is left out.",
    ),
    "queues-not-text": (
        "{setting} is a map",
        ", where the scheduler needs the queue configuration as a string",
        "Put `|` after the colon.",
    ),
}
_IDLE = {
    "unread-queues": (
        "YuniKorn's Helm chart does not read {setting}",
        _NOT_REACHED,
        "Put them under yunikornDefaults, as `queues.yaml: |`.",
    ),
    "overridden-queues": (
        "the chart ignores `configuration` when yunikornDefaults has a queues.yaml",
        _NOT_REACHED,
        "Keep only the one in yunikornDefaults.",
    ),
    "queues-key": (
        "the scheduler takes its queues from the key {meant}, and not from {setting}",
        "",
        "Rename the key, unless the other ConfigMap sets service.policyGroup to match it.",
    ),
    "config-map-name": (
        "the scheduler reads only the ConfigMaps yunikorn-configs and yunikorn-defaults, and not {written}",
        _NOT_REACHED,
        "Name it yunikorn-configs, in the scheduler's namespace.",
    ),
    "unread-setting": (
        "YuniKorn's Helm chart does not pass on {setting}",
        ", so the default applies",
        "Put it right under yunikornDefaults, as the one key {meant}.",
    ),
    "misspelt-setting": ("YuniKorn has no setting {setting}", ", so the default applies", "Write {meant}."),
    "unquoted-number": (
        "{setting} is {written} without quotes",
        ", which Helm may print with an exponent; the scheduler then stops as it starts",
        "Put the number in quotes.",
    ),
}


def fatal_settings(settings: GivenSettings, releases: Sequence[str]) -> Iterator[Problem]:
    """Those with which YuniKorn does not start. The chart's own version comes before the scheduler's."""
    possible = nearest(settings.chart) if settings.chart else releases or RELEASES
    passing_on = tuple(filter(CHART_PASSES_ON_MEMORY_LIMIT.covers, possible))
    for flaw in settings.flaws:
        if flaw.problem not in _FATAL:
            continue
        problem = _problem(flaw, *_FATAL[flaw.problem])
        if flaw.problem != "go-memory-limit" or len(passing_on) == len(possible):
            yield problem
        elif passing_on:
            yield replace(problem, releases=passing_on)


def idle_settings(settings: GivenSettings) -> list[Problem]:
    """Those that are accepted, and do not do what they say."""
    return [_problem(flaw, *_IDLE[flaw.problem]) for flaw in settings.flaws if flaw.problem in _IDLE]


def _problem(flaw: SettingFlaw, fact: str, sequel: str, remedy: str) -> Problem:
    words = {"setting": quoted(flaw.setting), "written": quoted(flaw.written), "meant": quoted(flaw.meant)}
    return Problem(flaw.line, fact.format(**words), remedy.format(**words), sequel=sequel)
