"""The columns of many chunks as one table of arrays."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ykreplay.fsm.history import History
from ykreplay.replay.history.derived.chunks import Columns, fields_in

Numbers = NDArray[np.int64]
Mask = NDArray[np.bool_]
Codes = dict[Any, int]  # the number that stands for each label


class _CodesByColumn(dict[str, Codes]):
    def __init__(self, load: Callable[[str], object]) -> None:
        self._load = load

    def __missing__(self, name: str) -> Codes:
        self._load(name)
        return self.setdefault(name, {})


class Table:
    """Reads a column when it is first asked for. With `rows`, it has only those rows of the pieces."""

    def __init__(self, pieces: Iterable[Columns], rows: Mask | None = None) -> None:
        self._pieces, self._rows = list(pieces), rows
        self._columns: dict[str, Numbers] = {}
        self.codes = _CodesByColumn(self.__getitem__)

    def __getitem__(self, name: str) -> Numbers:
        if name not in self._columns:
            column = np.concatenate([np.zeros(0, np.int64), *(self._read(piece, name) for piece in self._pieces)])
            self._columns[name] = column if self._rows is None else column[self._rows]
        return self._columns[name]

    def _read(self, piece: Columns, name: str) -> Numbers:
        column = np.frombuffer(piece.numbers[name], "<i8")
        if name not in piece.labels:
            return column
        labels = piece.labels_of(name)
        if name == "resource":
            labels = list(map(_size_label, labels))
        recoded: Numbers = self._coded(name, labels)[column]
        return recoded

    def _coded(self, name: str, labels: Iterable[Any]) -> Numbers:
        codes = self.codes.setdefault(name, {})
        return np.array([codes.setdefault(label, len(codes)) for label in labels], np.int64)

    def add_labels(self, name: str, labels: Iterable[Any]) -> None:
        """Adds a column, from a label for each row."""
        self._columns[name] = self._coded(name, labels)

    def labels(self, name: str) -> list[Any]:
        return list(self.codes[name])

    def each_row(self, kind: type[History], fields: Sequence[str]) -> Iterator[tuple[Any, ...]]:
        """The values of those fields as the histories have them, with one piece decoded at a time."""
        rows = chain.from_iterable(zip(*fields_in(kind, piece, fields), strict=True) for piece in self._pieces)
        return rows if self._rows is None else compress(rows, self._rows.tolist())

    def having(self, name: str, labels: Iterable[Any]) -> Mask:
        codes = self.codes[name]
        wanted = np.zeros(len(codes), bool)
        wanted[[codes[label] for label in labels if label in codes]] = True
        return wanted[self[name]]

    def recoded(self, name: str, codes: Codes) -> Numbers:
        """A column in the codes of another table, with -1 for a label that those lack."""
        return np.array([codes.get(label, -1) for label in self.codes[name]], np.int64)[self[name]]


def _size_label(size: list[tuple[str, int]] | None) -> tuple[tuple[str, float], ...] | None:
    """A size in one spelling. The amounts are floats, because a wrong one can outgrow 64 bits."""
    if size is None:
        return None
    return tuple(sorted((name, float(amount)) for name, amount in size))
