"""Objects that the shim prints into a log record in Go's own notation, as it does with a gang's first pod."""

import re

from ykreplay.eventstore.ingest.documents import WITHHELD

SIGNS = ("{ObjectMeta:", "ContainerStateTerminated{")

# A record that was cut ends at an empty line or the next record. Until then, a mail may have wrapped it.
_END_OF_RECORD = r"\n[> \r]*\n|\n[^\n]{0,100}\d\d:\d\d:\d\d[^\n]{1,20}(?:INFO|DEBUG|WARN|ERROR)|\n?\Z"
# The name comes first, and stays. The rest ends at the quote that closes the field, however a collector escaped that.
_OBJECT = re.compile(
    r'(?P<kept>(?P<quote>(?<!\\)\\*")?(?:&|\\+u0026)\w+\{ObjectMeta:\{[\w.-]*+)'
    rf"(?P<rest>.*?)(?=,\}}(?P=quote)|{_END_OF_RECORD})",
    re.S,
)
_LAST_WORDS = re.compile(
    rf"(?P<kept>ContainerStateTerminated\{{[\w:,-]*?Message:)(?!,StartedAt:)"
    rf"(?P<rest>.*?)(?=,StartedAt:|{_END_OF_RECORD})",
    re.S,
)


def in_text(text: str) -> str:
    if not any(sign in text for sign in SIGNS):
        return text
    return _LAST_WORDS.sub(_without_rest, _OBJECT.sub(_without_rest, text))


def _without_rest(found: re.Match[str]) -> str:
    if found["rest"].strip() == WITHHELD:
        return found[0]
    return f"{found['kept']} {WITHHELD}" + "\n" * found["rest"].count("\n")
