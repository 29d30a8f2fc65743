"""Short ways to write a queue configuration and a manifest."""

import json
import textwrap

import yaml

from ykreplay.eventstore.ingest.configuration import read_configuration
from ykreplay.eventstore.ingest.manifests import find_workloads
from ykreplay.eventstore.store.pieces import Tally


def queues_yaml(*queues, root="submitacl: '*'", partition=""):
    """The partition's extra key is on line 3, root's on line 6, and the queues are one a line from line 8."""
    below = "".join(f"    - {queue}\n" for queue in queues)
    return f"partitions:\n- name: default\n  {partition}\n  queues:\n  - name: root\n    {root}\n    queues:\n{below}"


def configuration(*queues, **others):
    return read_configuration(queues_yaml(*queues, **others), "queues.yaml")


def job(requests="{cpu: 1}", spec="", name="plum", member_of="pickers", queue="root.a", groups=None, **group):
    group = {"name": "pickers", "minMember": 3, "minResource": {"cpu": "1"}} | group
    return textwrap.dedent(f"""\
        apiVersion: batch/v1
        kind: Job
        metadata: {{name: {name}, namespace: orchard}}
        spec:
          template:
            metadata:
              labels: {{applicationId: {name}, queue: {queue}}}
              annotations:
                yunikorn.apache.org/task-group-name: {member_of}
                yunikorn.apache.org/task-groups: '{groups or json.dumps([group])}'
            spec:
              containers:
              - resources: {{requests: {requests}}}
              {spec}
        """)


def manifest(kind, spec, **metadata):
    return yaml.dump({"apiVersion": "x/v1", "kind": kind, "metadata": {"name": "pear", **metadata}, "spec": spec})


def workloads(*texts):
    return find_workloads("---\n".join(texts), "job.yaml", Tally())
