"""Spark's settings where they stand in a text: in `spark-submit` commands, and as the lines of a properties file."""

import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

_PROGRAM = r"(?:spark-(?:submit|shell|sql)|pyspark)"
# A line with a time is a log record.
_COMMAND = rf"(?![^\n]{{0,100}}\d\d:\d\d:\d\d)[^\n]{{0,300}}?{_PROGRAM}[ \t]+(?:\\|--?[a-z]|\"?\$)|[ \t]*--conf[ =]"
_PROPERTY = r"[ \t]*(?P<remark>#[ \t]*)?(?P<key>spark\.[\w./-]+)(?:[ \t]*=[ \t]*|[ \t]+)(?P<value>(?:.*\\\n)*.*)"
START = re.compile(rf"^(?:(?P<command>{_COMMAND})|{_PROPERTY})", re.M)
PROGRAM = re.compile(rf"[\w${{}}./-]*{_PROGRAM}")

# A word in a shell. After a quote that is never closed it ends at the next space.
_WORD = re.compile(r"""(?:[^\s'"\\]|\\[^\n]|'[^']*'|"(?:[^"\\]|\\.)*")++(?=\s|\\\n|\Z)|\S+""", re.S)
# A paste may have lost its backslashes, and a mail may have wrapped a line.
_BETWEEN_WORDS = re.compile(r"""(?:[ \t]+|\\[ \t]*\n|\s+(?=--[a-z]|["']?spark\.[\w./-]+=))*+""")


class Word(NamedTuple):
    start: int
    end: int
    text: str  # without the shell's quotes


def may_have_statements(text: str) -> bool:
    """A quick test, since START is tried on every line."""
    return any(sign in text for sign in ("spark.", "spark-submit", "spark-shell", "spark-sql", "pyspark"))


def statements(text: str) -> Iterator[re.Match[str] | list[Word]]:
    """Each property as its match of START, and each command as its words."""
    offset = 0
    while start := START.search(text, offset):
        if start["command"] or " --" in start["value"]:
            words = list(_words(text, start.start()))
            offset = words[-1].end
            yield words
        else:
            offset = start.end()
            yield start


def is_application_file(word: str, previous: str) -> bool:
    """The words after it are the application's own arguments."""
    is_value = previous.startswith("-") and "=" not in previous and previous not in ("--verbose", "--supervise")
    return word.endswith((".jar", ".py", ".R")) and "=" not in word and not is_value


def _words(text: str, offset: int) -> Iterator[Word]:
    while (space := _BETWEEN_WORDS.match(text, offset)) and (word := _WORD.match(text, space.end())):
        offset = word.end()
        try:
            plain = "".join(shlex.split(word[0]))
        except ValueError:
            plain = word[0]
        yield Word(word.start(), offset, plain)
