"""The pods that the scheduler is proven to have held on to after they were gone."""

from collections.abc import Iterable

import numpy as np

from ykreplay.replay.diagnosis.findings import Conclusions
from ykreplay.replay.history.derived.chunks import identity
from ykreplay.replay.questions.stats.figures import LATEST
from ykreplay.replay.questions.stats.table import Numbers


def leaked_uids(conclusions: Conclusions) -> set[str]:
    return {key for fault in conclusions.faults if fault.retains for key in fault.keys}


def kept_charges(conclusions: Conclusions) -> dict[str, int]:
    """Until when a queue stayed charged for each pod that the core had otherwise let go. No history shows that."""
    return {
        key: LATEST if fault.ongoing else fault.until
        for fault in conclusions.faults
        if fault.retains == "charge"
        for key in fault.keys
    }


def identities(uids: Iterable[str]) -> Numbers:
    """The numbers that stand for these UIDs in the table of pods."""
    return np.array([identity(uid) for uid in uids], np.int64)
