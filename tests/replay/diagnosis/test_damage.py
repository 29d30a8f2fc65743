"""Healthy evidence gives no fault, whatever is lost from it, and a whole log keeps its power."""

import random
import re

import pytest

import replay
from support.evidence import LEAK, MIXED, RECORDINGS, evidence_of, logs_of, outline

HEALTHY = [name for name in RECORDINGS if name.startswith("healthy")]


def damaged(folder, target, chance):
    """Each log loses lines, singly and in a burst, and any other file may be left out."""
    target.mkdir()
    share = chance.choice([0.002, 0.02, 0.1, 0.5])
    for log in logs_of(folder):
        lines = [line for line in log.read_bytes().splitlines(keepends=True) if chance.random() >= share]
        burst = chance.randrange(len(lines))
        del lines[burst : burst + chance.choice([0, 5, 30])]
        (target / log.name).write_bytes(b"".join(lines))
    kept = chance.choice([0, 0.5, 1])
    others = [path for path in evidence_of(folder) if path not in logs_of(folder) and chance.random() < kept]
    return [*logs_of(target), *others]


@pytest.mark.parametrize("name", HEALTHY)
def test_lost_lines_sources_and_snapshots_give_no_fault(recordings, name, tmp_path):
    for seed in range(4):
        paths = damaged(recordings / name, tmp_path / str(seed), random.Random(f"{name} {seed}"))
        with replay.load(*paths) as incident:
            assert [fault.summary for fault in incident.conclusions.faults] == [], seed


@pytest.mark.parametrize("name", HEALTHY)
def test_no_part_of_healthy_evidence_gives_a_fault(recordings, name, tmp_path):
    folder, chance = recordings / name, random.Random(name)
    lines = b"".join(path.read_bytes() for path in logs_of(folder)).splitlines(keepends=True)
    others = [path for path in evidence_of(folder) if path not in logs_of(folder)]
    selections = [others, *([path] for path in folder.glob("dump-*")), [logs_of(folder)[-1], *others]]
    for number in range(4):
        first, last = sorted(chance.sample(range(len(lines)), 2))
        (window := tmp_path / f"window-{number}.log").write_bytes(b"".join(lines[first : last + 20]))
        selections += [[window], [window, *others]]
    for paths in selections:
        with replay.load(*paths) as incident:
            assert [fault.summary for fault in incident.conclusions.faults] == [], paths[0]


def rewritten(folder, tmp_path, change):
    (log := tmp_path / "changed.log").write_text(change("".join(path.read_text() for path in logs_of(folder))))
    return log


@pytest.mark.parametrize("pattern", [r"\tshim", r"\tcore", "spark", "Task state", "(?i)alloc"])
def test_a_grepped_log_gives_no_fault(recordings, tmp_path, pattern):
    def grep(text):
        return "".join(line for line in text.splitlines(keepends=True) if re.search(pattern, line))

    with replay.load(rewritten(recordings / MIXED, tmp_path, grep)) as incident:
        assert [fault.summary for fault in incident.conclusions.faults] == []


@pytest.mark.parametrize(("name", "rules"), [(MIXED, []), (LEAK, ["allocation-without-pod"])])
def test_stamps_in_whole_seconds_change_no_verdict(recordings, tmp_path, name, rules):
    log = rewritten(recordings / name, tmp_path, lambda text: re.sub(r"(?m)^(\S{19})\.\d{3}", r"\1", text))
    with replay.load(log, *(recordings / name).glob("dump-*")) as incident:
        assert sorted({fault.rule for fault in incident.conclusions.faults}) == rules


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_whole_log_is_not_taken_for_a_lossy_one(recordings, name):
    with replay.load(*logs_of(recordings / name)) as incident:
        assert {run.completeness.missing for run in incident.conclusions.runs} == {0}


def test_the_share_of_lost_lines_is_said(cli, recordings, tmp_path):
    def thin(text):
        chance = random.Random(1)
        return "".join(line for line in text.splitlines(keepends=True) if chance.random() >= 0.1)

    answer = cli("diagnose", rewritten(recordings / "healthy-replacements-1.8.0", tmp_path, thin))
    assert 5 <= int(re.search(r"about 1 line in (\d+) is missing", answer.err)[1]) <= 20


def test_with_nothing_checked_the_first_line_says_so(cli, recordings):
    answer = cli("diagnose", recordings / LEAK / "pods-4.json")
    assert answer.out.startswith("Nothing could be checked")
    assert "No fault" not in answer.out


@pytest.mark.parametrize("name", [LEAK, "2860-hard-timeout-1.3.0"])
@pytest.mark.parametrize(
    "change", [reversed, lambda lines: (copy for line in lines for copy in (line, line))], ids=["newest first", "twice"]
)
def test_lines_that_come_backwards_or_twice_give_the_same_runs_and_findings(recordings, tmp_path, name, change):
    log = rewritten(recordings / name, tmp_path, lambda text: "".join(change(text.splitlines(keepends=True))))
    with replay.load(log) as changed, replay.load(*logs_of(recordings / name)) as plain:
        assert (len(changed.conclusions.runs), outline(changed)) == (len(plain.conclusions.runs), outline(plain))
