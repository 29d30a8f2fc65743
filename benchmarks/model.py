"""Measures the model on 1,000 nodes: one run is simulated, folded and made into figures."""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from random import Random

from ykreplay.cli.main import tune_process
from ykreplay.eventstore.model.configuration import Configuration, Limit, Partition, QueueConfig
from ykreplay.eventstore.model.times import MILLISECOND, SECOND
from ykreplay.replay.scenario.format.reading import parse_scenario
from ykreplay.replay.scenario.format.steps import ITSELF, OTHERS, Trigger
from ykreplay.replay.scenario.format.workload import (
    ApplicationSpec,
    GangSpec,
    NodeSpec,
    PodSpec,
    Scenario,
    TaskGroupSpec,
    Timing,
)
from ykreplay.replay.scenario.format.writing import format_scenario
from ykreplay.replay.scenario.what_if.outcomes import run_once

NODES = 1000
CPUS_PER_NODE = 8
TEAMS = 12
EXECUTORS = 9
# Demand, as a share of the cluster. Above 1 the backlog grows for as long as jobs arrive.
LOADS = {"busy": 0.8, "overloaded": 2.0}

# A job runs for about 300 s. Its driver has one CPU, and each executor 1, 2 or 4.
_MEAN_JOB_CPU_SECONDS = 300 * (EXECUTORS * 7 / 3 + 1)


def workload(pods: int, load: float) -> Scenario:
    """Spark-like jobs of six sizes in twelve queues, with gangs, selectors, user limits and preemption."""
    random = Random(0)
    jobs_per_second = load * NODES * CPUS_PER_NODE / _MEAN_JOB_CPU_SECONDS
    applications = []
    arrival = 0
    for number in range(pods // (EXECUTORS + 1)):
        arrival += round(random.expovariate(jobs_per_second) * 1000) * MILLISECOND
        applications.append(_job(f"job-{number}", arrival, random))
    root = QueueConfig(name="root", queues=[_team_queue(number) for number in range(TEAMS)])
    return Scenario(
        release="1.8.0",
        timing=Timing(binding=15 * MILLISECOND, deletion=SECOND, placeholder_deletion=10 * MILLISECOND),
        configuration=Configuration([Partition(root=root)]),
        nodes=[_node(number) for number in range(NODES)],
        applications=applications,
    )


def _node(number: int) -> NodeSpec:
    pool = "a" if number % 2 == 0 else "b"
    return NodeSpec(
        f"node-{number}", capacity={"vcore": CPUS_PER_NODE * 1000, "memory": 64 * 2**30}, labels={"pool": pool}
    )


def _team_queue(number: int) -> QueueConfig:
    """Every second queue has a guarantee, and every fourth a limit for each user."""
    share = NODES * CPUS_PER_NODE // TEAMS
    guaranteed = {}
    if number % 2 == 1:
        guaranteed = {"vcore": str(share // 2)}
    limits = []
    if number % 4 == 0:
        limits = [Limit(users=["*"], maximum={"vcore": str(share)})]
    return QueueConfig(
        name=f"team-{number}",
        maximum={"vcore": str(share * (2 + number % 3))},
        guaranteed=guaranteed,
        max_applications=100,
        limits=limits,
    )


def _job(name: str, arrival: int, random: Random) -> ApplicationSpec:
    """A driver and its executors. One job in ten has a node selector, and one in ten is a gang."""
    size = {"vcore": random.choice((1000, 2000, 4000)), "memory": random.choice((2, 8)) * 2**30}
    selector = {}
    if random.random() < 0.1:
        selector = {"pool": "a"}
    gang = None
    if random.random() < 0.1:
        gang = GangSpec([TaskGroupSpec("executor", members=EXECUTORS, size=size, selector=selector)])
    driver = PodSpec(
        name=f"spark/{name}",
        size={"vcore": 1000, "memory": 2**30},
        arrives=Trigger(arrival),
        ends=Trigger(SECOND, "ends", (OTHERS,)),
    )
    executors = [
        PodSpec(
            name=f"spark/{name}-{index}",
            size=size,
            group="executor" if gang else None,
            arrives=Trigger(2 * SECOND, "runs", (driver.name,)),
            ends=Trigger(random.randint(200_000, 400_000) * MILLISECOND, "runs", (ITSELF,)),
            selector=selector,
        )
        for index in range(EXECUTORS)
    ]
    return ApplicationSpec(
        name=name,
        queue=f"root.team-{random.randrange(TEAMS)}",
        user=f"user-{random.randrange(3)}",
        gang=gang,
        pods=[driver, *executors],
    )


def measure_run(pods: int, load: float) -> tuple[float, str]:
    """The CPU seconds of one run, and a summary of its memory and outcome."""
    tune_process()
    scenario = workload(pods, load)
    start = time.process_time()
    queues = run_once(scenario, 0).values()
    seconds = time.process_time() - start
    peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    arrived = sum(figures["pods"] or 0 for figures in queues)
    never_started = sum(figures["never_started"] or 0 for figures in queues)
    wait = max(figures["mean_wait"] or 0 for figures in queues)
    return seconds, f"{peak_megabytes:.0f} MB; {arrived - never_started:,} pods ran, mean wait up to {wait:.0f} s"


def measure_file(pods: int) -> str:
    """Says how large a scenario's file is, and how long it takes to write and to read."""
    tune_process()
    scenario = workload(pods, load=1)
    start = time.process_time()
    text = format_scenario(scenario)
    written = time.process_time()
    parse_scenario(text)
    read = time.process_time()
    return f"{len(text) / 1e6:.0f} MB, written in {written - start:.1f} s and read in {read - written:.1f} s"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.model", description=__doc__)
    parser.add_argument("pods", type=int, nargs="*", default=[10_000, 100_000], help="the sizes to measure")
    sizes = parser.parse_args().pods
    # Each run has a process of its own, so that the peak memory is that run's.
    with ProcessPoolExecutor(max_workers=1, max_tasks_per_child=1) as pool:
        for name, load in LOADS.items():
            print(f"The model, {NODES:,} nodes, {name}; CPU time")
            previous_seconds = None
            for pods in sizes:
                seconds, summary = pool.submit(measure_run, pods, load).result()
                took = f"{seconds:.1f} s"
                if previous_seconds:
                    took += f" ({seconds / previous_seconds:.1f} times)"
                print(f"  {pods:>9,} pods  {took}, {summary}", flush=True)
                previous_seconds = seconds
        print(f"The file of {sizes[-1]:,} pods: {pool.submit(measure_file, sizes[-1]).result()}")


if __name__ == "__main__":
    main()
