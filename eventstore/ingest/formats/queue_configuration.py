"""The queue configuration: bare, in a ConfigMap or Helm values, or as `/ws/v1/config` serves it.

The settings around it are checked too, since they decide whether it is read.
"""

import re

from ykreplay.eventstore.ingest.configuration import find_configuration
from ykreplay.eventstore.ingest.configuration.settings import find_settings, has_settings
from ykreplay.eventstore.ingest.pasted_yaml import lost_indentation, unquoted, why_unread
from ykreplay.eventstore.ingest.registry import FileContext, Found, TextFormat
from ykreplay.eventstore.model.configuration import Configuration
from ykreplay.eventstore.model.events import ConfigurationGiven, SettingsGiven

_SIGN = re.compile(
    r'(?:^[> \t\xa0]*|\\n *|")partitions:|"[Pp]artitions": ?\[\s*\{\s*"(?:Name|name": ?"\w*",\s*"[qp])'
    r'|\.yaml\.[gG][zZ]"?:',
    re.M,
)
_FLATTENED = re.compile(r"^partitions:\n- name: \S+\nqueues:\n- name: \S+\nqueues:", re.M)
_DUMP = re.compile(r'"(?:[Tt]imestamp|rmDiagnostics)":')  # it has a configuration too, and a reader of its own


def recognises(text: str) -> bool:
    has_queues = ("artitions" in text or ".yaml." in text) and _SIGN.search(text)
    return bool(has_queues or has_settings(text)) and not _DUMP.search(text)


def read(context: FileContext) -> list[Found]:
    configuration, settings = _configuration(context), find_settings(context.text)
    found = []
    if configuration:
        configuration.unread = any(configuration.line in lines for lines in settings.unread)
        queues = ConfigurationGiven(
            line=configuration.line, origin="snapshot", configuration=configuration, release=context.release
        )
        found.append(Found("configuration", [[queues]], range(configuration.line, configuration.line_of("end") + 1)))
    if settings.flaws or (settings.lines and not configuration):
        event = SettingsGiven(
            line=settings.lines[0],
            origin="snapshot",
            flaws=settings.flaws,
            release=context.release,
            chart=settings.chart,
        )
        found.append(Found("configuration", [[event]], settings.lines))
    return found


def _configuration(context: FileContext) -> Configuration | None:
    text = unquoted(context.text)
    configuration = find_configuration(context.text, "the queue configuration")
    if configuration is None:
        # With no indentation it can still be valid YAML, which means something else.
        if flat := _FLATTENED.search(text):
            context.tally.note(lost_indentation("a queue configuration", text.count("\n", 0, flat.start()) + 1))
        return None
    # Among other words, broken YAML is as likely the paste's doing as the writer's.
    for flaw in configuration.flaws:
        if flaw.problem == "syntax" and configuration.pasted:
            context.tally.note(why_unread("a queue configuration", flaw.line, flaw.expected, text))
            return None
    return configuration


FORMAT = TextFormat(recognises, read)
