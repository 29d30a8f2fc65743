"""An incident's histories as tables, and the scheduler's totals at any time."""

from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from ykreplay.eventstore.model.resources import Resource, minus
from ykreplay.fsm import history, state
from ykreplay.fsm.circumstances import EvidenceGap
from ykreplay.fsm.history import ApplicationHistory, NodeHistory, PodHistory, ReservationHistory, SettingsHistory
from ykreplay.replay.history.derived.chunks import (
    Columns,
    Part,
    columns_in,
    from_columns,
    identity,
    parts_in,
    to_columns,
)
from ykreplay.replay.history.navigator import Navigator
from ykreplay.replay.questions.configuration import periods
from ykreplay.replay.questions.stats.curves import Amounts, Curves
from ykreplay.replay.questions.stats.figures import LATEST
from ykreplay.replay.questions.stats.leaks import identities, kept_charges
from ykreplay.replay.questions.stats.table import Mask, Numbers, Table
from ykreplay.replay.scheduling.over_time import Series

_ROOMY = 2.0**48  # a node of unknown size may have room for anything


class NodeSpell(NamedTuple):
    """A stretch of time in which a node stayed the same."""

    node: int  # its code in the table of pods
    since: int
    until: int
    offered: Resource | None  # to YuniKorn's pods
    is_open: bool


