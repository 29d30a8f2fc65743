from textwrap import indent

import pytest

from support.written import queues_yaml
from ykreplay.eventstore.ingest.formats import queue_configuration
from ykreplay.eventstore.ingest.registry import FileContext
from ykreplay.eventstore.ingest.withholding import keep_listed
from ykreplay.eventstore.store.pieces import Tally
from ykreplay.fsm.fold import Fold
from ykreplay.fsm.state import State
from ykreplay.replay.scheduling.preflight import in_force
from ykreplay.replay.scheduling.preflight.settings import fatal_settings, idle_settings

QUEUES = queues_yaml("{name: a}")


def under(key, text):
    return f"{key}\n{indent(text, '  ')}"


def defaults(text):
    return under("yunikornDefaults:", f"{text}\n")


def config_map(data, name="yunikorn-configs"):
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n" + under("data:", f"{data}\n")


def flux(values, chart="yunikorn", version="1.7.0"):
    head = f"kind: HelmRelease\nspec:\n  chart:\n    spec:\n      chart: {chart}\n      version: {version}\n"
    return head + indent(under("values:", values), "  ")


def argo(values):
    source = "chart: yunikorn\nrepoURL: https://a:hunter2@b\ntargetRevision: 1.8.0\n"
    return "kind: Application\n" + under("spec:", under("source:", source + under("helm:", under("values: |", values))))


def folded(text):
    stored = keep_listed(text.encode()).decode()
    assert "hunter2" not in stored and queue_configuration.recognises(stored)
    events = [event for found in queue_configuration.read(FileContext(stored, Tally())) for event in found.tracks[0]]
    for seq, event in enumerate(events, 1):
        event.seq = seq
    return Fold(State()).apply_all(events)


def problems(state):
    return [one for given in state.given.settings for one in (*fatal_settings(given, ()), *idle_settings(given))]


@pytest.mark.parametrize(
    "wrap", [str, flux, argo, lambda values: under("yunikorn:", values), "Ours:\n\n{}\nWhy?".format]
)
@pytest.mark.parametrize(
    ("values", "says", "in_use"),
    [
        (defaults(under("queues.yaml: |", QUEUES)), None, True),
        (under("configuration: |", QUEUES), None, True),
        (defaults("service.policyGroup: own\n" + under("own.yaml: |", QUEUES)), None, True),
        (under("queues.yaml: |", QUEUES), "does not read `queues.yaml`", False),
        (under("config:", under("queues:", QUEUES)), "does not read `config.queues`", False),
        (defaults(under("queue.yaml: |", QUEUES)), "and not from `queue.yaml`", False),
        (
            defaults(under("queues.yaml: |", QUEUES)) + under("configuration: |", QUEUES),
            "ignores `configuration`",
            None,
        ),
        (defaults(under("queues.yaml:", QUEUES)), "is a map", None),
        (defaults("service.schedulingInterval: 2"), "no duration", False),
        (defaults("service.schedulingInterval: 1m30s\nservice.disableGangScheduling: yes"), None, False),
        (defaults("service.eventChannelCapacity: 2000000"), "without quotes", False),
        (defaults("service.eventChannelCapacity: '2000000'\nlog.core.level: WARN"), None, False),
        (defaults("service.schedulingInterva: 2s"), "no setting", False),
        (defaults("kubernetes:\n  qps: 50"), "does not pass on `yunikornDefaults.kubernetes.qps`", False),
        ("web:\n  goMemoryLimit: 1.5GiB\n", "GOMEMLIMIT", False),
        ("goMemoryLimit: 900MiB\n", None, False),
        ("resources:\n  limits: {memory: 512Mi}\n", "is `1Gi` and its limit `512Mi`", False),
        ("resources:\n  requests: null\n  limits: {memory: 512Mi}\n", None, False),
    ],
)
def test_values_are_held_against_the_chart_wherever_they_stand(wrap, values, says, in_use):
    state = folded(wrap(f"embedAdmissionController: true\ntoken: hunter2\n{values}"))
    assert [says in problem.text for problem in problems(state)] == ([True] if says else [])
    assert in_use in (None, in_force.assumed(state) is not None)


@pytest.mark.parametrize(
    ("text", "releases"),
    [
        (flux("goMemoryLimit: 2G\n"), [()]),
        (flux("goMemoryLimit: 2G\n", version="1.5.2"), []),
        (flux("goMemoryLimit: 2G\n", chart="another"), []),
        ("goMemoryLimit: 2G\n", [("1.6.1", "1.6.2", "1.6.3", "1.7.0", "1.8.0")]),
    ],
)
def test_only_some_charts_pass_on_the_memory_limit(text, releases):
    assert [problem.releases for problem in problems(folded(text))] == releases


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        (config_map("kubernetes.qps: '1k'"), 6, "no whole number"),
        (config_map("service.enableConfigHotRefresh: 'yes'"), 6, "neither true nor false"),
        (config_map(under("queues.yaml: |", QUEUES), name="yunikorn-config"), 4, "not `yunikorn-config`"),
    ],
)
def test_a_config_map_is_held_against_the_shim(text, line, says):
    assert [(problem.line, says in problem.text) for problem in problems(folded(text))] == [(line, True)]
