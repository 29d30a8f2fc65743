"""Offer a document, or a text with things pasted into it, to the formats."""

import re
from dataclasses import replace
from typing import Any

from ykreplay.eventstore.ingest.documents import is_json
from ykreplay.eventstore.ingest.fragments import any_key, fragments
from ykreplay.eventstore.ingest.loose_json import is_cut
from ykreplay.eventstore.ingest.registry import FileContext, Found, ObjectFormat, TextFormat, formats

REPORT = "prose"
SNIFF_BYTES = 64 * 1024
_MISREAD = (KeyError, TypeError, ValueError, AttributeError, IndexError, ArithmeticError, RecursionError)


def read_object(value: Any, context: FileContext) -> Found | None:
    """Reads a value as the first format that recognises it."""
    for shape in formats(ObjectFormat):
        try:
            if shape.recognises(value) and (found := shape.read(value, context)):
                return found
        except _MISREAD as error:
            context.tally.note(
                f"YuniKorn or Kubernetes data with a missing or odd field (from line {context.line}: {error})"
            )
            break
    return None


def read_pasted(context: FileContext) -> list[Found]:
    """Reads all evidence that stands anywhere in the text. An object that is quoted twice counts once."""
    text, shapes, seen = context.text, formats(ObjectFormat), []
    pasted = [found for shape in formats(TextFormat) if shape.recognises(text) for found in shape.read(context)]
    if re.search(any_key(key for shape in shapes for key in shape.telling_keys), text):
        for lines, value in fragments(text, (key for shape in shapes for key in shape.first_keys)):
            if value not in seen and (found := read_object(value, replace(context, line=lines[0], pasted=True))):
                seen.append(value)
                pasted.append(found._replace(lines=lines))
                context.tally.partial += is_cut(value)
    return pasted


def what_it_is(text: str) -> str:
    """Names what stands in a file that holds no evidence."""
    if text.strip() in ("[]", "null", "{}"):
        return "an empty answer"
    signs = {
        "a queue configuration": r"^\W*partitions:",
        "a Kubernetes manifest": r"^\W*kind: \w+",
        "a table from kubectl (use -o json)": r"^NAME\s+(?:READY|STATUS)|^NAMESPACE\s+NAME",
        "a web page": r"(?i)<html|<a href",
        "mentions of screenshots": r"(?i)\.(?:png|jpe?g)\b",
        "a list of attachments that are not in the file": r"^\W*Attachments:",
    }
    seen = [what for what, sign in signs.items() if re.search(sign, text[:SNIFF_BYTES].replace("\n\n", "\n"), re.M)]
    form = "text"
    if is_json(text):
        form = "JSON of another kind"
    elif re.search(r"(?i)yunikorn|scheduler|\bpods?\b", text[:SNIFF_BYTES]):
        form = REPORT
    return f"{form} with {', '.join(seen)}" if seen else f"{form} with no scheduler output"
