"""The test data, and what tests compare of an incident."""

import tarfile
from pathlib import Path

ROOT = Path(__file__).parents[2]


DATA = ROOT / "tests" / "data"


EXAMPLE = ROOT / "examples" / "capacity-leak"


CRASH_EXAMPLE = ROOT / "examples" / "placeholder-crash"


LEAK, PANIC, MIXED = "2562-capacity-leak-1.5.2", "2562-replace-panic-1.4.0", "healthy-mixed-1.8.0"


with tarfile.open(DATA / "recordings.tar.xz") as _archive:
    RECORDINGS = sorted({name.partition("/")[0] for name in _archive.getnames()})


def logs_of(folder):
    return sorted(folder.glob("scheduler-*"))


def evidence_of(folder):
    return sorted(path for path in folder.iterdir() if path.name not in ("expected.json", "actions.txt"))


def outline(incident):
    """The findings, without anything that depends on the shape of the evidence."""
    return [(found.rule, found.severity, found.summary, sorted(found.subjects)) for found in incident.findings]


def beliefs(incident, at="end"):
    return {section: entries for section, entries in incident.state(at).items() if isinstance(entries, dict)}
