"""Typed access to an object from JSON or YAML, so that one odd field costs that field and no more."""

from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeVar

from ykreplay.eventstore.model.resources import Resource, from_quantities, parse_resource
from ykreplay.eventstore.model.times import is_time, parse_time
from ykreplay.eventstore.store.pieces import Tally

T = TypeVar("T")

# A cluster's pods share few times and fewer sizes.
_parse_time = lru_cache(maxsize=4096)(parse_time)


@lru_cache(maxsize=4096)
def _quantity(name: str, text: str) -> Resource:
    return from_quantities({name: text})


def each_object(value: Any) -> list[dict[str, Any]]:
    """The objects of a REST answer, which may be one object or a list of them."""
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]


class Fields:
    """A field that is absent or null reads as empty. So does an odd one, which is noted in the tally and in `odd`."""

    __slots__ = ("odd", "raw", "tally")

    def __init__(self, raw: dict[str, Any], tally: Tally, odd: set[str] | None = None) -> None:
        self.raw, self.tally = raw, tally
        self.odd = set() if odd is None else odd  # shared by all the objects of a document

    def __bool__(self) -> bool:
        return bool(self.raw)

    def wrap(self, raw: dict[str, Any]) -> "Fields":
        return Fields(raw, self.tally, self.odd)

    def has(self, key: str) -> bool:
        return self.raw.get(key) is not None

    def lowered(self) -> "Fields":
        """The object with its keys in lower case, as some releases capitalise them."""
        return self.wrap({str(key).lower(): value for key, value in self.raw.items()})

    def complain(self, key: str, value: Any) -> None:
        if key not in self.odd:
            self.odd.add(key)
            shown = "is missing" if value is None else f"cannot be {value!r:.60}"
            self.tally.note(f"the field `{key}` {shown}; the rest was read without it")

    def _typed(self, key: str, kind: type[T]) -> T | None:
        value = self.raw.get(key)
        if value is None or isinstance(value, kind):
            return value
        self.complain(key, value)
        return None

    def text(self, key: str) -> str:
        value = self.raw.get(key, "")
        if type(value) is str:
            return value
        return str(value) if type(value) in (int, float) else self._typed(key, str) or ""

    def flag(self, key: str) -> bool:
        value = self.raw.get(key, False)
        if type(value) is bool:
            return value
        if str(value).lower() in ("true", "false"):
            return str(value).lower() == "true"
        return bool(self._typed(key, bool))

    def number(self, key: str) -> int | None:
        value = self.raw.get(key)
        return None if value is None or value == "" else self._integer(key, value)

    def _integer(self, key: str, value: Any) -> int | None:
        """Reads a whole number, also from a string (a priority) or a float (as older versions of jq write)."""
        with suppress(TypeError, ValueError, OverflowError):
            number = int(value)
            if abs(number) < 2**63:
                return number
        self.complain(key, value)
        return None

    def time(self, key: str) -> int:
        """Unix nanoseconds or ISO 8601. Go's zero time, like anything else that is no time, is zero."""
        value = self.raw.get(key)
        if value:
            with suppress(ValueError, OverflowError):
                numeric = isinstance(value, int | float) or str(value).isdecimal()
                time = int(value) if numeric else _parse_time(str(value))
                return time if is_time(time) else 0
        return 0

    def child(self, key: str) -> "Fields":
        if not self.raw:
            return self
        return Fields(self._typed(key, dict) or {}, self.tally, self.odd)

    def children(self, key: str, named_by: str = "") -> list["Fields"]:
        """The objects in a list or a map. One that lacks the field it is `named_by` is left out."""
        if (value := self.raw.get(key)) is None:
            return []
        found = []
        for item in value.values() if isinstance(value, dict) else self._typed(key, list) or ():
            if not isinstance(item, dict):
                self.complain(key, item)
            elif named_by and not (item.get(named_by) and type(item[named_by]) in (str, int)):
                self.complain(named_by, item.get(named_by))
            else:
                found.append(Fields(item, self.tally, self.odd))
        return found

    def texts(self, key: str) -> list[str]:
        return [str(item) for item in self._typed(key, list) or () if item is not None]

    def labels(self, key: str) -> dict[str, str]:
        if not (found := self._typed(key, dict)):
            return {}
        return {str(name): str(v).lower() if type(v) is bool else str(v) for name, v in found.items() if v is not None}

    def resource(self, key: str, zeros: bool = False) -> Resource:
        """Reads a resource. In the core's units. Releases before 1.0 wrote it as a string."""
        value = self.raw.get(key)
        if type(value) is str and (parsed := parse_resource(value)) is not None:
            return parsed
        amounts = (self._typed(key, dict) or {}).items()
        read = ((name, amount if type(amount) is int else self._integer(key, amount)) for name, amount in amounts)
        return {str(name): amount for name, amount in read if amount or (zeros and amount == 0)}

    def quantities(self, key: str) -> Resource:
        resource: Resource = {}
        for name, quantity in (self._typed(key, dict) or {}).items():
            try:
                resource |= _quantity(str(name), str(quantity))
            except ValueError:
                self.complain(key, quantity)
        return resource


def pod_key(identifier: str) -> str:
    """The UID in an id of a pod. In 1.5 an allocation id has a number after the UID."""
    return identifier[:36] if identifier[36:37] == "-" and identifier[37:].isdecimal() else identifier
