"""Turns the texts, lists and maps of a file that people write into typed data and back, as the annotations say."""

import difflib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from msgspec import NODEFAULT, Struct, structs

from ykreplay.eventstore.ingest.lined_yaml import Lined, line_of

# For each key of a map, the attribute that it sets, or the keys below it if it only groups them. "" sets nothing.
Keys = dict[str, "str | Keys"]
KeyPath = tuple[str | int, ...]

_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}
_SHAPES = {str: "a single value", list: "a list", Lined: "a map", NoneType: "nothing"}


class Mistake(ValueError):
    """Something wrong in a file, at a line or at a path of keys and indexes."""

    def __init__(self, message: str, *path: str | int, line: int = 0) -> None:
        super().__init__(message)
        self.path: KeyPath = path
        self.line = line


@dataclass(frozen=True, eq=False)
class Spelling:
    """Annotates a field that is written in a form of its own. `read` takes a `written`, and raises ValueError."""

    read: Callable[[Any], Any]
    write: Callable[[Any], Any]
    written: Any = str


class YamlEntry(Struct, gc=False):
    """A value in the file. The items of a list go by the list's key."""

    value: Any
    key: str = ""
    line: int = 1
    quoted: bool = False

    def mistake(self, message: str) -> Mistake:
        return Mistake(message, self.key, line=self.line)


def suggestion(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(known)[:5000], 1)
    return f"; did you mean {close[0]}?" if close else ""


