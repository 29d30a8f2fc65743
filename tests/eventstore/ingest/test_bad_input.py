import bz2
import gzip
import io
import random
import re
import resource
import sqlite3
import subprocess
import sys
import zipfile

import pytest

from support.evidence import EXAMPLE
from support.fuzzing import mutated, read_and_check, seeds
from support.shapes import TEXT, zipped
from ykreplay.eventstore.ingest import limits
from ykreplay.eventstore.store.pieces import compress

NOTHING = {"empty": b"", "binary": bytes(range(256)) * 40, "prose": b"Dear all,\nit broke.\n", "json": b'{"a": [1]}'}


@pytest.mark.parametrize("name", [*NOTHING, "absent"])
def test_no_evidence_is_one_line_and_no_database(cli, tmp_path, name):
    if name in NOTHING:
        (tmp_path / name).write_bytes(NOTHING[name])
    result = cli("import", name)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert name in result.err
    assert not (tmp_path / "ykreplay.db").exists()


def test_a_ticket_without_output_is_told_what_to_collect(cli, tmp_path):
    (tmp_path / "ticket").write_text("Pods hang.\nOur config:\n\npartitions:\n  - name: default\nSee screen.png\n")
    result = cli("diagnose", "ticket")
    assert result.status == 2
    assert all(words in result.err for words in ("a queue configuration", "screenshots", "kubectl -n", "curl -sL"))


@pytest.mark.parametrize("command", [["import", EXAMPLE], ["state"], ["db", "upgrade"], ["sql", "SELECT 1"]])
@pytest.mark.parametrize("kind", ["text", "sqlite"])
def test_a_database_that_is_not_ours_is_left_alone(cli, tmp_path, command, kind):
    other = tmp_path / "other.db"
    if kind == "text":
        other.write_text("notes " * 100)
    else:
        sqlite3.connect(other).execute("CREATE TABLE accounts (id)").connection.close()
    before = other.read_bytes()
    result = cli(*command, "--db", other)
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert "not a ykreplay database" in result.err
    assert (other.read_bytes(), list(tmp_path.iterdir())) == (before, [other])


def test_a_cut_gzip_gives_what_was_readable_and_says_so(cli, tmp_path):
    packed = gzip.compress(TEXT.encode())
    (tmp_path / "cut.gz").write_bytes(packed[: len(packed) * 3 // 4])
    result = cli("state", "cut.gz", "--json")
    assert "cut or corrupt" in result.err
    assert result.json["applications"]["etl-0"]["queue"] == "root.a"


def nested(depth):
    return TEXT.encode() if not depth else zipped("inner.zip", nested(depth - 1))


def crowded():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for number in range(limits.ARCHIVE_MEMBERS + 1):
            archive.writestr(str(number), "")
    return buffer.getvalue()


def bzip2_zip():
    """A gigabyte, made without compressing one: a stored member of many streams is relabelled."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("a.json", bz2.compress(b'{"a": "') + bz2.compress(b"x" * 2**24) * 64)
        archive.infolist()[0].compress_type, archive.infolist()[0].file_size = zipfile.ZIP_BZIP2, 2**30
    return buffer.getvalue()


def gzipped(opening, repeated):
    return gzip.compress(opening) + gzip.compress(repeated * (2**23 // len(repeated))) * 40


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_every_method_of_zip_is_read(cli, tmp_path, method):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", method) as archive:
        archive.writestr("a.log.gz", gzip.compress(TEXT.encode()))
    assert cli("diagnose", "a.zip").status == 1


PAST_A_LIMIT = {
    "a.json is one document that expands": bzip2_zip,
    "one document that expands": lambda: gzipped(b'{"a": "', b"x"),
    "that expands more than": lambda: gzipped(b'{"time": 1, "kind": "Gap"}\n{"time": "', b"x"),
    "tiny values": lambda: gzipped(b"[", b"{},"),
    "has a line of more than": lambda: TEXT.encode() + b"x" * (limits.LINE_BYTES + 2**22),
    "nests JSON deeper than": lambda: b"[" * 200_000,
    "nests YAML more than": lambda: b"apiVersion: v1\na: " + b"[" * (limits.DOCUMENT_DEPTH + 1),
    "nested more than": lambda: nested(limits.ARCHIVE_NESTING + 1),
    "members": crowded,
    "expands more than": lambda: compress(zipped("a", b"")) + compress(b"x" * 2**24) * 200,
    "aliases": lambda: b"apiVersion: v1\na: &a [" + b"1, " * 1000 + b"]\nb: [" + b"*a, " * 1001 + b"]\n",
}


@pytest.mark.parametrize("message", PAST_A_LIMIT)
def test_input_past_a_limit_is_refused_within_a_cap_on_memory_and_processor_time(message, tmp_path):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (500 * 2**20, 500 * 2**20))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    (tmp_path / "input").write_bytes(PAST_A_LIMIT[message]())
    command = [sys.executable, "-m", "ykreplay", "import", "--jobs=1", "--db", tmp_path / "db", tmp_path / "input"]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (3, 1), done.stderr
    assert message in done.stderr


HOSTILE = r"\u001b]0;x\u0007\u009b[bold red]x[/]<img src=x onerror=alert(1)>"


@pytest.mark.parametrize(
    "command", [["diagnose"], ["replay"], ["state"], ["why", "root.a"], ["debug", "-c", "list"], ["events", "--json"]]
)
def test_escape_sequences_and_markup_stay_text(cli, tmp_path, command, monkeypatch):
    (tmp_path / "log").write_text(TEXT.replace("etl-0-exec", HOSTILE))
    for on_terminal in (False, True):
        monkeypatch.setattr(sys.stdout, "isatty", lambda answer=on_terminal: answer)
        out = re.sub(r"\x1b\[[0-9;]*m", "", cli(*command, "log").out)  # our own colours
        assert "img src=x" in out
        assert not {"\x1b", "\x07", "\x9b"} & set(out)
    assert command[0] not in ("state", "replay") or "[bold red]x[/]" in out


@pytest.mark.parametrize("seed", range(4))
def test_mutated_evidence_never_gives_a_traceback(seed, recordings):
    chance, samples = random.Random(seed), seeds(recordings)
    with_events = sum(bool(read_and_check(mutated(chance.choice(samples), chance))) for _ in range(250))
    assert with_events > 50


def test_a_reader_that_leaves_early_is_no_failure(recordings):
    command = [sys.executable, "-m", "ykreplay", "events", recordings / "2526-restart-drift-1.5.2"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_dump_with_its_numbers_in_quotes_reads_the_same(cli, tmp_path):
    (tmp_path / "dump").write_text(
        re.sub(r'("(?:vcore|timestamp)": )(\d+)', r'\1"\2"', (EXAMPLE / "dump.json").read_text())
    )
    assert cli("state", "dump", "--json").json == cli("state", EXAMPLE / "dump.json", "--json").json
