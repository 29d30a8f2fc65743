"""The columns of many chunks as one table of arrays."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ykreplay.replay.history.derived.columns import Columns

Numbers = NDArray[np.int64]
Mask = NDArray[np.bool_]


class Table:
    def __init__(self, pieces: Iterable[Columns]) -> None:
        """There must be a piece, though it may be empty."""
        self.codes: dict[str, dict[Any, int]] = {}
        parts: dict[str, list[Numbers]] = {}
        for piece in pieces:
            for name, packed in piece.numbers.items():
                column = np.frombuffer(packed, "<i8")
                if name in piece.labels:
                    codes, labels = self.codes.setdefault(name, {}), piece.labels[name]
                    if name == "size":
                        labels = [None if size is None else tuple(sorted(map(tuple, size))) for size in labels]
                    column = np.array([codes.setdefault(label, len(codes)) for label in labels], np.int64)[column]
                parts.setdefault(name, []).append(column)
        self.columns = {name: np.concatenate(some) for name, some in parts.items()}

    def __getitem__(self, name: str) -> Numbers:
        return self.columns[name]

    def keep(self, rows: Mask) -> None:
        self.columns = {name: column[rows] for name, column in self.columns.items()}

    def labels(self, name: str) -> list[Any]:
        return list(self.codes[name])

    def having(self, name: str, labels: Iterable[Any]) -> Mask:
        codes = self.codes[name]
        wanted = np.zeros(len(codes), bool)
        wanted[[codes[label] for label in labels if label in codes]] = True
        return wanted[self[name]]

    def recoded(self, name: str, other: "Table") -> Numbers:
        """A column in the codes of another table, with -1 for a label that it lacks."""
        return np.array([other.codes[name].get(label, -1) for label in self.codes[name]], np.int64)[self[name]]
