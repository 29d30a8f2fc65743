"""The commands that collect each kind of evidence."""

_SCHEDULER = "kubectl -n yunikorn logs deploy/yunikorn-scheduler -c yunikorn-scheduler-k8s"
_LOG = [f"{_SCHEDULER} > scheduler.log", f"{_SCHEDULER} --previous > previous.log"]
_DUMP = [
    "kubectl -n yunikorn port-forward svc/yunikorn-service 9080 &",
    "curl -sL localhost:9080/ws/v1/fullstatedump > dump.json",
]
_PODS = ["kubectl get pods -A -o json > pods.json"]


def commands_for(needs: list[str]) -> list[str]:
    wanted = " ".join(needs)
    return [*_LOG * ("log" in wanted), *_DUMP * ("dump" in wanted), *_PODS * ("dump" in wanted or "pod list" in wanted)]


def everything() -> list[str]:
    return ["To collect evidence, while the problem lasts:", *(f"  {command}" for command in (*_LOG, *_DUMP, *_PODS))]
