"""The fields of Kubernetes objects that are kept. A reader that needs another must list it here.

A field that is not listed keeps its name, and its value becomes `(withheld)`. A list takes the rule of its field.
"""

import re
from enum import Enum


class Whole(Enum):
    """What happens to a value with all that is inside it."""

    KEEP = "keep"
    WITHHOLD = "withhold"


KEEP, WITHHOLD = Whole.KEEP, Whole.WITHHOLD


class Section:
    """A map of which only some fields are kept."""

    def __init__(self, kept: str = "", pattern: str = "", /, *, others: "Rule" = WITHHOLD, **inner: "Rule") -> None:
        """`kept` has names between commas, and `pattern` matches more. `inner` are fields with rules of their own."""
        self.rules: dict[str, Rule] = dict.fromkeys(map(str.strip, kept.split(",")), KEEP) | inner
        self.pattern, self.others = re.compile(pattern or "(?!)"), others

    def rule_for(self, key: str) -> "Rule":
        return self.rules.get(key) or (KEEP if self.pattern.fullmatch(key) else self.others)


Rule = Whole | Section

# Any part of an object of any kind, in which a pod template or a queue configuration may stand at any depth.
ANYWHERE = Section()

_OWN_ANNOTATION = r"(?:[\w.-]+\.)?yunikorn\.apache\.org/.+"
_ANNOTATIONS = Section("", _OWN_ANNOTATION)
_METADATA = Section(
    "name, generateName, namespace, uid, labels, ownerReferences, creationTimestamp, deletionTimestamp,"
    "deletionGracePeriodSeconds, continue",
    annotations=_ANNOTATIONS,
)
_CONTAINER = Section("name, resources, restartPolicy, resizePolicy", ports=Section("hostPort, protocol"))
_VOLUME = Section("name", persistentVolumeClaim=Section("claimName"), ephemeral=Section())
_STATE = Section("reason, exitCode, startedAt, finishedAt")
_STATES = Section(waiting=_STATE, running=_STATE, terminated=_STATE)
_CONTAINER_STATUS = Section("name, restartCount, resources, allocatedResources", state=_STATES, lastState=_STATES)
_STATUS = Section(
    "phase, reason, message, conditions, startTime, qosClass, resize, nominatedNodeName, capacity, allocatable",
    containerStatuses=_CONTAINER_STATUS,
    initContainerStatuses=_CONTAINER_STATUS,
)
SPARK_CONF = Section(
    "spark.app.name",
    r"spark\.(?:driver|executor)\.(?:cores|instances|memory|memoryOverhead(?:Factor)?|minMemoryOverhead"
    r"|pyspark\.memory|resource\.\w+\.(?:amount|vendor))"
    r"|spark\.memory\.offHeap\.(?:enabled|size)|spark\.dynamicAllocation\.(?:enabled|\w+Executors)"
    r"|spark\.kubernetes\.(?:memoryOverheadFactor|namespace|scheduler\.name|node\.selector\..+)"
    r"|spark\.kubernetes\.(?:driver|executor)\.(?:(?:request|limit)\.cores|scheduler\.name|label\..+"
    rf"|node\.selector\..+|annotation\.{_OWN_ANNOTATION})",
)
# The options of `spark-submit` whose values are kept, and the setting that each stands for.
SPARK_OPTIONS = {
    "--name": "spark.app.name",
    "--driver-cores": "spark.driver.cores",
    "--driver-memory": "spark.driver.memory",
    "--executor-cores": "spark.executor.cores",
    "--executor-memory": "spark.executor.memory",
}
# YuniKorn's settings: in a ConfigMap, in Helm values, or as the `Extra` of a served configuration.
SETTINGS = Section(
    "kubernetes.qps, kubernetes.burst, health.checkInterval",
    r"queues\.yaml(?i:\.gz)?|log\.(?:[\w.]+\.)?level"
    r"|service\.(?:clusterId|policyGroup|schedulingInterval|volumeBindTimeout|eventChannelCapacity|dispatchTimeout"
    r"|disableGangScheduling|enableConfigHotRefresh|nodeInstanceTypeNodeLabelKey|operatorPlugins)"
    r"|event\.(?:trackingEnabled|requestCapacity|ringBufferCapacity|maxStreams|maxStreamsPerHost|RESTResponseSize)"
    r"|admissionController\.filtering\.(?:(?:process|bypass|label|noLabel)Namespaces|generateUniqueAppId|defaultQueue)",
    others=ANYWHERE,
)

