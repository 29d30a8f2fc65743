"""Helm values and ConfigMaps, held against what YuniKorn's chart and its shim read of them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, Literal

from ykreplay.eventstore.ingest.lined_yaml import WRITTEN_BYTES, Lined, NotYaml, line_of, load_documents, load_string
from ykreplay.eventstore.ingest.pasted_yaml import blocks, unquoted
from ykreplay.eventstore.model.configuration import SettingFlaw
from ykreplay.eventstore.model.releases import version
from ykreplay.eventstore.model.resources import parse_quantity

# A key by which the chart's values are known. The first also covers its misspellings.
VALUES_KEY = (
    r"(?i:yunikorn[_-]?defaults?)|embedAdmissionController|enableSchedulerPlugin|enableWebService|goMemoryLimit"
)
# Where Flux, Argo CD, k3s and Kustomize keep a chart's values.
VALUES_HOLDERS = ("values", "valuesObject", "valuesContent", "valuesInline")

_CONFIG_MAPS = ("yunikorn-configs", "yunikorn-defaults")
_VALUES_SIGN = re.compile(rf'^[> \t]*(?:{VALUES_KEY}):|"yunikornDefaults":', re.M)
_OBJECT_SIGN = re.compile(r'\bchart"?: *"?yunikorn\b|\bname"?: *"?yunikorn-(?:configs|defaults)\b')
_KIND = re.compile(r'\bkind"?: *"?(?:ConfigMap|Helm\w+|Application\w*)\b')
_Type = Literal["duration", "number", "boolean"]
_VALID: dict[_Type, str] = {
    "duration": r"[-+]?(?:0|(?:(?:\d+\.?\d*|\.\d+)(?:ns|us|µs|ms|s|m|h))+)",
    "number": r"[-+]?\d{1,10}",
    "boolean": r"[10tTfF]|true|True|TRUE|false|False|FALSE",
}
# The shim stops at a value that is not of its type.
_TYPES: dict[str, _Type] = {
    "service.schedulingInterval": "duration",
    "service.volumeBindTimeout": "duration",
    "service.dispatchTimeout": "duration",
    "service.eventChannelCapacity": "number",
    "kubernetes.qps": "number",
    "kubernetes.burst": "number",
    "service.disableGangScheduling": "boolean",
    "service.enableConfigHotRefresh": "boolean",
    "admissionController.filtering.generateUniqueAppId": "boolean",
}
_KNOWN = (
    *_TYPES,
    *(f"service.{name}" for name in ("clusterId", "policyGroup", "placeholderImage", "nodeInstanceTypeNodeLabelKey")),
    *(f"admissionController.filtering.{name}Namespaces" for name in ("process", "bypass", "label", "noLabel")),
    *(f"event.{name}" for name in ("trackingEnabled", "requestCapacity", "ringBufferCapacity")),
    "health.checkInterval",
    "log.level",
)
_YAML_BOOLEAN = re.compile(r"(?i)y|n|yes|no|on|off")  # without quotes, Helm makes true or false of these
_LEAST_WITH_EXPONENT = 1_000_000  # Helm reads a number as a float, and prints this one as 1e+06
_MEMORY_LIMITS = ("goMemoryLimit", "web.goMemoryLimit", "admissionController.goMemoryLimit")
_GO_MEMORY_LIMIT = re.compile(r"|off|\d+(?:B|[KMGT]iB)?")
_DEFAULT_RESOURCES = {"requests": {"cpu": "200m", "memory": "1Gi"}, "limits": {"cpu": "4", "memory": "2Gi"}}


@dataclass
class SettingsReview:
    flaws: list[SettingFlaw] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)  # all that the values and ConfigMaps take
    unread: list[range] = field(default_factory=list)  # the lines of queue configurations that nothing reads
    chart: str | None = None

    def add_unread(self, holder: Lined, key: str, flaw: SettingFlaw) -> None:
        later = [line for line in holder.lines.values() if line > holder.lines[key]]
        self.unread.append(range(holder.lines[key], min(later, default=holder.end + 1)))
        self.flaws.append(flaw)


def has_settings(text: str) -> bool:
    if len(text) > WRITTEN_BYTES:
        return False
    return bool(_VALUES_SIGN.search(text) or (_OBJECT_SIGN.search(text) and _KIND.search(text)))


def find_settings(text: str) -> SettingsReview:
    text, settings = unquoted(text), SettingsReview()
    try:
        documents = load_documents(text, "the settings")
    except NotYaml:
        documents = []
    if not any(isinstance(document, Lined) for document in documents):
        for line, block in list(blocks(text, "kind: ")) or blocks(text, f"(?:{VALUES_KEY}):"):
            with suppress(NotYaml):
                documents += load_documents(block, "the settings", line)
    _search(documents, settings, is_chart=False)
    return settings


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _search(value: Any, settings: SettingsReview, is_chart: bool) -> None:
    """`is_chart` says that an object above has named YuniKorn's chart."""
    if isinstance(value, list):
        for item in value:
            _search(item, settings, is_chart)
    if not isinstance(value, Lined):
        return
    if value.get("kind") == "ConfigMap":
        _check_config_map(value, settings)
        return
    if any(re.fullmatch(VALUES_KEY, key) for key in value):
        _check_values(value, settings)
        return
    chart = _at(value, "chart", "spec", "chart") or value.get("chart")
    if isinstance(chart, str) and chart.endswith("yunikorn"):
        is_chart, named = True, str(value.get("version") or value.get("targetRevision"))
        settings.chart = named if version(named) else settings.chart
    elif isinstance(chart, str) and "yunikorn" not in str(value):
        return
    for key, child in value.items():
        if key in VALUES_HOLDERS and isinstance(child, str):
            with suppress(NotYaml):
                child = next(iter(load_string(child, value, key, "the values")), None)
        if is_chart and key in VALUES_HOLDERS and isinstance(child, Lined):
            _check_values(child, settings)
        else:
            _search(child, settings, is_chart)


