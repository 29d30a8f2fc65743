"""What is timed on one log."""

import contextlib
import io
import statistics
from pathlib import Path

import replay
from benchmarks.measuring import Column, in_words, seconds, seconds_and_memory, timed
from ykreplay.cli.debugger.prompt import Debugger
from ykreplay.replay.debugger.session import Session

Times = dict[str, float]  # in seconds, by label


def beside_lnav(log: Path, db: Path, repeats: int) -> Column:
    """The three take turns, so that a change in the machine's load falls on all. Leaves the log imported."""
    lnav, runs = [], {"diagnose": list[tuple[float, int]](), "import": list[tuple[float, int]]()}
    for _ in range(repeats):
        lnav.append(seconds("lnav", "-n", "-q", "-c", ";select count(*) from all_logs", log))
        runs["diagnose"].append(seconds_and_memory("ykreplay", "diagnose", log))
        db.unlink(missing_ok=True)
        runs["import"].append(seconds_and_memory("ykreplay", "import", log, "--db", db))
    with replay.open_incident(db) as incident:
        column = {"Log": f"{log.stat().st_size / 1e6:,.0f} MB", "Events": f"{len(incident):,}"}
        column["Faults"] = str(len(incident.conclusions.faults))
    column["lnav"] = in_words(yardstick := statistics.median(lnav))
    for name, measured in runs.items():
        took = statistics.median(took for took, _ in measured)
        column[f"`{name} LOG`"] = f"{in_words(took)} ({took / yardstick:.1f} x lnav)"
    column["Memory, the greater of the two"] = f"{max(peak for each in runs.values() for _, peak in each) / 1e6:.0f} MB"
    return column | {"Database, as a share of the log": f"{db.stat().st_size / log.stat().st_size:.0%}"}


def questions(db: Path, whole: bool) -> Times:
    """Of the stored incident. `whole` adds the commands whose job is to go through all of it."""
    with replay.open_incident(db) as incident:
        last, out = len(incident), db.with_suffix(".out")
        pod = next(event.pod for event in incident.events(start=last // 2) if event.kind == "PodAdded")
        queue = max(incident.conclusions.queues, key=len)
    asked: dict[str, list[object]] = {
        "`diagnose`": ["diagnose"],
        "`why` a pod": ["why", pod],
        "`why` a queue": ["why", queue],
        "`pending`": ["pending"],
        "`stats`": ["stats"],
        "`compare --split`": ["compare", incident.name, "--split", last // 2],
        "`state --at` the middle": ["state", "--json", "--at", last // 2],
        "`events --about` a pod": ["events", "--about", pod],
        "`replay`, 1,000 events": ["replay", "--from", last // 2, "--to", last // 2 + 999],
        "`report`": ["report", "-o", out],
    }
    if whole:
        asked |= {
            "`events --about` a queue": ["events", "--about", queue],
            "`export`": ["export", "-o", out],
            "`export --redact`": ["export", "--redact", "-o", out],
            "`report --redact`": ["report", "--redact", "-o", out],
        }
    return {label: seconds("ykreplay", *arguments, "--db", db) for label, arguments in asked.items()}


def debugging(db: Path) -> Times:
    with replay.open_incident(db) as incident:
        last, debugger = len(incident), Debugger(Session(incident), as_json=False)
        pod = next(event.pod for event in incident.events(start=last // 10) if event.kind == "PodAdded")
        queue = next(getattr(event, "queue", "") for event in incident.events() if event.kind == "ApplicationPlaced")

        def typed(*commands: str) -> float:
            with contextlib.redirect_stdout(io.StringIO()):
                return timed(lambda: debugger.run(commands, echo=False))

        def rewound(path: str) -> float:
            typed("clear", "goto end")
            return typed(f"watch {path}", "rewind")

        return {
            "`goto`, worst of 5": max(typed(f"goto {last * share // 17}") for share in (3, 16, 1, 12, 8)),
            "A step either way, worst of 2,000": max(typed(step) for step in ["step"] * 1000 + ["rev step"] * 1000),
            "`watch` a pod, `rewind` from the end": rewound(f"tasks/{pod}"),
            "`watch` the first queue used, likewise": rewound(f"queues/{queue}/allocated"),
            "`watch` its maximum, which never changes": rewound(f"queues/{queue}/maximum"),
        }


def against_dump(db: Path, recording: Path) -> Column:
    with replay.open_incident(db) as incident:
        name = incident.name
    with replay.import_files(*recording.glob("dump-*"), db=db, name=name) as incident:
        compared = incident.verify()
    differences = sum(len(comparison.differences) for comparison in compared)
    return {"Facts that differ from the dump": f"{differences} of {sum(each.compared for each in compared):,}"}