class HistoryTables:
    def __init__(self, incident: Navigator, chunks: list[bytes] | None = None) -> None:
        """With `chunks` that are narrowed to a stretch of time, the totals are right only in that stretch."""
        self.incident, self.chunks = incident, chunks or incident.history_chunks()
        self._pod_pieces = self._pieces(PodHistory)
        self.pods = self._joined_pods()
        self.applications = Table(self._pieces(ApplicationHistory))
        self.nodes = history.joined_nodes(self.parts(NodeHistory))
        self.node_spells = [spell for node in self.nodes for spell in self._spells_of(node)]
        self._settings = self.parts(SettingsHistory)
        self.periods = periods(self._settings)
        # When each pod held its resources. What is still held is held for ever, and what was never placed for no time.
        self.since = np.where(self.pods["placed"] != 0, self.dated(self.pods["placed"]), LATEST)
        self.until = np.maximum(self.since, self.ending(self.pods["released"]))
        self.amounts = cache(self._amounts)
        self.used = cache(self._used)
        self._held = cache(self._holding)
        self._with_room = cache(self._count_nodes)
        self._room = cache(self._free)

    def parts(self, kind: type[Part]) -> list[Part]:
        return [part for chunk in self.chunks for part in parts_in(chunk, kind)]

    def _pieces(self, kind: type[history.History]) -> list[Columns]:
        return list(filter(None, (columns_in(chunk, kind) for chunk in self.chunks)))

    def _joined_pods(self) -> Table:
        """One row for each pod. Only those in several parts, as what lived through a restart is, become objects."""
        by_piece = [np.frombuffer(piece.numbers["identity"], "<i8") for piece in self._pod_pieces]
        self._identities = np.concatenate([np.zeros(0, np.int64), *by_piece])
        self._piece_ends = np.cumsum([len(some) for some in by_piece], dtype=np.int64)
        ordered = np.sort(self._identities)
        repeated = np.isin(self._identities, ordered[1:][ordered[1:] == ordered[:-1]])
        joined = self._histories_in(repeated)
        if not joined:
            return Table(self._pod_pieces)
        rows = np.concatenate([~repeated, np.ones(len(joined), bool)])
        return Table([*self._pod_pieces, to_columns(PodHistory, joined)], rows)

    def _histories_in(self, wanted: Mask) -> list[PodHistory]:
        parts = []
        for piece, rows in zip(self._pod_pieces, np.split(wanted, self._piece_ends), strict=False):
            if rows.any():
                parts += from_columns(PodHistory, piece, np.flatnonzero(rows).tolist())
        return history.joined_pods(parts)

    def add_attribute(self, name: str) -> None:
        """Gives the table of pods a column for that attribute."""
        values = {identity(uid): attributes.get(name) for uid, attributes in self.incident.pod_attributes.items()}
        self.pods.add_labels(name, map(values.get, self.pods["identity"].tolist()))

    def histories_of(self, wanted: Numbers) -> list[PodHistory]:
        """The pods that have these values in the column `identity`."""
        return self._histories_in(np.isin(self._identities, wanted))

    @cached_property
    def charged_until(self) -> Numbers:
        """As `until`, but for its queue, which a fault can leave charged for a pod that the core has let go."""
        until, kept = self.until.copy(), kept_charges(self.incident.conclusions)
        times = dict(zip(identities(kept).tolist(), kept.values(), strict=True))
        for row in np.flatnonzero(np.isin(self.pods["identity"], list(times)) & (self.since < until)).tolist():
            until[row] = max(until[row], times[int(self.pods["identity"][row])])
        return until

    def dated(self, times: Numbers) -> Numbers:
        """The times, with a step of unknown time put at the event that shows it."""
        seqs, inverse = np.unique(-times[times < 0], return_inverse=True)
        times, fallback = times.copy(), self.incident.conclusions.end
        shown = [self.incident.ordered.event(seq).time or fallback for seq in seqs.tolist()]
        times[times < 0] = np.array(shown, np.int64)[inverse]
        return times

    def ending(self, times: Numbers) -> Numbers:
        """As `dated`, with a step that was never taken put at the end of time."""
        return np.where(times == 0, LATEST, self.dated(times))

    @cached_property
    def resources(self) -> list[str]:
        names = {name for size in self.pods.labels("resource") for name, _ in size or ()}
        return sorted(names, key=lambda name: (name != "vcore", name != "memory", name))

    @cached_property
    def whole(self) -> Series:
        """1 while all that the scheduler held is known: from its start or a dump, up to a break."""
        gaps = self.parts(EvidenceGap) if self.incident.conclusions.gaps else []
        steps = [(run.seq, 0, run.time, run.from_start) for run in self.incident.conclusions.runs]
        steps += [(gap.at.seq, 0, gap.at.time, False) for gap in gaps]
        steps += [(step.at.seq, 1, step.at.time, True) for step in self._settings if step.reason == "dump"]
        steps.sort()
        times = np.maximum.accumulate(np.array([step[2] for step in steps], np.int64))
        return Series(times, np.array([step[3] for step in steps], float))

    def is_whole_at(self, time: int) -> bool:
        return bool(self.whole.at(np.array([time]))[0])

    def _amounts(self, resource: str) -> Amounts:
        by_size = [dict(size or ()).get(resource, 0) for size in self.pods.labels("resource")]
        return np.array(by_size, float)[self.pods["resource"]]

    def _holding(self, queue: str) -> tuple[Mask, Curves]:
        inside = [path for path in self.pods.codes["queue"] if state.within(path, queue)]
        rows = self.pods.having("queue", inside) & (self.since < self.until)
        return rows, Curves(np.zeros(rows.sum(), np.int64), self.since[rows], self.charged_until[rows])

    def _used(self, queue: str, resource: str) -> Series:
        rows, curves = self._held(queue)
        return Series(curves.times, curves.values(self.amounts(resource)[rows]))

    def _spells_of(self, node: NodeHistory) -> Iterator[NodeSpell]:
        """Also gives the node a code, if it never had a pod."""
        codes = self.pods.codes["node"]
        ends = [*(later.at.time for later in node.stages[1:]), LATEST]
        for stage, until in zip(node.stages, ends, strict=True):
            if stage.reason in ("open", "closed"):
                yield NodeSpell(
                    node=codes.setdefault(node.name, len(codes)),
                    since=stage.at.time,
                    until=max(stage.at.time, until),
                    offered=None if stage.capacity is None else minus(stage.capacity, stage.occupied or {}),
                    is_open=stage.reason == "open",
                )

    @cached_property
    def _open_spells(self) -> list[NodeSpell]:
        return [spell for spell in self.node_spells if spell.is_open]

    @cached_property
    def reservations(self) -> Numbers:
        """Every reservation, in three rows: the node's code, and two times."""
        codes = self.pods.codes["node"] if self.node_spells else {}
        spells = [
            (codes[part.node], part.since, LATEST if part.until is None else max(part.since, part.until))
            for part in self.parts(ReservationHistory)
            if part.node in codes
        ]
        return np.array(spells, np.int64).reshape(-1, 3).T

    @cached_property
    def _on_nodes(self) -> tuple[Mask, Curves, Numbers]:
        """The curves' rows are the pods that were placed, the spells in which a node was open, and the reservations."""
        rows = self.since < self.until
        spells = (
            np.array([(spell.node, spell.since, spell.until) for spell in self._open_spells], np.int64).reshape(-1, 3).T
        )
        held = (self.pods["node"][rows], self.since[rows], self.until[rows])
        curves = Curves(*(np.concatenate(parts) for parts in zip(held, spells, self.reservations, strict=True)))
        return rows, curves, np.argsort(curves.times, kind="stable")

    def _free(self, resource: str) -> Amounts:
        rows, curves, _ = self._on_nodes
        offered = [_ROOMY if spell.offered is None else spell.offered.get(resource, 0) for spell in self._open_spells]
        parts = (-self.amounts(resource)[rows], np.array(offered, float), np.zeros(self.reservations.shape[1]))
        return curves.values(np.concatenate(parts))

    @cached_property
    def _unreserved(self) -> Mask:
        rows, curves, _ = self._on_nodes
        others = rows.sum() + len(self._open_spells)
        unreserved: Mask = curves.values(np.repeat([0.0, 1.0], [others, self.reservations.shape[1]])) == 0
        return unreserved

    def nodes_with_room(self, size: Resource, unreserved: bool) -> Series:
        """How many open nodes had room for that size, over time."""
        return self._with_room(tuple(item for item in size.items() if item[1] > 0), unreserved)

    def _count_nodes(self, size: tuple[tuple[str, Any], ...], unreserved: bool) -> Series:
        _, curves, by_time = self._on_nodes
        if not size or not self.node_spells:
            return Series(np.zeros(1, np.int64), np.ones(1))
        fits = np.logical_and.reduce([self._room(name) >= amount for name, amount in size])
        if unreserved:
            fits &= self._unreserved
        changes = np.diff(fits.astype(np.int8), prepend=np.int8(0))[by_time]
        moved = np.flatnonzero(changes)
        return Series(curves.times[by_time[moved]], np.cumsum(changes[moved], dtype=float))


def shared_tables(incident: Navigator, chunks: list[bytes]) -> HistoryTables:
    """An answer or a report asks for the same chunks many times over, and in a large cluster each time is slow."""
    return incident.remembered(chunks, lambda: HistoryTables(incident, chunks))
