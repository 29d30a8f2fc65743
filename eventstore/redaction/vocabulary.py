"""The words that are known to be safe in free text: YuniKorn's, Kubernetes' and Go's own."""

import re

from ykreplay.eventstore.ingest import stacks
from ykreplay.eventstore.ingest.logs import messages

# Never replaced, even if something in the cluster has the same name.
OWN_NAMES = frozenset({"root", "default", "@recovery@", "*", "", "true", "false", "metadata.name"})
STANDARD_RESOURCE = re.compile(
    r"vcore|cpu|memory|pods|ephemeral-storage|hugepages-\d{1,4}[KMG]i|(?:nvidia|amd)\.com/gpu|\?"
    r"|attachable-volumes-(?:aws-ebs|azure-disk|cinder|gce-pd)"
)
# Kubernetes' own taints, which decide where a pod may run.
STANDARD_KEY = re.compile(r"node\.kubernetes\.io/(?:unschedulable|not-ready|unreachable|[a-z]+-pressure)")

# Before a colon or a bracket these are syntax that the readers need, whatever else has the same name.
KEYS_IN_TEXT = frozenset({"map", "queue", "key", "value", "resources", "nodes", "panic", "error"})

_WORDS = """
    a an and are as at be been but by can cannot could did do does for from has have in is it its may must no not of on
    or than that the this to was were when while will with without already any more only same some such too
    access account address admission affinity allocation allocations anti application applications ask asks available
    bind binding bound cache call canceled capacity check claim closed concurrent configuration connection consistency
    context count create data deadline deadlock delete deleted denied dereference divide duplicate error etcdserver
    exceeded exist exists failed fatal fit forbidden found free gang group guaranteed had health index insufficient
    interface invalid iteration key length limit lock map match matched max maximum memory message negative nil node
    nodes orphan out panic partition partitions pending persistent placeholder placement plugin pod pointer ports
    predicate predicates preemption queue quota range read reason recovery refused rejected request required
    reservation resource resources rule rules run running runtime schedulable scheduler scheduling selector signal
    slice spread state taint task terminated time timed timeout tolerate topology total unable unexpectedly unknown
    unschedulable untolerated update user value victim victims volume volumes write writes zero didn't node(s) s t
    appid applicationid taskgroup podname nodeid allocationkey allocationid uuid resourceperalloc schedulableresource
    occupiedresource action version healthy healthchecks name succeeded description diagnosismessage
    stopped_by_rm placeholder_replaced preempted_by_scheduler unknown_termination_type resourcereservationtimeout
    become exceeds fits change enforcement process preempted helped help short preconditions guarantees enough
    age applicationrejected current gates larger over puts requested usage
    hard soft nodeaffinity nodename nodeports tainttoleration interpodaffinity podtopologyspread volumebinding
"""
# Without these, what every healthy scheduler prints would not be known again, and would be listed as a complaint.
_OF_ROUTINE_WARNINGS = """
    setting ga deprecated feature gate neither kubeconfig nor master specified authentication-kubeconfig
    authorization-kubeconfig provided app manager registered adding creationtime set object event published because
    nodeinfo annotation get configmap
"""
_MESSAGES = " ".join([*messages.READERS, *messages.START_MESSAGES, *messages.NOTICE_MEANINGS])

SAFE_WORDS = frozenset([*_WORDS.split(), *_OF_ROUTINE_WARNINGS.split(), *re.findall(r"[a-z]+", _MESSAGES.lower())])

_STATES = """
    New Accepted Starting Running Completing Completed Failing Failed Rejected Expired Resuming Submitted Recovering
    Reserving Killing Killed Pending Scheduling Allocated Bound Active Draining Stopped Registering Registered Healthy
"""
_TRIGGERS = """
    runApplication rejectApplication completeApplication failApplication expireApplication resumeApplication
    SubmitApplication RecoverApplication AcceptApplication TryReserve UpdateReservation RunApplication
    RejectApplication CompleteApplication FailApplication KillApplication KilledApplication ReleaseAppAllocation
    ReleaseAppAllocationAsk AppStateChange ResumingApplication AppTaskCompleted
    InitTask SubmitTask TaskAllocated TaskRejected TaskBound CompleteTask TaskFail KillTask TaskKilled Remove Start Stop
    RestoreNode
"""
_OF_YUNIKORN = """
    DEBUG INFO WARN ERROR DPANIC PANIC FATAL Hard Soft fair binpacking default fence disabled
    STOPPED_BY_RM TIMEOUT PREEMPTED_BY_SCHEDULER PLACEHOLDER_REPLACED UNKNOWN_TERMINATION_TYPE NODE_REMOVED
"""
_OF_KUBERNETES = """
    In NotIn Exists DoesNotExist Gt Lt Equal NoSchedule PreferNoSchedule NoExecute
    Succeeded Unknown Deleted PreemptLowerPriority Never
"""
_OF_OURS = """
    queue user negative orphan consistency unclassified partitions clusters utilization history placement metrics
    validation error start end group gang size selector tolerations
"""
_GOROUTINE_STATES = (
    "running", "runnable", "syscall", "sleep", "select", "semacquire", "idle", "IO wait", "chan receive", "chan send",
    "select (no cases)", "chan receive (nil chan)", "chan send (nil chan)", "sync.Cond.Wait", "sync.Mutex.Lock",
    "sync.RWMutex.Lock", "sync.RWMutex.RLock", "sync.WaitGroup.Wait", "finalizer wait", "force gc (idle)",
    "GC worker (idle)", "GC sweep wait", "GC scavenge wait", "GC assist wait",
)  # fmt: skip
# The right values of the fields that should hold one of a fixed set. Evidence can have any text there.
CONSTANTS = frozenset(
    [
        *f"{_STATES} {_TRIGGERS} {_OF_YUNIKORN} {_OF_KUBERNETES} {_OF_OURS}".split(),
        *_GOROUTINE_STATES,
        *stacks.ROLES.values(),
    ]
)

# Log fields whose values are constants in YuniKorn's source.
CONSTANT_FIELDS = frozenset(
    {"transition to ", "source", "destination", "event", "taskState", "podStatus", "terminationType", "askAge"}
)

# With the safe words, these make up the names of YuniKorn's log fields. A fork or a collector may add any other.
_FIELD_WORDS = """
    actual affected alias alloc allocs annotation apps async attributes before being bindings build channel child
    claimed claims clean cluster collected config configs consumer cpu creation current default delay delta
    destination dispatch distribution ds duration elapse elapsed err event events expected filtered finish gates
    groups higher host id info interval json label labels leaf lowest manager matching mem metadata ms msg namespace
    new nr num old original parameters passed path planned pods policy port preemptable previous priority processing
    property provisions queues ratio ready recoverable releases remaining remove replaced requests res reservations
    reserved result seconds selected service si source spark static status str string style tag target termination
    timestamp trackers tracking transition triggered type uid usage using val values
"""
FIELD_WORDS = SAFE_WORDS | frozenset(_FIELD_WORDS.split())
# A number under a field with one of these in its name is a count, a time or a constant. Any other may be a name.
NUMBER_WORDS = frozenset(
    {"action", "type", "value", "vcore", "memory", "pods", "nodes", "time", "timestamp", "seconds", "size", "count"}
    | {"total", "num", "nr", "number", "pending", "releasing", "preempted", "replaced", "max", "current", "new"}
)
