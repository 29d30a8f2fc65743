"""The invariants, one to a file, in the order in which they are documented."""

from ykreplay.replay.diagnosis.rules.allocation_without_pod import AllocationWithoutPod
from ykreplay.replay.diagnosis.rules.application_state import ApplicationState
from ykreplay.replay.diagnosis.rules.ask_without_pod import AskWithoutPod
from ykreplay.replay.diagnosis.rules.base import Rule
from ykreplay.replay.diagnosis.rules.crash import Crash
from ykreplay.replay.diagnosis.rules.gang_deadlock import GangDeadlock
from ykreplay.replay.diagnosis.rules.illegal_transition import IllegalTransition
from ykreplay.replay.diagnosis.rules.ledger_mismatch import LedgerMismatch
from ykreplay.replay.diagnosis.rules.occupied_mismatch import OccupiedMismatch
from ykreplay.replay.diagnosis.rules.placeholder_count import PlaceholderCount
from ykreplay.replay.diagnosis.rules.pod_without_ask import PodWithoutAsk
from ykreplay.replay.diagnosis.rules.request_backlog import RequestBacklog
from ykreplay.replay.diagnosis.rules.starved_ask import StarvedAsk

RULES: tuple[type[Rule], ...] = (
    Crash,
    PlaceholderCount,
    AllocationWithoutPod,
    AskWithoutPod,
    PodWithoutAsk,
    LedgerMismatch,
    OccupiedMismatch,
    StarvedAsk,
    GangDeadlock,
    RequestBacklog,
    ApplicationState,
    IllegalTransition,
)
