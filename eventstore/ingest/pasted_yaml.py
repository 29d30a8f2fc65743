"""Cut YAML out of a mail, a ticket or a terminal. Every line keeps its number."""

import re
from collections.abc import Iterator

QUOTE_MARKS = re.compile(r"^ {0,8}>(?: ?>)* ?", re.M)
_MARKUP = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|\{(?:code(?::[\w=|.]+)?|noformat)\}")
_ENTRY = re.compile(r"- |-$|#|[a-z][\w./-]*:(?: |$)")


def split_quote_marks(line: str) -> tuple[str, str]:
    """The marks with which a mail quotes the line, and the line itself."""
    marks = QUOTE_MARKS.match(line)
    return (marks[0], line[marks.end() :]) if marks else ("", line)


def unquoted(text: str) -> str:
    """The text without a mail's quote marks, a terminal's colours, Jira's fences and a web page's hard spaces."""
    return QUOTE_MARKS.sub("", _MARKUP.sub("", text).replace("\r\n", "\n").replace("\xa0", " "))


def blocks(text: str, key: str) -> Iterator[tuple[int, str]]:
    """The first line and the text of each block map that has a line matching `key`, moved to the left margin."""
    lines, end = text.split("\n"), 0
    pattern = re.compile(rf"( *)(?:{key})")
    for index, line in enumerate(lines):
        if index < end or not (match := pattern.match(line)):
            continue
        margin, start, floor, end = len(match[1]), index, end, index + 1
        for above in range(index - 1, floor - 1, -1):
            if not _belongs(lines[above], margin):
                break
            start = above if _ENTRY.match(lines[above], margin) and lines[above][margin] != "-" else start
        while end < len(lines) and _belongs(lines[end], margin):
            if _indent(lines[end]) == margin and pattern.match(lines[end]):
                break  # the next one, pasted right below
            end += 1
        yield start + 1, "".join(line[min(margin, _indent(line)) :] + "\n" for line in lines[start:end])


def why_unread(what: str, line: int, problem: str, text: str) -> str:
    """Says why YAML could not be read. Some mail programs and Jira take off each line's indentation."""
    if re.search(r"^(?:metadata|spec|queues):\n(?:name|labels|containers|template|- name: \S+\nqueues):", text, re.M):
        return lost_indentation(what, line)
    return f"{what} that is not valid YAML at line {line} ({problem})"


def lost_indentation(what: str, line: int) -> str:
    return f"{what} that has lost its indentation at line {line}; give the file itself"


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _belongs(line: str, margin: int) -> bool:
    if not line.strip() or line.lstrip().startswith("#"):
        return True
    indent = _indent(line)
    return indent > margin or (indent == margin and (line[margin] == "\t" or bool(_ENTRY.match(line, margin))))


def json_among(text: str) -> list[tuple[int, str]]:
    """From the first line that opens an object to the last brace, with the number of that line."""
    start, end = re.search(r'^ *\{\s*"', text, re.M), text.rfind("}") + 1
    return [(text.count("\n", 0, start.start()) + 1, text[start.start() : end])] if start and end else []
