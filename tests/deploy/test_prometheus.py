import json
import os
import re
import shutil
import subprocess
from contextlib import ExitStack, suppress

import httpx
import pytest

from benchmarks.fake_scheduler import FakeScheduler
from support.evidence import LEAK, ROOT
from support.recording import recording, until
from ykreplay.replay.scenario.sandbox.programs import Process, free_ports

RULES = ROOT / "deploy" / "alerts.yaml"


def program(name):
    give_up = pytest.fail if os.environ.get("YKREPLAY_TEST_ALL") else pytest.skip
    return shutil.which(name) or give_up(f"no {name} on PATH")


def test_promtool_accepts_the_rules():
    subprocess.run([program("promtool"), "check", "rules", "--lint-fatal", RULES], check=True)


def test_prometheus_scrapes_the_recorder_and_fires_on_a_replayed_leak(recordings, tmp_path):
    prometheus, (port, own_port) = program("prometheus"), free_ports(2)
    job = {"job_name": "ykreplay", "static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}
    pace = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
    (tmp_path / "p.yml").write_text(json.dumps({"global": pace, "rule_files": [str(RULES)], "scrape_configs": [job]}))
    firing = {}

    def fires():
        with suppress(httpx.HTTPError, ValueError):
            alerts = http.get(f"http://127.0.0.1:{own_port}/api/v1/alerts").json()["data"]["alerts"]
            firing.update(
                {a["labels"]["alertname"]: a["annotations"]["summary"] for a in alerts if a["state"] == "firing"}
            )
        return len(firing) > 1

    with FakeScheduler() as scheduler, httpx.Client(trust_env=False) as http, ExitStack() as stack:
        command = [
            prometheus,
            "--config.file=p.yml",
            "--storage.tsdb.path=data",
            f"--web.listen-address=127.0.0.1:{own_port}",
        ]
        stack.callback(Process(command, tmp_path, tmp_path / "p.log").kill)
        log = recordings / LEAK / "scheduler-1.log"
        recorder = recording(scheduler, str(tmp_path / "a.db"), "--log", log, "--listen", port, "--poll", "200ms")
        stack.enter_context(recorder)
        stack.callback(recorder.kill)
        until(fires)
        served = http.get(f"http://127.0.0.1:{port}/metrics").text
    assert firing == {
        "YuniKornCapacityLeaked": "3 pods that no longer exist hold capacity in root.a",
        "YuniKornFault": "YuniKorn has a proven fault: allocation-without-pod",
    }
    assert set(re.findall(r"ykreplay_\w+", RULES.read_text())) <= set(re.findall(r"ykreplay_\w+", served))
    subprocess.run([program("promtool"), "check", "metrics"], input=served, text=True, check=True)
