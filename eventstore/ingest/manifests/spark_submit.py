"""A `spark-submit` command or a properties file, as the SparkApplication that would say the same."""

import re
from collections.abc import Iterator

from ykreplay.eventstore.ingest import spark_text
from ykreplay.eventstore.ingest.lined_yaml import Lined
from ykreplay.eventstore.ingest.manifests.templates import UNFILLED, joined
from ykreplay.eventstore.ingest.spark_text import Word
from ykreplay.eventstore.ingest.withholding.listed import SPARK_OPTIONS

_VARIABLE = re.compile(r"\$(?:\w+|\{[^}]*\}|\([^)]*\))")
_LANGUAGES = {"py": "Python", "R": "R"}


def submitted(text: str) -> Iterator[Lined]:
    """One for each command, with the properties as its defaults. With no command, the properties are one."""
    if not spark_text.may_have_statements(text):
        return
    properties, commands = Lined(0), []
    for statement in spark_text.statements(text):
        if isinstance(statement, list):
            commands.append(statement)
        elif not statement["remark"]:
            _set(properties, statement["key"], statement["value"].replace("\\\n", ""), _line(text, statement.start()))
    for words in commands:
        conf, language = _read_command(text, words)
        yield _application(joined(properties, conf), language, _line(text, words[0].start), _line(text, words[-1].end))
    if properties and not commands:
        yield _application(properties, "", min(properties.lines.values()), max(properties.lines.values()))


def _line(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def _set(conf: Lined, key: str, value: str, line: int) -> None:
    conf[key], conf.lines[key] = _VARIABLE.sub(UNFILLED, value.strip()), line


def _read_command(text: str, words: list[Word]) -> tuple[Lined, str]:
    """Its settings, and the language of its application."""
    conf, previous = Lined(0), ""
    for word in words:
        if spark_text.is_application_file(word.text, previous):
            return conf, _LANGUAGES.get(word.text.rpartition(".")[2], "")
        setting = f"{previous}={word.text}" if previous in SPARK_OPTIONS else word.text.removeprefix("--conf=")
        key, equals, value = setting.partition("=")
        if equals:
            _set(conf, SPARK_OPTIONS.get(key, key), value, _line(text, word.start))
        previous = word.text
    return conf, ""


def _application(conf: Lined, language: str, line: int, end: int) -> Lined:
    metadata = {"name": conf.get("spark.app.name", "spark"), "namespace": conf.get("spark.kubernetes.namespace")}
    spec = joined({"type": language, "sparkConf": conf, "driver": {}}, line=line)
    application = joined({"kind": "SparkApplication", "metadata": metadata, "spec": spec}, line=line)
    application.end = end
    return application
