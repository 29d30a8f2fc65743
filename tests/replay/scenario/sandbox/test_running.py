"""The whole sandbox, on real etcd and kube-apiserver, with kube-scheduler as the program."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from support.evidence import EXAMPLE
from support.sandbox import stand_in
from ykreplay.eventstore.ingest.own_output import Output, own_output

EVERY_STEP = """\
duration: 1ms
nodes:
- {name: n1, capacity: {cpu: 2, memory: 4Gi}, labels: {old: label}}
- {name: n2, capacity: {cpu: 2, memory: 4Gi}, taints: [{key: special, effect: NoSchedule}]}
- {name: n3, capacity: {cpu: 1}, cordoned: true}
foreign_pods:
- {name: system/early, size: {cpu: 100m}, node: n2}
- {name: system/late, size: {cpu: 100m}}
applications:
- name: job
  queue: root.a
  pods:
  - {name: etl/driver, size: {cpu: 1}, selector: {pool: etl}, priority: 7}
  - {name: etl/worker, size: {cpu: 500m}, owner: etl/driver, arrives: after etl/driver runs}
  - {name: etl/short, size: {cpu: 100m}, ends: 100ms after it runs, ending: failed}
  - {name: etl/huge, size: {cpu: 64}, gives_up: 200ms}
  - {name: etl/gpu, size: {example.com/gpu: 1}}
  - {name: etl/kept, size: {}}
  - {name: etl/last, size: {}, arrives: 1s after etl/gpu ends}
  - {name: etl/never, size: {}, arrives: after etl/huge runs}
  - {name: etl/orphan, size: {}, owner: etl/kept, arrives: after etl/kept arrives}
steps:
- {do: fail-call, call: bind, pod: etl/driver, status: 503, message: not today}
- {do: delay-call, call: delete, pod: etl/driver, by: 1s}
- {do: hold, pod: etl/kept}
- {do: create-pod, pod: etl/driver}
- {do: change-node, node: n1, labels: {pool: etl}, capacity: {cpu: 2, example.com/gpu: 1}}
- {do: add-node, node: n2, when: after etl/worker and etl/gpu and etl/kept run}
- {do: bind-pod, pod: system/late, node: n1, when: after system/early runs}
- {do: delete-pod, pod: etl/kept, cascade: false, when: after etl/orphan runs}
- {do: restart, when: after etl/kept is terminating}
- {do: let-go, pod: etl/kept}
- {do: delete-pod, pod: etl/driver}
- {do: finish-pod, pod: etl/gpu, when: after etl/worker and etl/kept end}
- {do: remove-node, node: n3, when: after etl/gpu is forgotten, patience: 10ms}
"""
ONE_POD = """\
nodes: [{name: n1, capacity: {cpu: 1}}]
applications: [{name: job, queue: root.a, pods: [{name: a, size: {cpu: 1}}]}]
"""


@pytest.fixture
def reproduce(cli, tmp_path):
    def run(text, program, *options):
        (tmp_path / "scenario.yaml").write_text(text)
        return cli("reproduce", "scenario.yaml", "--scheduler", program, *options)

    return run


def listed(path):
    return {item["metadata"]["name"]: item for item in json.loads(path.read_text())["items"]}


def test_every_kind_of_step_has_its_effect_and_the_program_sees_nothing_of_the_user(reproduce, tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "production"))
    monkeypatch.setenv("A_SECRET", "1")
    look = "print(sorted(os.environ), os.environ['KUBECONFIG'], os.readlink('/proc/self/ns/net'), flush=True)"
    result = reproduce(EVERY_STEP, stand_in(tmp_path, look), "-o", "run", "--json")
    assert (result.status, result.json["reproduced"], result.json["evidence"]) == (0, False, "run"), result.err
    assert "step 9 of 13: after etl/kept is terminating, restart the scheduler" in result.err
    assert [note for note in result.json["notes"] if "behind" not in note] == [
        "step 13 was to come after etl/gpu is forgotten, which did not happen",
        "1 of the pods and nodes were never created, as their triggers did not happen",
        "the program writes no YuniKorn log, so no rule was checked",
        "the scheduler never made the call for this step: delay the next call to delete etl/driver by 1s",
    ]
    log = (tmp_path / "run/scheduler-1.log").read_text()
    assert "not today" in log
    assert {own_output(path.read_text()) for path in (tmp_path / "run").iterdir()} == {Output.REPRODUCED_RUN}
    assert not [word for word in ("A_SECRET", "production", os.readlink("/proc/self/ns/net")) if word in log]
    before, after = (listed(tmp_path / f"run/pods-{number}.json") for number in (1, 2))
    assert "deletionTimestamp" in before["kept"]["metadata"]
    assert (before["driver"]["spec"]["priority"], before["driver"]["status"]["phase"]) == (7, "Running")
    assert after.pop("last")  # though it was due after the scenario's duration
    phases = {name: pod["status"]["phase"] for name, pod in after.items()}
    assert phases == {"early": "Running", "late": "Running", "orphan": "Running", "short": "Failed", "gpu": "Succeeded"}
    nodes = listed(tmp_path / "run/nodes-2.json")
    assert (list(nodes), nodes["n1"]["metadata"]["labels"]) == (["n1", "n2"], {"pool": "etl"})
    assert nodes["n1"]["status"]["allocatable"] == {"cpu": "2", "example.com/gpu": "1", "pods": "110"}


def test_a_run_is_diagnosed_and_several_programs_give_a_table(reproduce, tmp_path):
    """One program tells of the example's leak, in its first run only. The other dies."""
    lines = (EXAMPLE / "scheduler.log").read_text().splitlines(keepends=True)
    loaded = next(number for number, line in enumerate(lines, 1) if "scheduler state initialized" in line)
    again = "".join(lines[:loaded]).replace("T16:", "T17:")
    tell = f"print({again!r} if os.path.exists('kube-scheduler.yaml') else {''.join(lines)!r}, end='', flush=True)"
    (broken := tmp_path / "broken").write_text("#!/bin/sh\necho no such flag\nexit 3\n")
    broken.chmod(0o755)
    text = ONE_POD + "expects: {rule: allocation-without-pod, about: [etl-0], within: 1s}"
    result = reproduce(text, stand_in(tmp_path, tell), "--scheduler", broken, "--then", "restart")
    rows = [line.split(maxsplit=1)[1].split("  ") for line in result.out.splitlines()[2:4]]
    assert [[cell.strip() for cell in row if cell] for row in rows] == [
        ["1.5.2", "reproduced", "-", "the fault is gone"],
        ["-", "not played", "-", "-"],
    ]
    assert result.status == 125 and "broken ended with status 3: no such flag" in result.out


