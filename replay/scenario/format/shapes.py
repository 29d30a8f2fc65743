"""Turns the texts, lists and mappings of a file into typed data and back, as the annotations say."""

import difflib
from collections.abc import Callable, Iterable
from copy import copy
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from msgspec import NODEFAULT, Struct, structs

from ykreplay.eventstore.ingest.lined_yaml import Lined
from ykreplay.replay.scenario.format.spelling import Mistake, Spelling

Convert = Callable[[Any], Any]

_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}
_SHAPES = {str: "a single value", list: "a list", Lined: "keys with values", NoneType: "nothing"}


def suggestion(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(known)[:5000], 1)
    return f"; did you mean {close[0]}?" if close else ""


def _shaped(value: Any, shape: type) -> Any:
    if type(value) is not shape:
        raise Mistake(f"expected {_SHAPES[shape]}, but found {_SHAPES[type(value)]}")
    if isinstance(value, Lined) and value.repeated:
        raise Mistake("it is given twice", value.repeated[0][0], line=value.repeated[0][1])
    return value


def _at(key: str | int, read: Convert, value: Any) -> Any:
    try:
        return read(value)
    except Mistake as inner:
        raise Mistake(str(inner), key, *inner.place, line=inner.line) from None
    except ValueError as error:
        raise Mistake(str(error), key) from None


def _choice(value: Any, choices: dict[str, Any]) -> Any:
    if _shaped(value, str).lower() not in choices:
        raise Mistake(f"{value!r} is not one of {', '.join(choices)}")
    return choices[value.lower()]


def _whole_number(value: Any) -> int:
    if not (_shaped(value, str).removeprefix("-").isdecimal() and len(value) < 19):
        raise Mistake(f"{value!r} is not a whole number")
    return int(value)


@cache
def converters(kind: Any) -> tuple[Convert, Convert]:
    """The reader and the writer of a type."""
    if kind is Any:
        return (lambda value: value,) * 2
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        spelling: Spelling = arguments[1]
        read_text = converters(spelling.written)[0]
        return lambda value: spelling.read(read_text(value)), spelling.write
    if origin in (Union, UnionType):
        (only,) = set(arguments) - {NoneType}
        return converters(only)
    if origin is Literal:
        choices = {choice.lower(): choice for choice in arguments}
        return lambda value: _choice(value, choices), str
    if origin is list:
        read, write = converters(arguments[0])
        return (
            lambda items: [_at(index, read, item) for index, item in enumerate(_shaped(items, list))],
            lambda items: list(map(write, items)),
        )
    if origin is dict:
        read, write = converters(arguments[1])
        return (
            lambda items: {key: _at(key, read, item) for key, item in _shaped(items, Lined).items()},
            lambda items: {key: write(item) for key, item in items.items()},
        )
    if issubclass(kind, Struct):
        return _tagged(kind) if kind.__struct_config__.tag_field else _record(kind)
    readers: dict[type, Convert] = {
        str: lambda value: _shaped(value, str),
        int: _whole_number,
        bool: lambda value: _choice(value, _TRUTHS),
    }
    return readers[kind], kind


def _record(kind: type[Struct]) -> tuple[Convert, Convert]:
    hints = get_type_hints(kind, include_extras=True)
    fields = structs.fields(kind)
    readers = {field.name: converters(hints[field.name])[0] for field in fields}
    required = [field.name for field in fields if field.required]
    defaults = {f.name: f.default if f.default_factory is NODEFAULT else f.default_factory() for f in fields}
    writers = [(field.name, converters(hints[field.name])[1], defaults[field.name]) for field in fields]

    def read(mapping: Any) -> Struct:
        values = {}
        for key, value in _shaped(mapping, Lined).items():
            if key not in readers:
                hint = suggestion(key, readers) or f"; the keys are {', '.join(readers)}"
                raise Mistake(f"there is no such key{hint}", key)
            if value is not None:
                values[key] = _at(key, readers[key], value)
        for key in required:
            if key not in values:
                raise Mistake(f"`{key}` is missing")
        return kind(**values)

    def write(record: Struct) -> dict[str, Any]:
        return {name: put(value) for name, put, default in writers if (value := getattr(record, name)) != default}

    return read, write


def _tagged(base: type[Struct]) -> tuple[Convert, Convert]:
    key = str(base.__struct_config__.tag_field)
    kinds = {str(kind.__struct_config__.tag): _record(kind) for kind in base.__subclasses__()}

    def read(mapping: Any) -> Any:
        rest = copy(_shaped(mapping, Lined))
        if key not in rest:
            raise Mistake(f"`{key}` is missing; it is one of {', '.join(kinds)}")
        return _at(key, lambda tag: _choice(tag, kinds), rest.pop(key))[0](rest)

    def write(record: Struct) -> dict[str, Any]:
        tag = str(record.__struct_config__.tag)
        return {key: tag, **kinds[tag][1](record)}

    return read, write
