"""usage: python -m benchmarks.model [PODS...]

The model on 1,000 nodes, each size in a process of its own. One run is simulated, folded and made into figures.
"""

import gc
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from random import Random

from ykreplay.eventstore.model.configuration import Configuration, Limit, Partition, QueueConfig
from ykreplay.eventstore.model.times import MILLISECOND, SECOND
from ykreplay.replay.scenario.format.reading import parse_scenario
from ykreplay.replay.scenario.format.steps import ITSELF, OTHERS, Trigger
from ykreplay.replay.scenario.format.workload import Application, Gang, Node, Pod, Scenario, TaskGroup, Timing
from ykreplay.replay.scenario.format.writing import format_scenario
from ykreplay.replay.scenario.what_if.outcomes import run_once

NODES, CPUS, TEAMS, EXECUTORS = 1000, 8, 12, 9
_MEAN_CPU_SECONDS = 300 * (EXECUTORS * 7 / 3 + 1)  # of one job
# What is offered, as a share of the cluster. Above 1 the backlog grows for as long as jobs arrive.
LOADS = {"busy": 0.8, "overloaded": 2.0}


def workload(pods: int, load: float) -> Scenario:
    """Spark-like jobs of six sizes in twelve queues, with gangs, selectors, user limits and preemption."""
    chance, share = Random(0), NODES * CPUS // TEAMS
    teams = [
        QueueConfig(
            name=f"team-{number}",
            maximum={"vcore": str(share * (2 + number % 3))},
            guaranteed={"vcore": str(share // 2)} if number % 2 else {},
            max_applications=100,
            limits=[Limit(users=["*"], maximum={"vcore": str(share)})] * (number % 4 == 0),
        )
        for number in range(TEAMS)
    ]
    capacity = {"vcore": CPUS * 1000, "memory": 64 * 2**30}
    nodes = [Node(f"node-{number}", capacity, {"pool": "ab"[number % 2]}) for number in range(NODES)]
    applications, now = [], 0
    for number in range(pods // (EXECUTORS + 1)):
        now += round(chance.expovariate(load * NODES * CPUS / _MEAN_CPU_SECONDS) * 1000) * MILLISECOND
        applications.append(_job(f"job-{number}", now, chance))
    return Scenario(
        release="1.8.0",
        timing=Timing(binding=15 * MILLISECOND, deletion=SECOND, placeholder_deletion=10 * MILLISECOND),
        configuration=Configuration([Partition(root=QueueConfig(name="root", queues=teams))]),
        nodes=nodes,
        applications=applications,
    )


def _job(name: str, arrival: int, chance: Random) -> Application:
    size = {"vcore": chance.choice((1000, 2000, 4000)), "memory": chance.choice((2, 8)) * 2**30}
    selector = {"pool": "a"} if chance.random() < 0.1 else {}
    gang = Gang([TaskGroup("executor", EXECUTORS, size, selector)]) if chance.random() < 0.1 else None
    driver = Pod(f"spark/{name}", {"vcore": 1000, "memory": 2**30}, arrives=Trigger(arrival))
    driver.ends = Trigger(SECOND, "ends", (OTHERS,))
    executors = [
        Pod(
            f"spark/{name}-{index}", size, "executor" if gang else None, Trigger(2 * SECOND, "runs", (driver.name,)),
            Trigger(chance.randint(200_000, 400_000) * MILLISECOND, "runs", (ITSELF,)), selector=selector,
        )
        for index in range(EXECUTORS)
    ]  # fmt: skip
    queue, user = f"root.team-{chance.randrange(TEAMS)}", f"user-{chance.randrange(3)}"
    return Application(name, queue, user, gang=gang, pods=[driver, *executors])


def measure(pods: int, load: float) -> tuple[float, str]:
    gc.set_threshold(200_000, 50, 100)  # as the command does
    scenario = workload(pods, load)
    start = time.process_time()
    outcome = run_once(scenario, 0).values()
    took = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    played, stuck = (sum(figures[name] or 0 for figures in outcome) for name in ("pods", "never_started"))
    wait = max(figures["mean_wait"] or 0 for figures in outcome)
    return took, f"{peak:.0f} MB; {played - stuck:,} pods ran, mean wait up to {wait:.0f} s"


def measure_file(pods: int) -> str:
    gc.set_threshold(200_000, 50, 100)
    scenario, start = workload(pods, 1), time.process_time()
    text = format_scenario(scenario)
    written = time.process_time()
    parse_scenario(text)
    read = time.process_time()
    return f"{len(text) / 1e6:.0f} MB, written in {written - start:.1f} s and read in {read - written:.1f} s"


def main(sizes: list[int]) -> None:
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for name, load in LOADS.items():
            print(f"The model, {NODES:,} nodes, {name}; CPU time")
            before = None
            for pods in sizes:
                took, rest = pool.submit(measure, pods, load).result()
                growth = f" ({took / before:.1f} times)" if before else ""
                print(f"  {pods:>9,} pods  {took:.1f} s{growth}, {rest}", flush=True)
                before = took
        print(f"The file of {sizes[-1]:,} pods: {pool.submit(measure_file, sizes[-1]).result()}")


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [10_000, 100_000])
