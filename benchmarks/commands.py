"""The commands that are timed on each log."""

import contextlib
import io
import statistics
import tempfile
from pathlib import Path

from benchmarks.measuring import Cost, cost_of, median_seconds, timed
from benchmarks.tables import Column, Times, format_seconds
from ykreplay import replay
from ykreplay.cli.debugger.prompt import Debugger
from ykreplay.replay.debugger.session import Session
from ykreplay.replay.incident import Incident


def measure_reading(log: Path, db: Path, repeats: int) -> Column:
    """Compares `diagnose` and `import` with lnav, and leaves the log imported in `db`.

    The three take turns, so that a change in the machine's load affects them all.
    """
    lnav_runs = []
    costs: dict[str, list[Cost]] = {"diagnose": [], "import": []}
    for _ in range(repeats):
        lnav_runs.append(median_seconds("lnav", "-n", "-q", "-c", ";select count(*) from all_logs", log))
        costs["diagnose"].append(cost_of("ykreplay", "diagnose", log))
        db.unlink(missing_ok=True)
        costs["import"].append(cost_of("ykreplay", "import", log, "--db", db))

    log_bytes = log.stat().st_size
    lnav_seconds = statistics.median(lnav_runs)
    with replay.open_incident(db) as incident:
        column = {
            "Log": f"{log_bytes / 1e6:,.0f} MB",
            "Events": f"{len(incident):,}",
            "Faults": str(len(incident.conclusions.faults)),
            "lnav": format_seconds(lnav_seconds),
        }
    for command, runs in costs.items():
        seconds = statistics.median(cost.seconds for cost in runs)
        column[f"`{command} LOG`"] = f"{format_seconds(seconds)} ({seconds / lnav_seconds:.1f} x lnav)"
        column[f"`{command} LOG`, processor"] = format_seconds(statistics.median(cost.processor for cost in runs))
    peak_bytes = max(cost.peak_bytes for cost in costs["diagnose"] + costs["import"])
    column["Peak memory of either"] = f"{peak_bytes / 1e6:.0f} MB"
    column["Database, as a share of the log"] = f"{db.stat().st_size / log_bytes:.0%}"
    return column


def time_questions(db: Path, *, full_scans: bool, repeats: int = 1) -> Times:
    """Times commands on the stored incident. `full_scans` adds those that read all of it."""
    with replay.open_incident(db) as incident:
        name = incident.name
        middle = len(incident) // 2
        pod = _first_pod_from(incident, middle)
        job = next(event.application for event in incident.events(start=middle) if event.kind == "AskAdded")
        queue = max(incident.conclusions.queues, key=len)
    with tempfile.TemporaryDirectory(dir=db.parent) as folder:
        output = Path(folder)
        questions: dict[str, list[object]] = {
            "`diagnose`": ["diagnose"],
            "`why` a pod": ["why", pod],
            "`why` a job": ["why", job],
            "`why` a queue": ["why", queue],
            "`pending`": ["pending"],
            "`stats`": ["stats"],
            "`compare --split`": ["compare", name, "--split", middle],
            "`state --at` the middle": ["state", "--json", "--at", middle],
            "`events --about` a pod": ["events", "--about", pod],
            "`replay`, 1,000 events": ["replay", "--from", middle, "--to", middle + 999],
            "`report`": ["report", "-o", output / "report.html"],
        }
        if full_scans:
            questions |= {
                "`events --about` a queue": ["events", "--about", queue],
                "`export`": ["export", "-o", output / "export.jsonl"],
                "`export --redact`": ["export", "--redact", "-o", output / "redacted.jsonl"],
                "`report --redact`": ["report", "--redact", "-o", output / "redacted.html"],
            }
        return {
            label: median_seconds("ykreplay", *arguments, "--db", db, repeats=repeats)
            for label, arguments in questions.items()
        }


def time_debugger(db: Path) -> Times:
    """Times the debugger's commands, inside this process."""
    with replay.open_incident(db) as incident:
        debugger = Debugger(Session(incident), as_json=False)
        pod = _first_pod_from(incident, len(incident) // 10)
        queue = next(event.queue for event in incident.events() if isinstance(event, replay.events.ApplicationPlaced))

        def time_commands(*commands: str) -> float:
            with contextlib.redirect_stdout(io.StringIO()):
                return timed(lambda: debugger.run(commands, echo=False))

        def time_rewind(watched: str) -> float:
            time_commands("clear", "goto end")
            return time_commands(f"watch {watched}", "rewind")

        jumps = [f"goto {len(incident) * seventeenths // 17}" for seventeenths in (3, 16, 1, 12, 8)]
        steps = ["step"] * 1000 + ["rev step"] * 1000
        return {
            "`goto`, worst of 5": max(map(time_commands, jumps)),
            "A step either way, worst of 2,000": max(map(time_commands, steps)),
            "`rewind` from the end, watching a pod": time_rewind(f"tasks/{pod}"),
            "`rewind`, watching a queue's usage": time_rewind(f"queues/{queue}/allocated"),
            "`rewind`, watching a limit that never changes": time_rewind(f"queues/{queue}/maximum"),
        }


def compare_with_dumps(db: Path, recording: Path) -> Column:
    """Adds the recording's dumps to the stored incident, and counts where the replayed state differs from them."""
    with replay.open_incident(db) as incident:
        name = incident.name
    with replay.import_files(*recording.glob("dump-*"), db=db, name=name) as incident:
        comparisons = incident.verify()
    different = sum(len(comparison.differences) for comparison in comparisons)
    compared = sum(comparison.compared for comparison in comparisons)
    return {"Facts that differ from the dump": f"{different} of {compared:,}"}


def _first_pod_from(incident: Incident, position: int) -> str | None:
    return next(event.pod for event in incident.events(start=position) if event.kind == "PodAdded")
