"""The snapshots that the sandbox takes of a scheduler."""

from types import SimpleNamespace

from benchmarks.fake_scheduler import FakeScheduler
from ykreplay import replay
from ykreplay.eventstore.ingest.own_output import Output, own_output
from ykreplay.replay.scenario.sandbox import scheduler as module


def test_the_stacks_are_kept_for_as_long_as_no_dump_can_be_had(tmp_path, monkeypatch):
    api, proxy = SimpleNamespace(listed=lambda _: {"kind": "List", "items": []}), SimpleNamespace(server_port=1)
    scheduler = module.Scheduler("yunikorn", api, proxy, tmp_path, tmp_path)
    scheduler.process, scheduler.is_yunikorn = SimpleNamespace(alive=True), True
    stacks = tmp_path / "stack-1.txt"
    with FakeScheduler() as fake:
        monkeypatch.setattr(module, "_PORT", fake.server.server_port)
        scheduler.snapshot()
        assert own_output(stacks.read_text()) is Output.REPRODUCED_RUN
        with replay.load(stacks) as incident:
            assert [event.kind for event in incident.events()] == ["StacksDumped"]

        fake.dump = b'{"timestamp": 1}'
        scheduler.snapshot()
    assert (stacks.exists(), (tmp_path / "dump-1.json").exists()) == (False, True)
