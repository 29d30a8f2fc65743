import re
import shlex
import sys

import pexpect
import pytest

from support.evidence import EXAMPLE, LEAK
from ykreplay.cli.main import ykreplay

LOG = EXAMPLE / "scheduler.log"


def test_every_command_that_reads_paths_takes_a_window():
    for name, command in ykreplay.commands.items():
        parameters = {parameter.name for parameter in command.params}
        if "paths" in parameters or name == "compare":
            assert {"since", "until"} <= parameters, name


@pytest.mark.parametrize(
    "command",
    [
        "state", "events", "replay", "pending", "stats", "verify", "why report-0", "debug -c step", "import",
        "compare --split 16:37:40", "report -o a.html", "report --redact -o a.html", "export -o a.jsonl",
        "export --finding 1 --redact -o a.log", "scenario -o a.yaml", "what-if --add-nodes 1",
    ],
)  # fmt: skip
def test_a_command_answers_for_the_window_and_says_so(command, recordings, cli):
    result = cli(*command.split(), recordings / LEAK, "--since", "16:37:28", "--until", "1s")
    assert result.status == 0, result.err
    assert "only the evidence from 2026-12-25T16:37:28.000Z to 2026-12-25T16:38:22.651Z" in result.out + result.err


def test_the_command_that_diagnose_suggests_opens_the_same_finding(cli):
    diagnosis = cli("diagnose", LOG, "--since", "60s", "--json").json
    assert diagnosis["window"] == {"since": "2026-12-25T16:37:23.651Z", "until": None, "dump": None}
    suggested = next(
        line for line in cli("diagnose", LOG, "--since", "60s").out.splitlines() if "ykreplay debug" in line
    )
    [position] = cli(*shlex.split(suggested)[2:], "-c", "where", "--json").json_lines
    assert position["source"] == diagnosis["findings"][0]["first"]["source"]


@pytest.mark.parametrize(
    "window", ["--since 16:40", "--until 2026-12-24", "--since 16:38:10 --until 16:38:11", "--until 1h"]
)
def test_a_window_that_holds_nothing_gives_the_real_span_and_stores_nothing(window, cli, tmp_path):
    (tmp_path / "queues.yaml").write_text("partitions:\n- name: default\n  queues:\n  - name: root\n")
    result = cli("import", "queues.yaml", LOG, *window.split())
    assert result.status == 2
    assert "it runs from 2026-12-25T16:37:13.111Z to 2026-12-25T16:38:23.651Z" in result.err
    assert not (tmp_path / "ykreplay.db").exists()


def test_a_quiet_window_after_a_dump_is_answered_as_of_the_last_event(recordings, cli):
    result = cli("pending", recordings / LEAK, "--since", "16:38:10", "--until", "16:38:11")
    assert "Nothing happened in it" in result.err
    assert "report-0" in result.out


def test_files_with_no_times_are_read_whole_with_a_notice(cli, tmp_path):
    (tmp_path / "queues.yaml").write_text("partitions:\n- name: default\n  queues:\n  - name: root\n")
    result = cli("diagnose", "queues.yaml", "--since", "5m")
    assert result.out == cli("diagnose", "queues.yaml").out
    assert "--since and --until change nothing" in result.err


@pytest.mark.parametrize("position", ["16:37:15", "16:38:20", "scheduler.log:20", "scheduler.log:200"])
def test_a_position_outside_the_window_is_refused(position, cli):
    result = cli("state", LOG, "--since", "16:37:23", "--until", "16:37:30", "--at", position)
    assert result.status == 2
    assert f"{position} is outside what was read" in result.err


def test_a_stored_window_is_listed_without_a_checksum_until_the_whole_file_replaces_it(cli):
    def listed():
        [source] = cli("incidents", "--json").json["incidents"][0]["sources"]
        return bool(source["window"]), bool(source["blake3"])

    cli("import", LOG, "--since", "1m")
    assert listed() == (True, False)
    cli("import", LOG)
    assert listed() == (False, True)


def test_a_stored_incident_takes_no_window(cli):
    cli("import", LOG)
    result = cli("events", "--since", "5m")
    assert result.status == 2
    assert "--from and --to" in result.err


def in_terminal(*arguments, slow_seconds):
    program = (
        "from ykreplay.cli import main; from ykreplay.cli.commands import options; "
        "from ykreplay.eventstore.ingest import reading; "
        f"reading.CHUNK_BYTES, options._SLOW_SECONDS = 3000, {slow_seconds}; main.main()"
    )
    environment = {"TERM": "xterm", "NO_COLOR": "1"}
    child = pexpect.spawn(sys.executable, ["-c", program, *map(str, arguments)], env=environment, dimensions=(40, 200))
    child.expect(pexpect.EOF, timeout=120)
    child.close()
    return re.sub(r"\x1b\[[\d;]*m", "", child.before.decode())


def test_a_terminal_shows_faults_so_far_and_after_a_slow_answer_how_to_get_a_quick_one(tmp_path):
    log = tmp_path / "a.log"
    log.write_text(LOG.read_text().replace("etl-0-exec", r"[bold]etl\u001b[2J"))
    shown = in_terminal("diagnose", log, slow_seconds=0)
    early = shown[shown.index("1 fault so far") : shown.index("FAULT 1")]
    assert "allocation-without-pod" in early
    assert r"[bold]etl\x1b[2J" in early
    assert f"add --since 1m to read only the end, or run `ykreplay import {log}` once" in shown.splitlines()[-1]
    assert "For a quicker answer" not in in_terminal("diagnose", log, slow_seconds=1000)
