"""Manifests of whatever makes pods: Pod, Job, SparkApplication, RayCluster, any kind with a pod template.

A `spark-submit` command and Spark's properties count too.
"""

import re

from ykreplay.eventstore.ingest.manifests import find_workloads
from ykreplay.eventstore.ingest.registry import FileContext, Found, TextFormat
from ykreplay.eventstore.model.events import WorkloadsGiven

_KIND = re.compile(r'(?:^[> \t\xa0]*|\\n|")kind: |"kind\\?": ?\\?"', re.M)
_SPARK = re.compile(r"spark\.kubernetes\.\S*(?:yunikorn|label\.queue=|scheduler\.name[ \t=]+yunikorn)")
_PODS = re.compile(r'\b(?:containers|driver)\\?"?:')


def recognises(text: str) -> bool:
    if _SPARK.search(text):
        return True
    return "kind" in text and bool(_KIND.search(text) and _PODS.search(text))


def read(context: FileContext) -> list[Found]:
    if not (workloads := find_workloads(context.text, "the manifest", context.tally, context.release)):
        return []
    event = WorkloadsGiven(line=workloads[0].line, origin="snapshot", workloads=workloads, release=context.release)
    return [Found("manifests", [[event]], range(workloads[0].line_of("start"), workloads[-1].line_of("end") + 1))]


FORMAT = TextFormat(recognises, read)