class Dialect:
    """One kind of file. In this one a struct's keys are its field names, and the first mistake is raised."""

    def keys(self, kind: type[Struct]) -> Keys:
        return _own_keys(kind)

    def types(self, kind: type[Struct]) -> dict[str, Any]:
        return _types(kind)

    def wrong_type(self, entry: YamlEntry, expected: str) -> None:
        raise entry.mistake(f"expected {expected}, but found {_SHAPES[type(entry.value)]}")

    def unknown_key(self, entry: YamlEntry, known: Keys) -> None:
        hint = suggestion(entry.key, known) or f"; the keys are {', '.join(known)}"
        raise entry.mistake(f"there is no such key{hint}")

    def repeated_key(self, key: str, line: int) -> None:
        raise Mistake("it is given twice", key, line=line)

    def read(self, kind: Any, entry: YamlEntry) -> Any:
        origin, arguments = _parts(kind)
        if origin in (str, int, float, bool):
            return self.scalar(origin, entry)
        if origin is Annotated:
            return self._spelled(arguments[1], entry)
        if origin is Literal:
            return self._choice(entry, {choice.lower(): choice for choice in arguments})
        if origin is list:
            return [self.read(arguments[0], item) for item in self.items(arguments[0], entry)]
        if origin is dict:
            entries = self._entries(entry)
            return {
                one.key: self.read(arguments[1], structs.replace(one, key=f"{entry.key}.{one.key}")) for one in entries
            }
        if origin is Any:
            return entry.value
        kind = self._tagged(origin, entry)
        types, given = self.types(kind), list(self._given(self.keys(kind), entry))
        values = {attribute: self.read(types[attribute], one) for attribute, one in given if attribute}
        return self.build(kind, values, entry, given)

    def scalar(self, kind: type, entry: YamlEntry) -> Any:
        text = entry.value
        if not isinstance(text, str):
            self.wrong_type(entry, "a single value")
        if kind is bool:
            return self._choice(entry, _TRUTHS)
        if kind is int and not (text.removeprefix("-").isdecimal() and len(text) < 19):
            raise entry.mistake(f"{text!r} is not a whole number")
        return kind(text)

    def items(self, kind: Any, entry: YamlEntry) -> list[YamlEntry]:
        if not isinstance(entry.value, list):
            self.wrong_type(entry, "a list")
            return []
        return [YamlEntry(item, entry.key, line_of(item) or entry.line) for item in entry.value]

    def build(
        self, kind: type[Struct], values: dict[str, Any], entry: YamlEntry, given: list[tuple[str, YamlEntry]]
    ) -> Any:
        for name, default in _defaults(kind).items():
            if default is NODEFAULT and name not in values:
                raise entry.mistake(f"`{name}` is missing")
        return kind(**values)

    def _entries(self, entry: YamlEntry) -> list[YamlEntry]:
        mapping = entry.value
        if isinstance(mapping, Lined):
            for key, line in mapping.repeated:
                self.repeated_key(key, line)
            return [
                YamlEntry(value, key, mapping.lines[key], bool(mapping.styles[key])) for key, value in mapping.items()
            ]
        if isinstance(mapping, dict):
            return [YamlEntry(value, str(key), entry.line) for key, value in mapping.items()]
        self.wrong_type(entry, "a map")
        return []

    def _given(self, keys: Keys, entry: YamlEntry) -> Iterator[tuple[str, YamlEntry]]:
        """Each entry that has a value, with the attribute that it sets."""
        for one in self.keyed_entries(entry):
            target = keys.get(one.key)
            if target is None:
                self.unknown_key(one, keys)
            elif one.value is None:
                continue
            elif isinstance(target, str):
                yield target, one
            else:
                yield "", one
                yield from self._given(target, one)

    def keyed_entries(self, entry: YamlEntry) -> list[YamlEntry]:
        """The entries of a map whose keys are the dialect's own, and not names."""
        return self._entries(entry)

    def _spelled(self, spelling: Spelling, entry: YamlEntry) -> Any:
        written = self.read(spelling.written, entry)
        try:
            return spelling.read(written)
        except ValueError as error:
            raise Mistake(str(error), entry.key, line=getattr(error, "line", 0) or entry.line) from None

    def _choice(self, entry: YamlEntry, choices: dict[str, Any]) -> Any:
        if self.scalar(str, entry).lower() not in choices:
            raise entry.mistake(f"{entry.value!r} is not one of {', '.join(choices)}")
        return choices[entry.value.lower()]

    def _tagged(self, base: type[Struct], entry: YamlEntry) -> Any:
        """The subclass that the entry names, if the struct is a family of them."""
        key = base.__struct_config__.tag_field
        if not key:
            return base
        kinds = {str(kind.__struct_config__.tag): kind for kind in base.__subclasses__()}
        for one in self._entries(entry):
            if one.key == key:
                return self._choice(one, kinds)
        raise entry.mistake(f"`{key}` is missing; it is one of {', '.join(kinds)}")

    def write(self, kind: Any, value: Any) -> Any:
        origin, arguments = _parts(kind)
        if origin is Annotated:
            return arguments[1].write(value)
        if origin is list:
            return [self.write(arguments[0], item) for item in value]
        if origin is dict:
            return {key: self.write(arguments[1], item) for key, item in value.items()}
        if not isinstance(value, Struct):
            return value
        types, config = self.types(type(value)), value.__struct_config__
        values = {name: self.write(types[name], item) for name, item in self.to_write(value).items()}
        tag = {config.tag_field: config.tag} if config.tag_field else {}
        return tag | _under_keys(self.keys(type(value)), values)

    def to_write(self, record: Struct) -> dict[str, Any]:
        """The attributes that differ from their defaults."""
        defaults = _defaults(type(record))
        return {name: value for name, value in structs.asdict(record).items() if value != defaults[name]}


def _under_keys(keys: Keys, values: dict[str, Any]) -> dict[str, Any]:
    document = {}
    for key, target in keys.items():
        if isinstance(target, str):
            if target in values:
                document[key] = values[target]
        elif section := _under_keys(target, values):
            document[key] = section
    return document


@cache
def _parts(kind: Any) -> tuple[Any, tuple[Any, ...]]:
    """The origin and arguments of a type, without its `| None`."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        (only,) = set(arguments) - {NoneType}
        return _parts(only)
    return origin or kind, arguments


@cache
def _types(kind: type[Struct]) -> dict[str, Any]:
    return get_type_hints(kind, include_extras=True)


@cache
def _own_keys(kind: type[Struct]) -> Keys:
    keys: Keys = {name: name for name in kind.__struct_fields__}
    if tag := kind.__struct_config__.tag_field:
        keys[tag] = ""
    return keys


@cache
def _defaults(kind: type[Struct]) -> dict[str, Any]:
    fields = structs.fields(kind)
    return {one.name: one.default if one.default_factory is NODEFAULT else one.default_factory() for one in fields}