def _is_queues(value: Any) -> bool:
    """Whether it is a queue configuration, as a string or as a map. Other programs have partitions too."""
    if isinstance(value, str):
        has_partitions = re.search(r"^ *partitions: *(?:$|[#\[&])", value, re.M) is not None
    else:
        has_partitions = isinstance(_at(value, "partitions"), list)
    return has_partitions and re.search("queues|placementrules|nodesortpolicy", str(value)) is not None


def _entries(holder: Lined, above: str = "") -> Iterator[tuple[str, Lined, str]]:
    """The dotted path, the map and the key of each value at any depth. A queue configuration is one value."""
    for key, value in holder.items():
        if isinstance(value, Lined) and not _is_queues(value):
            yield from _entries(value, f"{above}{key}.")
        else:
            yield above + key, holder, key


def _check_values(values: Lined, settings: SettingsReview) -> None:
    settings.lines += range(values.line, values.end + 1)
    defaults = values.get("yunikornDefaults")
    for path, holder, key in _entries(values):
        line, value = holder.lines[key], holder[key]
        if holder is defaults:
            continue
        if path == "configuration" and _is_queues(value):
            if _at(defaults, "queues.yaml"):
                settings.add_unread(holder, key, SettingFlaw("overridden-queues", line))
            elif not isinstance(value, str):
                settings.flaws.append(SettingFlaw("queues-not-text", line, path))
        elif _is_queues(value) or (path == "partitions" and _is_queues(values)):
            settings.add_unread(holder, key, SettingFlaw("unread-queues", line, path))
        elif meant := next((known for known in _KNOWN if f".{path}".endswith(f".{known}")), None):
            settings.flaws.append(SettingFlaw("unread-setting", line, path, meant=meant))
        elif path in _MEMORY_LIMITS and not _GO_MEMORY_LIMIT.fullmatch(str(value or "")):
            settings.flaws.append(SettingFlaw("go-memory-limit", line, path, str(value)))
    if isinstance(defaults, Lined):
        _check_data(defaults, settings, through_helm=True)
    settings.flaws += _requests_over_limits(values)


def _requests_over_limits(values: Lined) -> Iterator[SettingFlaw]:
    """Helm fills in the chart's own request or limit where only one of the two is given."""
    for name in ("cpu", "memory"):
        written = {side: _at(values, "resources", side) for side in _DEFAULT_RESOURCES}
        if any(side in (values.get("resources") or {}) and not written[side] for side in written):
            return  # a null takes the chart's own away
        request, limit = (
            str((amounts if isinstance(amounts, dict) else {}).get(name, _DEFAULT_RESOURCES[side][name]))
            for side, amounts in written.items()
        )
        requested, allowed = parse_quantity(request), parse_quantity(limit)
        if requested is not None and allowed is not None and requested > allowed:
            yield SettingFlaw("request-over-limit", line_of(values, "resources"), name, request, limit)


def _check_config_map(config_map: Lined, settings: SettingsReview) -> None:
    name, data = _at(config_map, "metadata", "name"), config_map.get("data")
    if not isinstance(data, Lined) or not isinstance(name, str):
        return
    if name in _CONFIG_MAPS:
        settings.lines += range(config_map.line, config_map.end + 1)
        _check_data(data, settings, through_helm=False)
    elif _is_queues(data.get("queues.yaml")):
        settings.lines += range(config_map.line, config_map.end + 1)
        line = line_of(config_map["metadata"], "name")
        settings.add_unread(data, "queues.yaml", SettingFlaw("config-map-name", line, written=name))


def _check_data(data: Lined, settings: SettingsReview, through_helm: bool) -> None:
    """The entries of one of YuniKorn's ConfigMaps, or the values from which the chart makes one."""
    queues_key = f"{data.get('service.policyGroup') or 'queues'}.yaml"
    for key, value in data.items():
        line = data.lines[key]
        if _is_queues(value) and key != queues_key:
            settings.add_unread(data, key, SettingFlaw("queues-key", line, key, meant=queues_key))
        elif _is_queues(value) and not isinstance(value, str):
            settings.flaws.append(SettingFlaw("queues-not-text", line, key))
        elif key in _TYPES and isinstance(value, str):
            settings.flaws += _mistyped(key, value, line, is_bare=through_helm and not data.styles[key])
        elif key not in _KNOWN:
            meant = get_close_matches(key, _KNOWN, n=1, cutoff=0.9)
            if meant and not key.startswith("log."):  # each logger has a level of its own
                settings.flaws.append(SettingFlaw("misspelt-setting", line, key, meant=meant[0]))


def _mistyped(key: str, value: str, line: int, is_bare: bool) -> Iterator[SettingFlaw]:
    """`is_bare` is for a value without quotes, which Helm converts before the shim sees it."""
    kind = _TYPES[key]
    if kind == "boolean" and is_bare and _YAML_BOOLEAN.fullmatch(value):
        return
    if not re.fullmatch(_VALID[kind], value) or (kind == "number" and abs(int(value)) >= 2**31):
        yield SettingFlaw(kind, line, key, value)
    elif kind == "number" and is_bare and int(value) >= _LEAST_WITH_EXPONENT:
        yield SettingFlaw("unquoted-number", line, key, value)
