"""Spark's commands and properties, in which any setting or argument may be a password."""

import re

from ykreplay.eventstore.ingest import spark_text, stacks
from ykreplay.eventstore.ingest.documents import WITHHELD, is_json
from ykreplay.eventstore.ingest.logs.reflow import HEADER
from ykreplay.eventstore.ingest.pasted_yaml import unquoted
from ykreplay.eventstore.ingest.registry import TextFormat, formats
from ykreplay.eventstore.ingest.spark_text import Word
from ykreplay.eventstore.ingest.withholding.listed import KEEP, SPARK_CONF, SPARK_OPTIONS

_OPTION = re.compile(r"--[a-z-]+|-c")
_SETTING = re.compile(r"(?:--conf=)?(?P<key>spark\.[\w./-]+|--[a-z-]+)=")
_ASSIGNMENT = re.compile(r"^((?:[ \t]*export +)?[\w.-]+=).+", re.M)


def has_statements(text: str) -> bool:
    """In JSON they can stand only in strings, which are offered one by one."""
    return not is_json(text) and spark_text.may_have_statements(text) and any(spark_text.statements(unquoted(text)))


def in_text(text: str, alone: bool = False) -> str:
    """A script or a properties file keeps nothing else. With `alone`, the text is known to be one."""
    if not has_statements(text):
        return text
    text, around, kept, offset = unquoted(text), [], [], 0
    for statement in spark_text.statements(text):
        start, end = (statement[0].start, statement[-1].end) if isinstance(statement, list) else statement.span()
        around.append(text[offset:start])
        kept.append(_command(text, statement) if isinstance(statement, list) else _property(statement))
        offset = end
    around.append(text[offset:])
    if alone or not _has_other_evidence("\n".join(around)):
        around = ["\n" * part.count("\n") for part in around]
    around = [_ASSIGNMENT.sub(rf"\1{WITHHELD}", part) for part in around]
    return "".join(before + statement for before, statement in zip(around, [*kept, ""], strict=True))


def _has_other_evidence(text: str) -> bool:
    if HEADER.search(text) or stacks.PANIC.search(text) or '":' in text:
        return True
    return any(shape.recognises(text) for shape in formats(TextFormat))


def _is_listed(key: str) -> bool:
    return key in SPARK_OPTIONS or SPARK_CONF.rule_for(key) is KEEP


def _property(line: re.Match[str]) -> str:
    if _is_listed(line["key"]) or not line["value"]:
        return line[0]
    return line[0].removesuffix(line["value"]) + WITHHELD + "\n" * line["value"].count("\n")


def _command(text: str, words: list[Word]) -> str:
    parts, previous, is_argument = [], Word(0, words[0].start, ""), False
    for word in words:
        written = text[word.start : word.end]
        kept = WITHHELD if is_argument else _word(word.text, previous.text) or written
        is_argument = is_argument or spark_text.is_application_file(word.text, previous.text)
        lost_lines = written.count("\n") - kept.count("\n")
        parts += [text[previous.end : word.start], kept, " \\\n" * lost_lines]
        previous = word
    return "".join(parts)


def _word(word: str, previous: str) -> str | None:
    """What takes its place, or None if it stays."""
    if setting := _SETTING.match(word):
        return None if _is_listed(setting["key"]) else setting[0] + WITHHELD
    if _OPTION.fullmatch(word) or previous in SPARK_OPTIONS or spark_text.PROGRAM.fullmatch(word):
        return None
    if spark_text.is_application_file(word, previous):
        return f"{WITHHELD}.{word.rpartition('.')[2]}"  # its language decides the memory overhead
    return WITHHELD
