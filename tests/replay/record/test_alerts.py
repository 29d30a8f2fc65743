import json
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import httpx
import pytest

from support.evidence import LEAK
from support.recording import recorder_of, reply, serving, until
from ykreplay.replay.record import metrics
from ykreplay.replay.record.webhook import Webhook

RESTART = "2027-01-01T00:00:00.000Z\tINFO\tshim\tshim/main.go:1\tBuild info: version=1.5.2\n"


@pytest.fixture
def receiver():
    state = SimpleNamespace(taken=[], statuses=[])

    def answer(request):
        message = json.loads(request.rfile.read(int(request.headers["Content-Length"])))
        status = state.statuses.pop(0) if state.statuses else 200
        state.taken += [message] * (status == 200 and request.path == "/hook?key=s3cret")
        reply(request, status)

    with serving(answer) as url:
        state.given = {"webhook": Webhook(f"{url}/hook?key=s3cret")}
        state.events = lambda: [(message["event"], message["severity"]) for message in state.taken]
        yield state
        state.given["webhook"].close()


@pytest.fixture
def leak(scheduler, recordings, tmp_path):
    scheduler.dump = b""
    (log := tmp_path / "s.log").write_bytes((recordings / LEAK / "scheduler-1.log").read_bytes())
    return log


def test_an_alert_opens_and_ends_once_whatever_fails_or_restarts(scheduler, db, receiver, leak):
    def run(enough):
        with recorder_of(scheduler, db, given=receiver.given, log=str(leak)) as recorder:
            until(lambda: recorder.round() or enough(recorder))
        return recorder

    receiver.statuses += [503, 404, 429]
    assert "s3cret" not in " ".join(run(lambda recorder: recorder.status.alerts_waiting).notices)
    run(lambda _: receiver.taken)
    assert run(lambda _: True).status.findings == {("allocation-without-pod", "fault"): 1}
    leak.write_text(leak.read_text() + RESTART)
    assert run(lambda _: True).status.findings == run(lambda _: True).status.findings == {}
    assert receiver.events() == [("opened", "fault"), ("ended", "fault")]
    opened, ended = receiver.taken
    assert (opened["alert"], opened["finding"]["first"]["source"]) == (ended["alert"], "s.log:100")
    assert ended["finding"]["healed_by"] is not None


def test_a_suspicion_is_posted_again_when_it_is_proven(scheduler, tmp_path, receiver, recordings):
    dump = json.loads((recordings / LEAK / "dump-4.json").read_text())
    dump["applications"][0]["stateLog"][-1]["time"] = dump["timestamp"]  # things are in motion
    with recorder_of(scheduler, tmp_path / "a.db", given=receiver.given, dump_seconds=0) as recorder:
        for _ in range(3):
            scheduler.dump = json.dumps(dump).encode()
            recorder.round()
            dump["timestamp"] += 20 * 10**9
    assert receiver.events() == [("opened", "warning"), ("proven", "fault")]


def test_midnight_neither_ends_nor_repeats_an_alert(scheduler, tmp_path, receiver, leak):
    today = [datetime(2026, 1, 1, tzinfo=UTC)]
    for _ in range(2):
        plan = {"log": str(leak), "daily": True}
        with recorder_of(scheduler, tmp_path / "a.db", lambda: today[0], receiver.given, **plan) as recorder:
            for _ in range(2):
                recorder.round()
                today[0] += timedelta(days=1)
    assert receiver.events() == [("opened", "fault")]


def test_a_message_that_can_never_be_taken_does_not_block_the_next(scheduler, tmp_path, receiver, leak):
    leak.write_text(leak.read_text() + RESTART)
    receiver.statuses.append(400)
    with recorder_of(scheduler, tmp_path / "a.db", given=receiver.given, log=str(leak)) as recorder:
        recorder.round()
    assert (receiver.events(), "dropped" in recorder.notices[-1]) == ([("ended", "fault")], True)


def test_metrics_and_health_are_served_on_loopback(scheduler, tmp_path, leak):
    with (
        recorder_of(scheduler, tmp_path / "a.db", log=str(leak)) as recorder,
        metrics.serving("0", recorder.status, 1) as url,
        httpx.Client(base_url=url, trust_env=False) as http,
    ):
        recorder.round()
        served = dict(line.rsplit(" ", 1) for line in http.get("/metrics").text.splitlines())
        assert (url.startswith("http://127.0.0.1:"), http.get("/healthz").status_code) == (True, 200)
        recorder.status.up = {"database": False}
        assert http.get("/healthz").status_code == 503
    assert served['ykreplay_open_findings{rule="allocation-without-pod",severity="fault"}'] == "1.0"
    assert served['ykreplay_leaked{queue="root.a",resource="pods",severity="fault"}'] == "3.0"
    assert float(served['ykreplay_longest_wait_seconds{queue="root.a"}']) > 10


@pytest.mark.parametrize(
    "option",
    ["--listen=x", "--listen=99999", "--webhook=s3cret", "--keep=30", "--keep=6m", "--keep=soon", "--namespace=a"],
)
def test_a_wrong_option_is_wrong_usage(cli, scheduler, option):
    result = cli("record", scheduler.url, option)
    assert (result.status, "s3cret" in result.err) == (2, False)
