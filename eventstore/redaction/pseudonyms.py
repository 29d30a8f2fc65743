"""One pseudonym for each name, wherever it stands. In free text, a word that is not known to be safe becomes `_`."""

import re
from collections import Counter
from functools import lru_cache

from ykreplay.eventstore.redaction.vocabulary import (
    CONSTANTS,
    KEYS_IN_TEXT,
    OWN_NAMES,
    SAFE_WORDS,
    STANDARD_KEY,
    STANDARD_RESOURCE,
)

_UID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}(?:-\d{1,6})?")
_UID_LENGTH = 36
_CUSTOM_RESOURCE = "example.com/resource"  # Kubernetes refuses one with no domain
_TOKEN = re.compile(r"[\w@](?:[\w.@/-]*[\w@])?")
_AMOUNT = re.compile(r"\d{1,19}")
_BEFORE_AMOUNT = re.compile(r"([\w./-]+):\s*-?$")
_PROTOBUF = re.compile(r"[{<]\s*value:\s*-?$")
_PLACEHOLDER_PREFIX = "tg-"  # the fold knows a placeholder by it


class Pseudonyms:
    def __init__(self) -> None:
        self.mapping: dict[str, str] = {}
        # What each text of the events becomes, which can depend on its field. Free text is masked when it is needed.
        self.in_events: dict[str, tuple[str, ...]] = {}
        self.free_texts: set[str] = set()
        self._made: Counter[str] = Counter()
        self._taken: set[str] = set()
        self._uids: set[str] = set()
        self.text = lru_cache(maxsize=4096)(self._text)

    def avoid(self, names: set[str]) -> None:
        """Keeps these names, which are the cluster's real ones, from being used as pseudonyms."""
        self._taken |= names

    def of(self, name: str, role: str) -> str:
        if name in OWN_NAMES:
            return name
        while name not in self.mapping:
            self._made[role] += 1
            prefix = _PLACEHOLDER_PREFIX if name.startswith(_PLACEHOLDER_PREFIX) else ""
            pseudonym = f"{prefix}{role}{self._made[role]}"
            if pseudonym not in self._taken:
                self.mapping[name] = pseudonym
        return self.mapping[name]

    def pod(self, name: str) -> str:
        """Masks a pod's name. A UID stays, as Kubernetes makes it at random."""
        if _UID.fullmatch(name):
            self._uids.add(name[:_UID_LENGTH])
            return name
        namespace, slash, bare = name.rpartition("/")
        return self.of(namespace, "ns") + slash + self.of(bare, "pod")

    def queue(self, path: str) -> str:
        return ".".join(self.of(part, "queue") for part in path.split("."))

    def resource(self, name: str) -> str:
        return name if STANDARD_RESOURCE.fullmatch(name) else self.of(name, _CUSTOM_RESOURCE)

    def label(self, text: str) -> str:
        return text if STANDARD_KEY.fullmatch(text) else self.of(text, "label")

    def constant(self, text: str) -> str:
        """Masks a word unless it is a known constant. A wrong value stays wrong, and equal ones stay equal."""
        return text if text in CONSTANTS else self.of(text, "word")

    def known(self, name: str) -> str | None:
        """The pseudonym of a name that has one, or of a `namespace/name` or a queue's path whose parts all have."""
        for parts, separator in (([name], ""), (name.split("/"), "/"), (name.split("."), ".")):
            if all(part in self.mapping or part in OWN_NAMES for part in parts):
                return separator.join(self.mapping.get(part, part) for part in parts)
        return None

    def _text(self, text: str) -> str:
        scrubbed = _TOKEN.sub(lambda match: self._token(match[0], text, match.start(), match.end()), text)
        return re.sub(r"(?<!\w)_(?: _)+(?!\w)", "_", scrubbed)

    def _token(self, token: str, text: str, start: int, end: int) -> str:
        safe = token.lower() in SAFE_WORDS
        is_key = token in KEYS_IN_TEXT and text[end : end + 1] in (":", "=", "[")
        if is_key or token in OWN_NAMES or STANDARD_RESOURCE.fullmatch(token):
            return token
        if token[:_UID_LENGTH] in self._uids and _UID.fullmatch(token):
            return token
        if _AMOUNT.fullmatch(token) and self._follows_resource(text, start):
            return token
        return self.known(token) or (token if safe else "_")

    def _follows_resource(self, text: str, start: int) -> bool:
        """Whether a number is a resource's amount. Any other may be part of an address or an account."""
        key = match[1] if (match := _BEFORE_AMOUNT.search(text, max(0, start - 100), start)) else ""
        custom = self.mapping.get(key, "").startswith(_CUSTOM_RESOURCE)
        amount = key == "value" and _PROTOBUF.search(text, max(0, start - 100), start) is not None
        return amount or custom or STANDARD_RESOURCE.fullmatch(key) is not None