_POD_SPEC = (
    "schedulerName, nodeName, nodeSelector, affinity, tolerations, topologySpreadConstraints, schedulingGates,"
    "priority, priorityClassName, preemptionPolicy, overhead, resourceClaims, restartPolicy"
)
_NODE_SPEC = "taints, unschedulable"
_JOB = "replicas, parallelism, completions"
_SPARK = (
    "type, mode, batchScheduler, cores, coreRequest, coreLimit, memory, memoryOverhead, memoryOverheadFactor, instances"
)
_RAY = "groupName, minReplicas, maxReplicas, numOfHosts, submissionMode, enableInTreeAutoscaling"
_SOURCE = Section("component, chart, targetRevision", helm=ANYWHERE)  # of an event, or of an Argo CD Application
_QUEUES = "partitions, Partitions, queues.yaml"

ANYWHERE.others = ANYWHERE
ANYWHERE.rules = Section(
    f"apiVersion, kind, labels, {_POD_SPEC}, {_NODE_SPEC}, {_JOB}, {_SPARK}, {_RAY}, {_QUEUES}, goMemoryLimit",
    metadata=_METADATA,
    annotations=_ANNOTATIONS,
    status=_STATUS,
    containerStatuses=_CONTAINER_STATUS,
    initContainerStatuses=_CONTAINER_STATUS,
    terminated=_STATE,
    containers=_CONTAINER,
    initContainers=_CONTAINER,
    sidecars=_CONTAINER,
    resources=Section("requests, limits"),
    volumes=_VOLUME,
    sparkConf=SPARK_CONF,
    chart=Section(spec=Section("chart, version")),  # of a HelmRelease
    source=_SOURCE,
    sources=_SOURCE,
    gpu=Section("name, quantity"),
    batchSchedulerOptions=Section("queue, priorityClassName"),
    dynamicAllocation=Section("enabled, initialExecutors, minExecutors, maxExecutors"),
    **dict.fromkeys(("data", "binaryData", "yunikornDefaults", "extra", "Extra"), SETTINGS),
    # Not listed, and not worth searching.
    **dict.fromkeys(("env", "envVars", "args", "command", "stringData", "ephemeralContainers"), WITHHOLD),
).rules

# The top of an object, or of a text that may have lost its top.
OBJECT = Section(
    "involvedObject, regarding, reason, message, note, count, series, eventTime, firstTimestamp, lastTimestamp,"
    "deprecatedFirstTimestamp, deprecatedLastTimestamp, reportingComponent, reportingController,"  # an event
    "queues, checksum, Checksum, deadlockdetectionenabled, deadlocktimeoutseconds",  # a served configuration
    others=ANYWHERE,
    **ANYWHERE.rules,
)
OBJECT.rules["items"] = OBJECT

# The shim's cache in a dump has the fields of an object's metadata, spec and status side by side.
_CACHED = Section("allocatable, capacity, conditions, value")
_CACHED.rules = ANYWHERE.rules | _METADATA.rules | _CACHED.rules
_EACH_CACHED = Section(others=_CACHED)
_CACHE = Section("statistics, schedulingState", nodes=_EACH_CACHED, pods=_EACH_CACHED, priorityClasses=_EACH_CACHED)
DIAGNOSTICS = Section("empty, Empty", cache=_CACHE, Cache=_CACHE)

# The same fields, as `kubectl describe` names them.
DESCRIBED_STATE = Section("Reason, Exit Code, Started, Finished")
_DESCRIBED_CONTAINER = Section("Requests, Limits, Ready, Restart Count, Host Port, Host Ports")
_DESCRIBED_CONTAINER.rules |= dict.fromkeys(("State", "Last State"), DESCRIBED_STATE)
DESCRIBED = Section(
    "Name, Namespace, Labels, Controlled By, Start Time, CreationTimestamp, Status, Reason, Message, Conditions,"
    "Events, Node, NominatedNodeName, Node-Selectors, Tolerations, Topology Spread Constraints, SchedulingGates,"
    "Scheduling Gates, Priority, Priority Class Name, QoS Class, Overhead, Taints, Unschedulable, Capacity,"
    "Allocatable, Allocated resources",
    Annotations=_ANNOTATIONS,
    Volumes=Section(others=Section("Type, ClaimName")),
    **dict.fromkeys(("Containers", "Init Containers"), Section(others=_DESCRIBED_CONTAINER)),
)
DESCRIBED.rules = _DESCRIBED_CONTAINER.rules | DESCRIBED.rules  # for a paste that begins inside a container
