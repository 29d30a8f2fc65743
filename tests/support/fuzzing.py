"""What the quick, seeded fuzz test and the long, coverage-guided one share.

The long one: pip install atheris; python tests/support/fuzzing.py RECORDINGS CORPUS -max_total_time=600
"""

import contextlib
import io
import json
import re
import sys
from pathlib import Path

ODDITIES = [
    b"null",
    b"[]",
    b"{}",
    b'""',
    b"-1",
    b"1e99",
    b"9" * 30,
    b"true",
    b'"\\ud800"',
    b'"\\u0000"',
    b"...",
    b"\n",
    b"\t",
    b"\xff",
    b"[[",
    b'"',
]
_VALUE = re.compile(rb'(?<=: )(?:"[^"]*"|-?\d+|\{[^{}]*\}|\[[^\[\]]*\])')


def seeds(recordings):
    panic, leak = recordings / "2562-replace-panic-1.4.0", recordings / "2562-capacity-leak-1.5.2"
    log = (panic / "scheduler-2.log").read_bytes()[-9000:]
    lines = log.decode().splitlines()
    files = [
        leak / name
        for name in ("dump-1.json", "events-1.json", "health-1.json", "pods-4.json", "nodes-1.json", "stream-1.ndjson")
    ]
    return [
        log,
        (leak / "scheduler-1.log").read_bytes()[12000:26000],
        b"> " + log.replace(b"\t", b" ").replace(b"\n", b"\n> "),
        "\n".join(json.dumps({"log": line}) for line in lines).encode(),
        ("a,b\n" + "\n".join('1,"' + line.replace('"', '""') + '"' for line in lines)).encode(),
        b'Look: "nodeID": "n", "capacity": {"vcore": 1}, "occupied": {"vcore": -1},'
        b'"allocations": [{"allocationKey": "k"}]',
        b'{"time": "2026-01-01T00:00:00Z", "kind": "AskAdded", "pod": "p", "resource": {"vcore": 1}}\n',
        b"goroutine 1 [semacquire, 3 minutes]:\nsync.(*Mutex).Lock(0x1)\n\t/x.go:1 +0x1\n",
        b"apiVersion: v1\nkind: Pod\nmetadata: {uid: u, name: n}\n"
        b"spec: {containers: [{resources: {requests: {cpu: 1}}}]}\n",
        *(file.read_bytes() for file in files),
    ]


def mutated(data, chance):
    for _ in range(chance.randint(1, 5)):
        at, values = chance.randrange(len(data) + 1), list(_VALUE.finditer(data))
        start, end = (
            chance.choice(values).span() if values and chance.random() < 0.7 else (at, at + chance.randrange(30))
        )
        data = data[:start] + chance.choice(ODDITIES) + data[end:]
    return data


def read_and_check(data):
    """How many events it gave. Only a ReplayError may stop it."""
    from ykreplay.eventstore.errors import ReplayError
    from ykreplay.eventstore.ingest.files import InputFile
    from ykreplay.eventstore.ingest.reading import jobs
    from ykreplay.eventstore.store.rows import unpack
    from ykreplay.fsm.view import view
    from ykreplay.replay.diagnosis.causes.archive import EventList
    from ykreplay.replay.diagnosis.checker import Checker
    from ykreplay.replay.diagnosis.conclude import conclude

    checker, events = Checker(), []
    with contextlib.suppress(ReplayError):
        for job in jobs(InputFile("input", io.BytesIO(data))):
            for batch in job().batches:
                events += unpack(batch.rows, first_seq=len(events) + 1)
    checker.apply_all(events)
    checker.save()
    conclude(checker, set(), "{}:{}".format, archive=EventList(events))
    return view(checker.fold.state)["seq"]


if __name__ == "__main__":
    import atheris

    with atheris.instrument_imports(include=["ykreplay"]):
        read_and_check(b"")
    corpus = Path(sys.argv[2])
    corpus.mkdir(exist_ok=True)
    for number, seed in enumerate(seeds(Path(sys.argv.pop(1)))):
        (corpus / f"seed-{number}").write_bytes(seed)
    atheris.Setup(sys.argv, read_and_check)
    atheris.Fuzz()
