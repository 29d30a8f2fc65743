"""The invariants, one to a file, in the order in which they are documented."""

from replay.rules.allocation_without_pod import AllocationWithoutPod
from replay.rules.application_state import ApplicationState
from replay.rules.ask_without_pod import AskWithoutPod
from replay.rules.base import Rule
from replay.rules.crash import Crash
from replay.rules.gang_deadlock import GangDeadlock
from replay.rules.illegal_transition import IllegalTransition
from replay.rules.ledger_mismatch import LedgerMismatch
from replay.rules.occupied_mismatch import OccupiedMismatch
from replay.rules.placeholder_count import PlaceholderCount
from replay.rules.pod_without_ask import PodWithoutAsk
from replay.rules.request_backlog import RequestBacklog
from replay.rules.starved_ask import StarvedAsk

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
