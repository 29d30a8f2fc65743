"""Reads a scenario file. It is data only, and every mistake is reported with its line."""

import re
from pathlib import Path
from typing import Any

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.ingest.files import beginning_of
from ykreplay.eventstore.ingest.limits import YAML_BYTES
from ykreplay.eventstore.ingest.lined_yaml import Lined, load_documents
from ykreplay.eventstore.ingest.own_output import Output, own_output
from ykreplay.eventstore.ingest.typed_yaml import Dialect, KeyPath, Mistake, YamlEntry
from ykreplay.eventstore.whole_files import read_text
from ykreplay.replay.scenario.format.checks import check
from ykreplay.replay.scenario.format.workload import Scenario


def is_scenario(path: str | Path) -> bool:
    """Tells a scenario from evidence. A state dump in YAML has `nodes` and `applications` too."""
    if not Path(path).is_file():
        return False
    if own_output(beginning_of(Path(path))) is Output.SCENARIO:
        return True
    if Path(path).suffix.lower() not in (".yaml", ".yml"):
        return False
    keys = set(re.findall(r"^(\w+):", read_text(path, YAML_BYTES), re.M))
    return bool(keys & {"applications", "nodes"}) and not keys & {"partitions", "timestamp", "apiVersion", "queues"}


def read_scenario(path: str | Path) -> Scenario:
    return parse_scenario(read_text(path, YAML_BYTES), str(path))


def parse_scenario(text: str, name: str = "scenario") -> Scenario:
    loaded = load_documents(text, name, most_bytes=YAML_BYTES)
    documents = [document for document in loaded if document is not None]
    if len(documents) != 1:
        raise UsageError(f"{name}: a scenario is one YAML document, and this has {len(documents)}")
    try:
        scenario: Scenario = Dialect().read(Scenario, YamlEntry(documents[0]))
        check(scenario)
    except Mistake as mistake:
        key = next((f"{key}: " for key in reversed(mistake.path) if key and isinstance(key, str)), "")
        raise UsageError(f"{name}:{mistake.line or _line_of(mistake.path, documents[0])}: {key}{mistake}") from None
    return scenario


def _line_of(path: KeyPath, value: Any) -> int:
    line = 1
    for key in path:
        if isinstance(value, Lined):
            line, value = value.lines.get(str(key), value.line), value.get(str(key))
        elif isinstance(value, list):
            value = value[int(key)]
            line = getattr(value, "line", line)
    return line
