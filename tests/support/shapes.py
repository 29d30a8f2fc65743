"""One log in each shape that people save, export or paste it in."""

import bz2
import csv
import gzip
import io
import json
import lzma
import tarfile
import textwrap
import zipfile

from support.evidence import EXAMPLE
from ykreplay.eventstore.store.pieces import compress

TEXT = (EXAMPLE / "scheduler.log").read_text()


LINES = TEXT.splitlines()


def each(form, lines=LINES):
    return "".join(form(line) + "\n" for line in lines)


def table(rows, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows(rows)
    return buffer.getvalue()


def zipped(name, data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, data)
    return buffer.getvalue()


def tarred(name, data):
    buffer, member = io.BytesIO(), tarfile.TarInfo(name)
    member.size = len(data)
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


SHAPES = {
    "utf-16": lambda: TEXT.replace("\n", "\r\n").encode("utf-16"),
    "byte-order mark": lambda: TEXT.encode("utf-8-sig"),
    "carriage returns": lambda: TEXT.replace("\n", "\r"),
    "trailing spaces": lambda: TEXT.replace("\n", "  \n"),
    "no-break spaces": lambda: TEXT.replace(" ", "\xa0"),
    "no tabs": lambda: TEXT.expandtabs(4),
    "gzip": lambda: gzip.compress(TEXT.encode()),
    "bzip2": lambda: bz2.compress(TEXT.encode()),
    "xz": lambda: lzma.compress(TEXT.encode()),
    "zstd": lambda: compress(TEXT.encode()),
    "archive in an archive": lambda: zipped("../logs.tgz", tarred("/a/log", TEXT.encode())),
    "two prefixes": lambda: each(lambda line: f"[pod/yk-1/scheduler] 2026-12-25T16:37:13.111111111Z {line}"),
    "syslog": lambda: each(lambda line: f"Dec 25 16:37:13 host-7 scheduler[412]: {line}"),
    "two containers": lambda: each(lambda line: f"[pod/yk-1/scheduler] {line}\n[pod/yk-1/web] GET / 200"),
    "colours": lambda: TEXT.replace("\tINFO\t", "\t\x1b[34mINFO\x1b[0m\t"),
    "nested json field": lambda: each(lambda line: json.dumps({"_source": {"text": line, "level": "x"}})),
    "json, newest first": lambda: each(lambda line: json.dumps({"msg": line}), LINES[::-1]),
    "one json array": lambda: json.dumps([{"textPayload": line} for line in LINES], indent=1),
    "csv with semicolons": lambda: table([("host", "body", "n"), *(("h", line, 1) for line in LINES)], delimiter=";"),
    "csv, newest first": lambda: table([("Line", "Pod"), *((line, "yk") for line in LINES[::-1])]),
    "markdown": lambda: f"It happened again:\n\n```text\n{TEXT}```\n",
    "jira code": lambda: "{code:java}" + TEXT.replace("\t{", "\t\\{") + "{code}\n",
    "jira quote": lambda: "{quote}" + each(lambda line: "{{" + line.replace("\t", " ") + "}}") + "{quote}",
    "run together": lambda: " ".join(LINES).replace("\t", " "),
    "print output in front": lambda: each(lambda line: "got here" * ("task added" in line) + line),
    "linked resource names": lambda: TEXT.replace(" vcore:", " [vcore:](http://vcore/)"),
    "wrapped in a mail": lambda: each(
        lambda line: textwrap.indent(textwrap.fill(line, 90, break_long_words=False, break_on_hyphens=False), ">> ")
    ),
    "quoted twice": lambda: f"See:\n{TEXT}\nAs I said:\n{TEXT}",
    "halves in the wrong order": lambda: each(str, LINES[112:]) + "and before that:\n" + each(str, LINES[:112]),
}
