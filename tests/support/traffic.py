"""Many short lives that go well, for a fault to stand out against."""

import random

from support.scenario import Scenario, uid
from ykreplay.eventstore.model import events as e
from ykreplay.eventstore.model.observations import PodInfo
from ykreplay.eventstore.model.resources import total


def size(millicores):
    return {"vcore": millicores, "pods": 1}


class Traffic(Scenario):
    """Each pod has an application of its own."""

    def __init__(self, release="1.8.0", seed=0):
        super().__init__(release)
        self.random, self.names, self.sizes = random.Random(seed), [], {}
        self.node("big", cpus=1000)

    def begin(self, name=None, millicores=None, node="big", queue="root.a"):
        name = name or f"pod-{len(self.names)}"
        self.names.append(name)
        self.sizes[name] = size(millicores or self.random.choice([250, 500, 1000, 1500, 2000, 3000]))
        self.application(f"app-{name}", queue)
        self.ask(name, f"app-{name}", self.sizes[name])
        self.start_running(f"app-{name}")
        self.add(e.Allocated, pod=uid(name), application=f"app-{name}", node=node)
        self.task(name, "Scheduling", "Allocated", f"app-{name}")
        self.task(name, "Allocated", "Bound", f"app-{name}")
        self.wait(2)
        return name

    def end(self, name, phase="Succeeded", released=True):
        self.add(e.PodEnded, pod=uid(name), phase=phase)
        self.task(name, "Bound", "Completed", f"app-{name}")
        if released:
            self.release(name, f"app-{name}")
            self.move(f"app-{name}", "Running", "Completing")
            self.move(f"app-{name}", "Completing", "Completed")
        self.wait(2)

    def lives(self, count, **where):
        for _ in range(count):
            self.end(self.begin(**where))

    def list_pods(self, **facts_by_name):
        pods = [
            PodInfo(uid(name), f"ns/{name}", True, f"app-{name}", resource=self.sizes[name], complete=True, **facts)
            for name in self.names
            for facts in [{"phase": "Succeeded"} | facts_by_name.get(name, {})]
        ]
        self.add(e.PodsListed, origin="snapshot", pods=pods)

    def dump_with_excess(self, *amounts, queue="root.a", ledger="allocated", settings=None):
        """A quiet dump in which a queue and its parent hold that much too much."""
        self.wait(20)
        dump = self.dump(settings)
        for dumped in dump.queues:
            if dumped.path in ("root", queue):
                setattr(dumped, ledger, total(getattr(dumped, ledger), *amounts))
        return dump