def processes_in(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            found += [process.name] * (str(folder).encode() in (process / "environ").read_bytes())
    return found


@pytest.mark.parametrize("ending", ["kill", "interrupt", "timeout"])
def test_nothing_outlives_it(ending, tmp_path):
    """Every process inherits PATH, so a folder on it marks them all. The program leaves a daemon and a file."""
    litter = "import subprocess; subprocess.Popen(['sleep', '999'], start_new_session=True); open('litter', 'w')"
    (tmp_path / "scenario.yaml").write_text(ONE_POD + "steps: [{do: wait, when: after a ends}]")
    (temporary := tmp_path / "temporary").mkdir()
    command = [
        sys.executable,
        "-m",
        "ykreplay",
        "reproduce",
        "scenario.yaml",
        "--scheduler",
        stand_in(tmp_path, litter),
    ]
    command += ["--timeout=2"] * (ending == "timeout")
    environment = os.environ | {"PATH": f"{os.environ['PATH']}:{temporary}", "TMPDIR": str(temporary)}
    shared = set(Path("/dev/shm").glob("ykreplay-*"))
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True) as process:
        if ending != "timeout":
            assert any("step 1 of 1" in line for line in process.stderr)
            assert len(processes_in(temporary)) >= 6
            process.send_signal(signal.SIGKILL if ending == "kill" else signal.SIGINT)
        said = process.stderr.read()
    assert process.returncode == {"kill": -9, "interrupt": 130, "timeout": 125}[ending], said
    assert "Traceback" not in said
    deadline = time.monotonic() + 30
    while processes_in(temporary) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert processes_in(temporary) == [] == list(temporary.iterdir())
    assert set(Path("/dev/shm").glob("ykreplay-*")) == shared


def test_a_hunt_ends_its_sandboxes_when_its_time_is_up(cli, tmp_path, monkeypatch):
    program = stand_in(tmp_path)
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{tmp_path / 'mark'}")
    result = cli("hunt", "--scheduler", program, "--for", "10s", "--sandboxes", "2", "-o", "hunted")
    assert result.status == 3 and "no run was played to its end" in result.err
    assert processes_in(tmp_path / "mark") == []
    assert [path.name for path in (tmp_path / "hunted/seed-1").iterdir()] == ["hunt.json"]


def test_a_missing_program_is_named_with_where_to_get_it(reproduce, monkeypatch):
    result = reproduce(ONE_POD, "./absent")
    assert result.status == 125 and "./absent was not found" in result.err and "apache/yunikorn" in result.err
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("KUBEBUILDER_ASSETS", raising=False)
    result = reproduce(ONE_POD, sys.executable)
    assert result.status == 125 and "etcd is in neither" in result.err and "conda-forge" in result.err


def test_it_stops_where_namespaces_are_refused(reproduce, tmp_path, monkeypatch):
    for name in ("unshare", "etcd", "kube-apiserver"):
        (tmp_path / name).write_text(f"#!/bin/sh\necho {name}: Operation not permitted >&2\nexit 1\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    result = reproduce(ONE_POD, sys.executable)
    assert result.status == 125 and "unshare: Operation not permitted" in result.err and "--host-network" in result.err


def test_what_cannot_end_well_is_refused_before_anything_starts(reproduce, tmp_path):
    assert "not a new or empty folder" in reproduce(ONE_POD, "x", "-o", ".").err
    assert "raise --timeout or --speed" in reproduce(ONE_POD + "steps: [{do: restart, when: 1h}]", "x").err
    gang = ONE_POD.replace("pods:", "gang: {groups: [{name: g, members: 9000, size: {cpu: 1}}]}, pods:")
    result = reproduce(gang, "x")
    assert result.status == 2 and "9,002 pods and nodes" in result.err
