"""Saving the state. A small one is plain JSON.

A large one has each pod, application and node encoded by itself. It can then be saved as a patch on an earlier one,
and loaded without decoding what nobody asks for.
"""

from collections import UserDict
from collections.abc import Callable, ItemsView, Sequence, ValuesView
from copy import copy
from itertools import chain, compress, repeat
from operator import ne
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ykreplay.fsm.state import Application, Node, Pod, State

LARGE = 5000  # pods, applications and nodes together

# JSON, because a wrong total can outgrow 64 bits.
_encode = msgspec.json.Encoder().encode
_decode_state = msgspec.json.Decoder(State).decode
_TABLES: dict[str, Any] = {"pods": Pod, "applications": Application, "nodes": Node}


class Patch(Struct, array_like=True):
    base: int  # the position of the state that it patches; 0 if it is whole
    rest: bytes
    changed: dict[str, dict[str, bytes]]  # by table and key
    gone: dict[str, list[str]]


Saved = bytes | Patch


class _Table(UserDict[str, Any]):
    """A table of the state whose entries stay encoded until they are asked for."""

    def __init__(self, kind: Any, entries: dict[str, Any]) -> None:
        self.data = entries
        self._decode = msgspec.json.Decoder(kind).decode
        self._is_decoded = False

    def __getitem__(self, key: str) -> Any:
        found = self.data[key]
        if type(found) is bytes:
            found = self.data[key] = self._decode(found)
        return found

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self.data else default

    def decoded(self) -> dict[str, Any]:
        if not self._is_decoded:
            decode, self._is_decoded = self._decode, True
            self.data.update([(key, decode(found)) for key, found in self.data.items() if type(found) is bytes])
        return self.data

    def values(self) -> ValuesView[Any]:
        return self.decoded().values()

    def items(self) -> ItemsView[str, Any]:
        return self.decoded().items()


def size_of(state: State) -> int:
    return len(state.pods) + len(state.applications) + len(state.nodes)


def frozen(state: State) -> Saved:
    """A whole state, to be kept in memory. It shares the entries that have not been decoded."""
    tables = {name: getattr(state, name) for name in _TABLES}
    if size_of(state) < LARGE:
        plain = {name: table.decoded() for name, table in tables.items() if isinstance(table, _Table)}
        return _encode(replace(state, below={}, **plain))
    return _patch(state, 0, {name: _encoded(getattr(table, "data", table)) for name, table in tables.items()}, {})


def _encoded(entries: dict[str, Any]) -> dict[str, bytes]:
    return entries | {key: _encode(found) for key, found in entries.items() if type(found) is not bytes}


def _patch(state: State, base: int, changed: dict[str, dict[str, bytes]], gone: dict[str, list[str]]) -> Patch:
    return Patch(base, _encode(replace(state, below={}, pods={}, applications={}, nodes={})), changed, gone)


def to_bytes(saved: Saved) -> bytes:
    return saved if isinstance(saved, bytes) else msgspec.msgpack.encode(saved)


def from_bytes(data: bytes) -> Saved:
    return data if data.startswith(b"{") else msgspec.msgpack.decode(data, type=Patch)


def restored(saved: Sequence[Saved], lazily: bool = False) -> State:
    """The state that a whole one and the patches after it add up to."""
    entries: dict[str, dict[str, bytes]] = {name: {} for name in _TABLES}
    for patch in saved:
        if isinstance(patch, bytes):
            return _decode_state(patch)
        for name, table in entries.items():
            for key in patch.gone.get(name, ()):
                del table[key]
            table.update(patch.changed[name])
        rest = patch.rest
    tables = {name: _Table(_TABLES[name], table) for name, table in entries.items()}
    return replace(
        _decode_state(rest), **{name: table if lazily else table.decoded() for name, table in tables.items()}
    )


def changed(saved: Saved, change: Callable[[Any], Any]) -> Saved:
    """The same with `change` applied to the state, to each of its entries and to their keys."""
    if isinstance(saved, bytes):
        return _encode(change(_decode_state(saved)))
    entries = {}
    for name, table in saved.changed.items():
        decode = msgspec.json.Decoder(_TABLES[name]).decode
        entries[name] = {change(key): _encode(change(decode(entry))) for key, entry in table.items()}
    gone = {name: change(keys) for name, keys in saved.gone.items()}
    return Patch(saved.base, _encode(change(_decode_state(saved.rest))), entries, gone)


class Patcher:
    """Saves one state again and again. What has changed is found by comparing, so no handler has to say."""

    def __init__(self) -> None:
        self._seq = self._entries_written = 0
        self._saved: dict[str, dict[str, Any]] = {}

    def save(self, state: State) -> Saved:
        if size_of(state) < LARGE:
            self._saved = {}
            return frozen(state)
        # Loading reads every patch, so begin again once half of what they hold is out of date.
        if not self._saved or self._entries_written > 2 * size_of(state):
            self._seq, self._entries_written, self._saved = 0, 0, {name: {} for name in _TABLES}
        entries, gone = {}, {}
        for name, saved in self._saved.items():
            # No field of a pod is changed in place, so a shallow copy shows any change, and is quicker than its bytes.
            now: dict[str, Any] = state.pods if name == "pods" else _encoded(getattr(state, name))
            gone[name] = _out_of_place(saved, now)
            for key in gone[name]:
                del saved[key]
            # `now` begins with `saved`, so they are compared in step, and all that follows is new. With the shortcut
            # in `_out_of_place`, that saves 0.2 s of the 4 s in which 55,000 live pods are imported.
            is_new = chain(map(ne, saved.values(), now.values()), repeat(True))
            new = dict(compress(now.items(), is_new))
            saved.update(zip(new, map(copy, new.values()), strict=True))
            entries[name] = _encoded(new)
            self._entries_written += len(new)
        base, self._seq = self._seq, state.seq
        return _patch(state, base, entries, gone)


def _out_of_place(saved: dict[str, Any], now: dict[str, Any]) -> list[str]:
    """The keys that have gone, or have come again and so stand later. Without them, `now` begins with `saved`."""
    keys = [*now, None]
    if keys[: len(saved)] == list(saved):
        return []
    index, found = 0, []
    for key in saved:
        if key == keys[index]:
            index += 1
        else:
            found.append(key)
    return found
