"""Small scenarios as text, and what the fold makes of the model's run of one."""

from textwrap import dedent, indent

from ykreplay.eventstore.model.times import SECOND
from ykreplay.fsm import history
from ykreplay.replay.diagnosis.checker import Checker
from ykreplay.replay.diagnosis.conclude import conclude
from ykreplay.replay.scenario.format.reading import parse_scenario
from ykreplay.replay.scenario.model.run import simulate


def scenario(applications, queues="[{name: a}, {name: b}]", nodes=(4,), more="", partition="", release="1.8.0"):
    """A number in `nodes` is a node with that many CPUs."""
    listed = [
        f"{{name: n{index}, capacity: {{cpu: {node}}}}}" if isinstance(node, int) else node
        for index, node in enumerate(nodes, 1)
    ]
    return parse_scenario(
        f"release: {release}\nnodes: [{', '.join(listed)}]\n"
        f"configuration: {{partitions: [{{{partition} name: default, queues: [{{name: root, queues: {queues}}}]}}]}}\n"
        f"applications:\n{indent(dedent(applications), '  ')}\n{more}"
    )


def job(name, queue="a", cpu=1, at=0, runs=10, pods=1, pod="", more=""):
    """An application whose pods are NAME-0, NAME-1... and arrive between two ticks. With no `runs` they never end."""
    ends = f"ends: {runs}s after it runs," if runs else ""
    listed = [f"{{name: {name}-{n}, size: {{cpu: {cpu}}}, arrives: {at}.5s, {ends} {pod}}}" for n in range(pods)]
    return f"- {{name: {name}, queue: root.{queue}, pods: [{', '.join(listed)}], {more}}}\n"


class Played:
    def __init__(self, scenario, seed=0):
        self.events = list(simulate(scenario, seed))
        for seq, event in enumerate(self.events, 1):
            event.seq = seq
        self.checker = checker = Checker()
        parts = checker.fold.histories = []
        checker.apply_all(self.events)
        parts += history.living(checker.fold.state)
        self.histories = pods = history.joined_pods(part for part in parts if isinstance(part, history.PodHistory))
        self.pods = {pod.name.partition("/")[2]: pod for pod in pods}
        self.findings = conclude(checker, {event.kind for event in self.events}, lambda *_: "").findings

    def seconds(self, mark):
        return mark and (mark.time - self.events[0].time) / SECOND

    def starts(self, *names):
        return [self.seconds(self.pods[name].bound) for name in names]

    def ended(self, ending):
        return sorted(name for name, pod in self.pods.items() if pod.ending == ending)
