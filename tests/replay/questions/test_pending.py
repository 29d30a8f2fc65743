import pytest

import replay
from support.evidence import RECORDINGS, evidence_of
from ykreplay.eventstore.model.events import DumpTaken
from ykreplay.replay.questions.why.waits import is_waiting


@pytest.mark.parametrize("name", [name for name in RECORDINGS if "busy" not in name])
def test_at_every_dump_it_lists_the_waiting_pods_with_the_reason_of_why(recordings, name):
    with replay.load(*evidence_of(recordings / name)) as incident:
        for dump in incident.ordered.of_kind(DumpTaken):
            listed = [(pod.uid, group) for group in incident.pending(dump.seq).groups for pod in group.pods]
            pods = incident.cursor().seek(dump.seq).pods.values()
            assert sorted(uid for uid, _ in listed) == sorted(
                p.uid for p in pods if is_waiting(p) and not p.placeholder
            )
            for uid, group in listed[:6]:
                answer = incident.why(uid, dump.seq)
                assert answer.reason == group.reason
                assert {f.number for f in answer.findings} <= {f.number for f in group.answer.findings}


def test_the_gangs_behind_a_deadlock_are_named(cli, recordings):
    groups = cli("pending", recordings / "2860-gang-deadlock-1.5.2", "--json").json["groups"]
    assert [sorted({pod["application"] for pod in group["waiting"]}) for group in groups] == [
        ["gang-a", "gang-b"],
        ["gang-c", "gang-d"],
    ]
    assert all(group["findings"] == ["gang-deadlock"] and len(group["blockers"]) == 2 for group in groups)
