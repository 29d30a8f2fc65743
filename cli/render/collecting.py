"""The commands that collect each kind of evidence."""

from collections.abc import Collection, Iterable

_SCHEDULER = "kubectl -n yunikorn logs deploy/yunikorn-scheduler -c yunikorn-scheduler-k8s"
_LOG = [f"{_SCHEDULER} > scheduler.log", f"{_SCHEDULER} --previous > previous.log"]
_DUMP = [
    "kubectl -n yunikorn port-forward svc/yunikorn-service 9080 &",
    "curl -sL localhost:9080/ws/v1/fullstatedump > dump.json",
]
_PODS = ["kubectl get pods -A -o json > pods.json"]
_CONFIGURATION = ["kubectl -n yunikorn get configmap yunikorn-configs -o yaml > queues.yaml"]
_COMMANDS = {"configuration": _CONFIGURATION, "log": _LOG, "dump": [*_DUMP, *_PODS], "pods": _PODS}


def commands_for(sources: Iterable[str], given: Collection[str]) -> list[str]:
    commands = (command for source in sources for command in _COMMANDS.get(source, []))
    return [command for command in dict.fromkeys(commands) if not ("pods" in given and command in _PODS)]


def one_command(source: str) -> str:
    """What fetches one source, on one line."""
    commands = {
        "log": _LOG[0],
        "previous-log": _LOG[1],
        "dump": " sleep 2; ".join(_DUMP),
        "configuration": _CONFIGURATION[0],
        "events": "kubectl describe pod NAME > pod.txt",
    }
    return commands[source]


def everything() -> list[str]:
    return ["To collect evidence, while the problem lasts:", *(f"  {command}" for command in (*_LOG, *_DUMP, *_PODS))]
