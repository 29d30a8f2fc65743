"""The queue configuration: bare, in a ConfigMap or Helm values, or as `/ws/v1/config` serves it."""

import re

from ykreplay.eventstore.ingest.configuration import find_configuration
from ykreplay.eventstore.ingest.pasted_yaml import lost_indentation, unquoted, why_unread
from ykreplay.eventstore.ingest.registry import Context, Found, TextFormat
from ykreplay.eventstore.model.events import ConfigurationGiven

_SIGN = re.compile(
    r'(?:^[> \t\xa0]*|\\n *|")partitions:|"[Pp]artitions": ?\[\s*\{\s*"(?:Name|name": ?"\w*",\s*"[qp])'
    r'|\.yaml\.[gG][zZ]"?:',
    re.M,
)
_FLATTENED = re.compile(r"^partitions:\n- name: \S+\nqueues:\n- name: \S+\nqueues:", re.M)
_DUMP = re.compile(r'"(?:[Tt]imestamp|rmDiagnostics)":')  # it has a configuration too, and a reader of its own


def recognises(text: str) -> bool:
    return bool(("artitions" in text or ".yaml." in text) and _SIGN.search(text) and not _DUMP.search(text))


def read(context: Context) -> list[Found]:
    if (configuration := find_configuration(context.text, "the queue configuration")) is None:
        # With no indentation it can still be valid YAML, which means something else.
        if flat := _FLATTENED.search(text := unquoted(context.text)):
            context.tally.note(lost_indentation("a queue configuration", text.count("\n", 0, flat.start()) + 1))
        return []
    # Among other words, broken YAML is as likely the paste's doing as the writer's.
    for flaw in configuration.flaws:
        if flaw.problem == "syntax" and configuration.pasted:
            context.tally.note(why_unread("a queue configuration", flaw.line, flaw.expected, unquoted(context.text)))
            return []
    event = ConfigurationGiven(
        line=configuration.line, origin="snapshot", configuration=configuration, release=context.release
    )
    return [Found("configuration", [[event]], range(configuration.line, configuration.line_of("end") + 1))]


FORMAT = TextFormat(recognises, read)
