"""Pseudonyms in what was worked out from events, such as a saved state.

Its texts are copies of the events' texts, so each becomes what it becomes in the events. Any other is refused.
"""

from collections.abc import Collection
from enum import Enum
from functools import cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ykreplay.eventstore.redaction.events import EventRedactor, fields_with_text
from ykreplay.eventstore.redaction.pseudonyms import Pseudonyms
from ykreplay.eventstore.redaction.vocabulary import CONSTANTS, STANDARD_RESOURCE

_OF_EVENTS = "ykreplay.eventstore.model."


class NotACopy(Exception):
    """A text is no copy of one in the events, or has several meanings there. Only a new fold can mask it."""


class CopyRedactor:
    def __init__(self, names: Pseudonyms, own_fields: Collection[str], own_words: Collection[str]) -> None:
        """`own_fields` never hold anything from the evidence. `own_words` may stand in any field."""
        self._names, self._own_fields, self._own_words = names, own_fields, CONSTANTS.union(own_words)
        self._events = EventRedactor(names)
        self.text, self._key, self._fields = cache(self._text), cache(self._masked_key), cache(self._masked_fields)

    def __call__(self, value: Any) -> Any:
        """The value with pseudonyms, at any depth. Raises NotACopy."""
        kind: Any = type(value)
        if kind is str:
            return self.text(value)
        if not value or isinstance(value, int | float | Enum):
            return value
        if kind in (list, tuple):
            return kind(map(self, value))
        if kind is dict:
            masked = {self._key(key, type(item) is int): self(item) for key, item in value.items()}
            if len(masked) < len(value):
                raise NotACopy
            return masked
        if kind.__module__.startswith(_OF_EVENTS):
            return self._events.part(value)
        changes = {field: self(old) for field in self._fields(kind) if (old := getattr(value, field))}
        return replace(value, **changes) if isinstance(value, Struct) else value._replace(**changes)

    def _masked_fields(self, kind: type) -> list[str]:
        return [field for field in fields_with_text(kind) if field not in self._own_fields]

    def _masked_key(self, key: str, is_amount: bool) -> str:
        """A resource keeps its name even if a label or a taint has the same, as with `nvidia.com/gpu`."""
        return key if is_amount and STANDARD_RESOURCE.fullmatch(key) else self.text(key)

    def _text(self, text: str) -> str:
        names = self._names
        meanings = {*names.in_events.get(text, ())}
        if text in names.free_texts:
            meanings.add(names.text(text))
        if text in self._own_words or STANDARD_RESOURCE.fullmatch(text):
            meanings.add(text)
        # A part of a longer name, such as a queue's parent.
        if not meanings and (known := names.known(text)) is not None:
            return known
        if len(meanings) != 1:
            raise NotACopy(text)
        return meanings.pop()
