"""Take what is not listed out of Kubernetes objects and Spark's settings, before anything reads or stores them.

It works on the text, since that may be cut, pasted or invalid. Every line keeps its number, and a second pass changes
nothing, so citations and `reread` hold.
"""

import re

from ykreplay.eventstore.ingest.documents import is_json
from ykreplay.eventstore.ingest.withholding import bracketed, indented, printed, spark
from ykreplay.eventstore.scanning import contains, count_newlines, occurrences

_MOST_PASSES = 5
_DATE = re.compile(rb"\d{4}-\d\d-\d\dT")
_NOT_A_RECORD = re.compile(rb"\n(?!%s)[^\n]+" % _DATE.pattern)
_OBJECT_IN_RECORD = (b'"metadata', *map(str.encode, printed.SIGNS))


def keep_listed(data: bytes) -> bytes:
    """Withholds every Kubernetes field that is not listed. With none to withhold, the bytes stay the same."""
    original = data.decode(errors="replace")
    before, text = original, _one_pass(original)
    # In damaged YAML, taking a line out can join the lines around it, so that more must go.
    for _ in range(_MOST_PASSES):
        if text == before or is_json(text):
            break
        before, text = text, _one_pass(text)
    return data if text == original else text.encode(errors="replace")


def _one_pass(text: str) -> str:
    return spark.in_text(bracketed.in_text(indented.in_text(printed.in_text(text)), indented.in_string))


def keep_listed_in_log(data: bytes) -> bytes:
    """As `keep_listed`, for a log. Its records are searched only for whole objects."""
    others = b"".join([data[: data.find(b"\n") + 1] or data, *_lines_without_a_date(data)]).decode(errors="replace")
    if any(contains(data, sign) for sign in _OBJECT_IN_RECORD) or bracketed.may_hold_object(others):
        return keep_listed(data)
    return keep_listed(data) if indented.SIGN.search(f"\n{others}") or spark.has_statements(others) else data


def _lines_without_a_date(data: bytes) -> list[bytes]:
    """After the first. In most chunks all begin with the same date, and counting shows that much sooner."""
    later_lines = count_newlines(data) - data.endswith(b"\n")
    if (date := _DATE.match(data)) and occurrences(data, b"\n" + date[0]) == later_lines:
        return []
    return _NOT_A_RECORD.findall(data)
