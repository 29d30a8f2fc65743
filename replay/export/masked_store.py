"""An incident's snapshots and histories under pseudonyms, which saves folding a long incident again.

One that cannot be masked exactly counts as lost, so the masked events are folded from the last one before it.
"""

from contextlib import suppress
from functools import cache

import msgspec
from msgspec.structs import replace

from ykreplay.eventstore.redaction.copies import CopyRedactor, NotACopy
from ykreplay.eventstore.redaction.log import RedactedLog
from ykreplay.eventstore.store.derived import ChunkInfo, DerivedStore, SnapshotInfo, TransientStore
from ykreplay.fsm import saving
from ykreplay.replay.diagnosis import complaints
from ykreplay.replay.diagnosis.checker import decode_memory
from ykreplay.replay.diagnosis.context import identity_of
from ykreplay.replay.diagnosis.memory import Memory
from ykreplay.replay.history.derived import chunks

# Only constants of ours are ever put in these. A field that is not listed here is masked or refused.
_OWN_FIELDS = frozenset(
    {"rule", "pattern", "absent", "logger", "silent", "releases", "refusal_cause", "ledger", "books", "machine"}
    | {"release_basis", "repeats"}
)
_OWN_WORDS = frozenset({"", "Removed", "restart", "health check", "a queue", "a foreign pod"})


class MaskedStore(TransientStore):
    def __init__(self, log: RedactedLog, original: DerivedStore, keeps_histories: bool) -> None:
        super().__init__(log, original.version, keeps_histories)
        self._original, self._mask = original, CopyRedactor(log.names, _OWN_FIELDS, _OWN_WORDS)
        self._snapshot, self._chunk = cache(self._masked_snapshot), cache(self._masked_chunk)

    def snapshots(self) -> list[SnapshotInfo]:
        return sorted({info.key: info for info in (*self._original.snapshots(), *super().snapshots())}.values())

    def chunks(self) -> list[ChunkInfo]:
        return sorted({info.key: info for info in (*self._original.chunks(), *super().chunks())}.values())

    def read_snapshot(self, info: SnapshotInfo) -> tuple[bytes, bytes] | None:
        return super().read_snapshot(info) or self._snapshot(info)

    def read_chunk(self, info: ChunkInfo) -> bytes | None:
        return super().read_chunk(info) or self._chunk(info)

    def _masked_snapshot(self, info: SnapshotInfo) -> tuple[bytes, bytes] | None:
        with suppress(NotACopy):
            if found := self._original.read_snapshot(info):
                memory = self._masked_memory(decode_memory(found[1]))
                state = saving.changed(saving.from_bytes(found[0]), self._mask)
                return saving.to_bytes(state), msgspec.json.encode(memory)
        return None

    def _masked_chunk(self, info: ChunkInfo) -> bytes | None:
        with suppress(NotACopy):
            if chunk := self._original.read_chunk(info):
                return chunks.changed(chunk, self._mask)
        return None

    def _masked_memory(self, memory: Memory) -> Memory:
        """Its keys are put together from names and words of ours. They are never shown, but must go on matching."""
        mask, violations, identities = self._mask, {}, {}
        for identity, violation in memory.violations.items():
            masked = replace(mask(replace(violation, owner="")), owner=self._owner(violation.owner))
            identities[identity] = identity_of(masked.rule, masked.run, masked.evidence.key)
            violations[identities[identity]] = masked
        counted = {complaints.key_of(one.level, one.message): one for one in mask(list(memory.complaints.values()))}
        if len(violations) < len(memory.violations) or len(counted) < len(memory.complaints):
            raise NotACopy
        keyed = {
            "violations": violations,
            "open": {
                self._owner(owner): [identities[one] for one in found if one in identities]
                for owner, found in memory.open.items()
            },
            "deadlines": sorted((time, kind, mask(keys)) for time, kind, keys in memory.deadlines),
            "due": {self._owner(owner): time for owner, time in memory.due.items()},
            "right_at": {self._words(key): mark for key, mark in memory.right_at.items()},
            "notes": {self._words(key): mark for key, mark in memory.notes.items()},
            "complaints": counted,
        }
        rest: Memory = mask(replace(memory, **dict.fromkeys(keyed)))
        return replace(rest, **keyed)

    def _owner(self, owner: str) -> str:
        kind, colon, name = owner.partition(":")
        return kind + colon + self._mask.text(name)

    def _words(self, key: str) -> str:
        words = key.split(" ")
        for index, word in enumerate(words):
            with suppress(NotACopy):
                words[index] = self._mask.text(word)
        return " ".join(words)
