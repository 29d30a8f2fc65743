"""Reads a scenario file. It is data only, and every mistake is reported with its line."""

import re
from pathlib import Path
from typing import Any

from ykreplay.eventstore.errors import UsageError
from ykreplay.eventstore.ingest.files import beginning_of
from ykreplay.eventstore.ingest.lined_yaml import WRITTEN_BYTES, Lined, load_documents
from ykreplay.eventstore.ingest.own_output import Output, own_output
from ykreplay.replay.scenario.format.checks import check
from ykreplay.replay.scenario.format.shapes import converters
from ykreplay.replay.scenario.format.spelling import Mistake, Place
from ykreplay.replay.scenario.format.workload import Scenario

_SCALE = 16  # times the limits on a configuration


def read_text(path: str | Path) -> str:
    try:
        with open(path, encoding="utf-8-sig") as file:
            return file.read(_SCALE * WRITTEN_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def is_scenario(path: str | Path) -> bool:
    """As opposed to evidence. A state dump in YAML has `nodes` and `applications` too."""
    if not Path(path).is_file():
        return False
    if own_output(beginning_of(Path(path))) is Output.SCENARIO:
        return True
    if Path(path).suffix.lower() not in (".yaml", ".yml"):
        return False
    keys = set(re.findall(r"^(\w+):", read_text(path), re.M))
    return bool(keys & {"applications", "nodes"}) and not keys & {"partitions", "timestamp", "apiVersion", "queues"}


def read_scenario(path: str | Path) -> Scenario:
    return parse_scenario(read_text(path), str(path))


def parse_scenario(text: str, name: str = "scenario") -> Scenario:
    documents = [document for document in load_documents(text, name, scale=_SCALE) if document is not None]
    if len(documents) != 1:
        raise UsageError(f"{name}: a scenario is one YAML document, and this has {len(documents)}")
    try:
        scenario: Scenario = converters(Scenario)[0](documents[0])
        check(scenario)
    except Mistake as mistake:
        key = next((f"{key}: " for key in reversed(mistake.place) if isinstance(key, str)), "")
        raise UsageError(f"{name}:{mistake.line or _line_of(mistake.place, documents[0])}: {key}{mistake}") from None
    return scenario


def _line_of(place: Place, value: Any) -> int:
    line = 1
    for key in place:
        if isinstance(value, Lined):
            line, value = value.lines.get(str(key), value.line), value.get(str(key))
        elif isinstance(value, list):
            value = value[int(key)]
            line = getattr(value, "line", line)
    return line
